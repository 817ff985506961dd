import type { Holding, Survey } from "../model/safety.ts";
import type { AccessList } from "../model/state/access-list.ts";
import type { RestoredVolumes } from "../model/state/backups.ts";
import type { EndedCredentials } from "../model/state/credential-list.ts";
import type { Image, Role } from "../model/state/entities.ts";
import type { Installation } from "../model/state/installations.ts";
import type { RestoreOrders } from "../model/state/restore.ts";
import type { RebootView } from "../model/views/view.ts";
import type { Host } from "./host.ts";
import type { ConfigOf, Options } from "./options.ts";
import type { Relation } from "./relation.ts";
import type { Secrets } from "./secrets.ts";
import type { Status } from "./status.ts";
import type { Workload } from "./workload.ts";

export interface Log {
  /** Shows in `status` for as long as each pass repeats it, and in `events` once. */
  warn(message: string): void;
  /** Records in `events` something that this pass did. */
  event(message: string): void;
}

/** A charm's end of its relations, before an interface gives it meaning. */
export interface Endpoint {
  readonly name: string;
  readonly relations: readonly Relation[];
  /** This unit leads its application. */
  readonly leads: boolean;
  readonly log: Log;
}

/** One side of an interface. `bind` wraps the raw endpoint in that side's typed protocol. */
export interface EndpointDefinition<Api = unknown> {
  readonly interface: string;
  readonly role: Role;
  readonly scope?: "container";
  /** Options of this application that the other side may read from the stored config. */
  readonly shares?: readonly string[];
  /** Departures from the other side stay visible until this side acknowledges them. */
  readonly cleansUp?: boolean;
  bind(endpoint: Endpoint): Api;
  /** The flags that `status` shows for this relation. */
  flags?(api: Api): string[];
}

export type Endpoints = Readonly<Record<string, EndpointDefinition>>;

export interface Context<O extends Options = Options, E extends Endpoints = Endpoints> {
  readonly cluster: {
    readonly name: string;
    readonly uuid: string;
    /** Who may use the cluster's own API. It is empty for every charm but the one that serves that API. */
    readonly users: AccessList;
    /** That charm refuses these of the users' credentials. */
    readonly endedCredentials: EndedCredentials;
    /** This number rises whenever credentials are to be replaced. */
    readonly epoch: number;
    /** This number rises each time that the cluster's state is restored in place. It is 0 until the first. */
    readonly generation: number;
    /** This is present while such a restore is under way. */
    readonly restore?: RestoreOrders;
    /** The image archives that the user has loaded, oldest first, each with its artifact id. */
    readonly images: readonly (Pick<Image, "names" | "order" | "removed"> & { readonly artifact: string })[];
    /** The charms' claims, as `namespace/name`, whose loss a user has confirmed and that have yet to be made anew. */
    readonly confirmedLosses: readonly string[];
    /** The volumes whose files are on their way back from a backup. Only the control plane is told of any. */
    readonly restoredVolumes: RestoredVolumes;
  };
  readonly unit: {
    readonly name: string;
    readonly application: string;
    /** The name by which commands know its machine. On a host of your own it is not the node's. */
    readonly machine: string;
    readonly leader: boolean;
    readonly dying: boolean;
  };
  readonly config: ConfigOf<O>;
  readonly endpoints: { readonly [K in keyof E]: ReturnType<E[K]["bind"]> };
  readonly host: Host;
  /** Only a Kubernetes charm has a workload. The `host` of such a charm is its operator's pod. */
  readonly workload: Workload;
  readonly secrets: Secrets;
  readonly log: Log;
  /** This map is kept from pass to pass, and lost when the agent restarts. Nothing may depend on it for correctness. */
  readonly memory: Map<string, unknown>;
  /** A user has asked for this pass, so it checks again whatever `memory` says was checked lately. */
  readonly afresh: boolean;
  /** This is present while the machine is to be rebooted. Only the charm that makes it a node acts on that. */
  readonly reboot?: RebootView & { reportBoot(id: string): void };
  /** Says which volumes this unit has, so that a plan can list them even while its machine is off. */
  holds(holdings: readonly Holding[]): void;
  /** A built-in charm's leader says how the charts, manifests or add-ons stand that it has installed, for `status`. */
  describes(installations: readonly Installation[]): void;
  /** Commits the relation data written so far, so that others need not wait for the rest of a long pass. */
  flush(): Promise<void>;
}

export interface Action<O extends Options = Options, E extends Endpoints = Endpoints, P = Options> {
  readonly description: string;
  readonly params?: P;
  /** What it returns is the result, as JSON. It fails by throwing. */
  run(context: Context<O, E>, params: ConfigOf<P>): Promise<unknown>;
}

/** `A` holds each action's parameters. */
export interface Charm<O extends Options = Options, E extends Endpoints = Endpoints, A = Record<string, Options>> {
  readonly name: string;
  /** It has a unit beside each unit of the applications that it is related to with `scope: "container"`. */
  readonly subordinate?: boolean;
  /** It runs in an operator pod, and not on machines. */
  readonly platform?: "kubernetes";
  /** Its operator has a claim at `/var/lib/charm`, which outlives the pod. */
  readonly operatorStorage?: boolean;
  readonly options: O;
  readonly endpoints: E;
  readonly actions?: { readonly [K in keyof A]: Action<O, E, A[K]> };
  /** Sees what is true now, makes the host match, and says how things stand. */
  reconcile(context: Context<O, E>): Promise<Status>;
  /** Runs in place of `reconcile` for a unit that is leaving, until it returns `terminated()`. */
  remove?(context: Context<O, E>): Promise<Status>;
  /**
   * A built-in charm's look at how things stand, for a plan that drains or destroys. It may run beside a pass, so it
   * changes nothing, and it ends within about five seconds.
   */
  survey?(context: Context<O, E>): Promise<Survey>;
}

export function defineCharm<O extends Options, E extends Endpoints, A = Record<never, never>>(
  charm: Charm<O, E, A>,
): Charm<O, E, A> {
  return charm;
}
