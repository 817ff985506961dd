/** What an agent is told, and what it may say back. */

import { applyPatch } from "../../basics/merge-patch.ts";
import type { AccessList } from "../access/identities.ts";
import type { Holding } from "../plan/safety.ts";
import type { Action, Blob, Config, Data, Image, Life, Resolution, Secret, UnitStatus } from "../state/entities.ts";

/** A remote unit that has joined. Its node name and address are the controller's word, not its own. */
export interface MemberView {
  readonly life: Life;
  readonly nodeName: string;
  readonly address: string;
  /** Its agent has been silent for a while. */
  readonly lost: boolean;
  readonly data: Data;
}

export interface RelationView {
  readonly endpoint: string;
  readonly life: Life;
  /** The application on the other side; for peers, this one. */
  readonly application: string;
  /** The options that it shares, from the stored config. */
  readonly config: Config;
  /** Goal state: the remote units that are planned, joined or not. */
  readonly goal: Readonly<Record<string, Life>>;
  readonly members: Readonly<Record<string, MemberView>>;
  readonly departed: Readonly<Record<string, { readonly nodeName: string }>>;
  readonly applicationData: Data;
  /** What the remote application has addressed to this unit alone. */
  readonly received: Data;
  readonly ownData: Data;
  /** Empty unless this unit leads, or the relation is between peers. */
  readonly ownApplicationData: Data;
  /** What this application has addressed to each remote unit. Empty unless this unit leads. */
  readonly sent: Readonly<Record<string, Data>>;
}

/** What only a unit of a user's charm is told. */
export interface UserCharmView {
  readonly kind: "sdk" | "juju";
  readonly archive: Blob;
  /** The names of all its options, whether they are set or not. */
  readonly options: readonly string[];
  readonly machine: number;
  readonly principal?: string;
  /** Its application's units. */
  readonly units: Readonly<Record<string, Life>>;
  readonly settings: Data;
  /** The application's own status, for its leader. */
  readonly status?: Pick<UnitStatus, "kind" | "message">;
  /** The oldest that has not ended. */
  readonly action?: Pick<Action, "id" | "name" | "params" | "state">;
  readonly resolution?: Resolution;
  /** For a Kubernetes charm. */
  readonly workload?: WorkloadView;
}

export interface WorkloadView {
  readonly namespace: string;
  readonly scale: number;
  readonly baseImage: string;
  /** The operators' repository needs a login. */
  readonly isPrivate: boolean;
}

export interface UnitView {
  readonly name: string;
  readonly application: string;
  readonly charm: string;
  readonly life: Life;
  readonly config: Config;
  /** Present while this unit leads its application. */
  readonly term?: number;
  /** It may disrupt its machine. */
  readonly permitted: boolean;
  /** The certificates that it may ask for, each with a value that changes when it must ask again. */
  readonly certificates: Readonly<Record<string, string>>;
  readonly relations: Readonly<Record<string, RelationView>>;
  /** Those that it may read, by id. */
  readonly secrets?: Readonly<Record<string, Secret>>;
  readonly guest?: UserCharmView;
  /** Who may use the cluster's own API. Only the units that serve that API are told. */
  readonly users?: AccessList;
}

export interface ProxyView {
  readonly http?: string;
  readonly https?: string;
  /** Names and ranges that are reached without it, besides the nodes. */
  readonly direct: readonly string[];
  /** Addresses by node name. */
  readonly nodes: Readonly<Record<string, string>>;
  /** Some of the cluster's first machines have no address yet. */
  readonly forming: boolean;
}

/** What every unit on a machine is told alike. */
export interface Surroundings {
  readonly cluster: string;
  readonly clusterUuid: string;
  readonly machine: string;
  readonly nodeName: string;
  readonly address: string;
  /** The cloud's id of a volume for the runtime's data. */
  readonly volume?: string;
  /** Rises with each rotation of credentials. */
  readonly epoch: number;
  readonly artifacts: Readonly<Record<string, Blob>>;
  readonly images: Readonly<Record<string, Image>>;
  readonly proxy?: ProxyView;
  /** There are operator pods, and they reach the controller through the agents. */
  readonly relays?: boolean;
  readonly confirmedLosses?: readonly string[];
}

export interface MachineView {
  readonly surroundings?: Surroundings;
  readonly units: Readonly<Record<string, UnitView>>;
}

/** Changes to one relation's data. They merge by key, and an empty value deletes the key. */
export interface RelationWrites {
  readonly unit?: Data;
  readonly application?: Data;
  readonly addressed?: Readonly<Record<string, Data>>;
  readonly acknowledged?: readonly string[];
}

/** All that a unit has to say after a pass, or part of the way through one. It is stored in one transaction. */
export interface Commit {
  readonly unit: string;
  /** The term under which it leads; needed for everything but its own data. */
  readonly term?: number;
  readonly relations?: Readonly<Record<string, RelationWrites>>;
  /** Changes to the leader settings. */
  readonly settings?: Data;
  /** Each whole, or without `secret` to remove it. */
  readonly secrets?: readonly { readonly id: string; readonly secret?: Secret }[];
  readonly action?: Pick<Action, "id" | "state" | "results" | "message" | "log">;
  readonly status?: UnitStatus;
  /** What the leader says of its whole application. */
  readonly applicationStatus?: Pick<UnitStatus, "kind" | "message">;
  readonly flags?: readonly string[];
  readonly warnings?: readonly string[];
  readonly services?: readonly string[];
  readonly healthy?: boolean;
  readonly wantsPermit?: boolean;
  /** All the claims and volumes that it has. Without it, those of its last report stand. */
  readonly holdings?: readonly Holding[];
  /** Things that it did, for `events`. */
  readonly events?: readonly string[];
}

export function mergeData(data: Data, changes: Data): Data {
  return applyPatch(
    data,
    Object.fromEntries(Object.entries(changes).map(([key, value]) => [key, value === "" ? null : value])),
  );
}
