import type * as z from "zod";
import { KeelsonError } from "../../basics/errors.ts";
import { byName } from "../../basics/names.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import type { ViewWatcher } from "../../controller/agents/view-watcher.ts";
import type { Caller } from "../../controller/identity/logins.ts";
import type { Services } from "../../controller/services.ts";
import type { Level } from "../../model/access/access.ts";
import { denied } from "../../model/commits/commit.ts";
import type { State } from "../../model/state/state.ts";
import type { MethodName, Methods, ResultOf } from "../../rpc/methods.ts";
import type { ControllerInfo } from "../../rpc/session-methods.ts";
import type { Processes } from "./processes.ts";
import type { WatcherRegistry } from "./watcher-registry.ts";

/** The process around the controller. */
export interface Daemon {
  readonly uuid: string;
  readonly url: string;
  /** The URL at which other machines reach the controller, if they can. */
  readonly publicUrl?: string;
  /** The directory of the dashboard's files. */
  readonly dashboard?: string;
  info(): ControllerInfo;
  /** Keeps a controller that was started for one command from ending with its last cluster. */
  stay(): void;
  /** Returns whether it is going to stop. */
  stop(onlyIfIdle: boolean): boolean;
}

/** The context of a call, which lasts as long as its connection. */
export interface Call {
  readonly controller: Services;
  readonly daemon: Daemon;
  readonly closed: AbortSignal;
}

export type UserCall = Call &
  Extract<Caller, { kind: "user" }> & {
    readonly processes: Processes;
    readonly watchers: WatcherRegistry;
    /** The cluster's UUID, on a model's path. */
    readonly model?: string;
    /** The address that the connection came from. */
    readonly source: string;
    /** The client is written in Python, and so is taken for python-libjuju, which cannot bear all that Juju may say. */
    readonly isPython: boolean;
    /** Returns the user's level as it is at this moment. */
    levelOn(cluster?: string): Level | undefined;
  };
export type AgentCall = Call & Extract<Caller, { kind: "agent" }> & { readonly watcher: ViewWatcher };

export type MethodsFor<A> = { [M in MethodName]: Methods[M]["access"] extends A ? M : never }[MethodName];
export type UserMethod = MethodsFor<"user" | Level>;
export type OfFacade<F extends string> = Extract<UserMethod, `${F}.${string}`>;

/** A handler for each of these methods. The type is what keeps a method from being served to the wrong kind of caller. */
export type Handlers<Names extends MethodName, C = UserCall> = {
  readonly [M in Names]: (
    params: z.output<Methods[M]["params"]>,
    call: C,
    /** The `id` of the envelope, which names a watcher. */
    id: string,
  ) => ResultOf<M> | Promise<ResultOf<M>>;
};

export function visibleTo({ controller, levelOn }: Pick<UserCall, "controller" | "levelOn">): State[] {
  const clusters = controller.deps.store.clusters().filter(({ cluster }) => levelOn(cluster.uuid));
  return clusters.sort((a, b) => byName(a.cluster.name, b.cluster.name));
}

/** A cluster on which the user has no access is, to them, one that does not exist. */
export function findVisible(user: Pick<UserCall, "controller" | "levelOn">, name: string): State | undefined {
  const state = user.controller.clusters.find(name);
  return state && user.levelOn(state.cluster.uuid) ? state : undefined;
}

export function requireVisible(user: Pick<UserCall, "controller" | "levelOn">, name: string): State {
  const state = findVisible(user, name);
  if (state) return state;
  const known = visibleTo(user).map(({ cluster }) => cluster.name);
  throw new KeelsonError("not-found", `cluster ${quote(name)} not found`, suggestion(name, known));
}

/** The cluster of the connection's path. */
export function modelOf({ controller, model = "" }: Pick<UserCall, "controller" | "model">): State {
  const state = controller.deps.store.cluster(model);
  if (!state) throw denied();
  return state;
}

/** Every controller's URL, for clients. */
export function serversOf({ deps }: Services, { url }: Daemon): readonly string[] {
  const addresses = deps.identity.addresses();
  return addresses.length > 0 ? addresses : [url];
}
