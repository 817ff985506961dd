/** What an agent is told, and what it may say back. */

import { applyPatch } from "../../basics/merge-patch.ts";
import type { Holding } from "../safety.ts";
import type { AccessList } from "../state/access-list.ts";
import type { RestoredVolumes } from "../state/backups.ts";
import type { EndedCredentials } from "../state/credential-list.ts";
import type {
  Action,
  Blob,
  Config,
  Data,
  Image,
  Life,
  OwnedSecret,
  Resolution,
  UnitStatus,
} from "../state/entities.ts";
import type { Installation } from "../state/installations.ts";
import type { RestoreOrders } from "../state/restore.ts";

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
  /** This names the application on the other side. Between peers it is the unit's own. */
  readonly application: string;
  /** These are the options that the remote application shares, from its stored config. */
  readonly config: Config;
  /** The goal state lists the remote units that are planned, whether or not they have joined. */
  readonly goal: Readonly<Record<string, Life>>;
  readonly members: Readonly<Record<string, MemberView>>;
  readonly departed: Readonly<Record<string, { readonly nodeName: string }>>;
  readonly applicationData: Data;
  /** The remote application has addressed this data to this unit alone. */
  readonly received: Data;
  readonly ownData: Data;
  /** This is empty unless this unit leads, or the relation is between peers. */
  readonly ownApplicationData: Data;
  /** This application has addressed this data to each remote unit. It is empty unless this unit leads. */
  readonly sent: Readonly<Record<string, Data>>;
}

export interface StoreView {
  readonly location: string;
  readonly readOnly?: boolean;
  /** This many bytes must be free when its directory is made. */
  readonly size?: number;
  /** It is to be detached, though its unit stays. */
  readonly isLeaving: boolean;
  readonly isMade?: boolean;
  readonly isLost?: boolean;
  /** Its files are on their way back from a backup. */
  readonly isRestoring?: boolean;
}

/** A reader is told only of the owner and the revisions. */
export interface SecretView extends OwnedSecret {
  /** The controller has this as the revision that the unit stays on. */
  readonly tracked?: number;
  /** The owner is told the revisions that any unit stays on. */
  readonly inUse?: readonly number[];
}

export type ActionView = Pick<Action, "id" | "name" | "params" | "state" | "command">;
export type ActionReport = Pick<Action, "id" | "state" | "results" | "message" | "log">;

/** These are the statuses that a unit may know, by unit. Only a leader gets messages, and only of its own application. */
export type UnitStatuses = Readonly<Record<string, Pick<UnitStatus, "kind" | "message"> & { readonly since: number }>>;

/** Only a unit of a user's charm is told this. */
export interface UserCharmView {
  readonly kind: "sdk" | "juju";
  readonly archive: Blob;
  /** This names all the charm's options, whether or not they are set. */
  readonly options: readonly string[];
  readonly endpoints?: readonly string[];
  readonly machine: number;
  readonly principal?: string;
  /** These are the units of its application. */
  readonly units: Readonly<Record<string, Life>>;
  readonly settings: Data;
  /** Only the leader is told the application's own status. */
  readonly status?: Pick<UnitStatus, "kind" | "message">;
  /** This is the unit's oldest action that has not ended. */
  readonly action?: ActionView;
  /** The machine has a reboot ahead of it, or is on its way back from one. */
  readonly isRebooting?: boolean;
  readonly resolution?: Resolution;
  /** This has each resource that the charm declares, with its file if it has been given one. */
  readonly resources?: Readonly<Record<string, { readonly filename: string; readonly blob?: Blob }>>;
  /** These are the unit's stores, by id. */
  readonly stores?: Readonly<Record<string, StoreView>>;
  /** Only a Kubernetes charm has a workload. */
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
  /** This is present while the unit leads its application. */
  readonly term?: number;
  /** The unit may disrupt its machine. */
  readonly permitted: boolean;
  /** The unit may ask for these certificates. Each one's value changes when it must ask again. */
  readonly certificates: Readonly<Record<string, string>>;
  readonly relations: Readonly<Record<string, RelationView>>;
  /** These are the secrets that the unit may read, by id. */
  readonly secrets?: Readonly<Record<string, SecretView>>;
  readonly guest?: UserCharmView;
  /** This lists who may use the cluster's own API. Only the units that serve that API are told. */
  readonly users?: AccessList;
  /** The same units are told which of those users' credentials have ended, once any has. */
  readonly endedCredentials?: EndedCredentials;
  /** They are also told of the volumes that are on their way back from a backup. */
  readonly restoredVolumes?: RestoredVolumes;
}

export interface ProxyView {
  readonly http?: string;
  readonly https?: string;
  /** These names and ranges are reached without the proxy, as the nodes are. */
  readonly direct: readonly string[];
  /** This gives each node's address by its name. */
  readonly nodes: Readonly<Record<string, string>>;
  /** Some of the cluster's first machines have no address yet. */
  readonly forming: boolean;
}

/** The machine is to be drained, and then rebooted. */
export interface RebootView {
  readonly serial: number;
  /** It was drained in the boot with this id. In any other, it has rebooted already. */
  readonly boot?: string;
  /** The controller has found the moment safe. */
  readonly isOrdered: boolean;
}

/** Every unit on a machine is told this alike. */
export interface Surroundings {
  readonly cluster: string;
  readonly clusterUuid: string;
  readonly machine: string;
  readonly nodeName: string;
  readonly address: string;
  /** This is the cloud's id of a volume for the runtime's data. */
  readonly volume?: string;
  /** The epoch rises with each rotation of credentials. */
  readonly epoch: number;
  /** The generation rises with each restore in place. */
  readonly generation?: number;
  /** An agent that has seen a higher watermark than this does not act on the view. */
  readonly watermark?: number;
  readonly restore?: RestoreOrders;
  readonly artifacts: Readonly<Record<string, Blob>>;
  readonly images: Readonly<Record<string, Image>>;
  readonly proxy?: ProxyView;
  /** There are operator pods, and they reach the controller through the agents. */
  readonly relays?: boolean;
  readonly reboot?: RebootView;
  readonly confirmedLosses?: readonly string[];
  /** No unit has these stores any longer. Each is to be unmounted, and erased only if it says so. */
  readonly releasedStores?: Readonly<Record<string, { readonly location: string; readonly erase: boolean }>>;
}

export interface MachineView {
  readonly surroundings?: Surroundings;
  readonly units: Readonly<Record<string, UnitView>>;
  /** This is the oldest command that is to run outside any unit's context, and has not ended. */
  readonly action?: ActionView;
}

/** Changes to one relation's data merge by key, and an empty value deletes the key. */
export interface RelationWrites {
  readonly unit?: Data;
  readonly application?: Data;
  readonly addressed?: Readonly<Record<string, Data>>;
  readonly acknowledged?: readonly string[];
}

/** Each list holds the ids of stores. */
export interface StoreWrites {
  /** The directories of these have just been made, or have come back. */
  readonly present?: readonly string[];
  readonly lost?: readonly string[];
  /** The charm has done with these, which were leaving. */
  readonly detached?: readonly string[];
  /** The charm asks to have this many stores of each name, so a commit that is repeated adds no more. */
  readonly totals?: Readonly<Record<string, number>>;
}

/** A commit holds what a unit has to say after a pass, or during one. It is stored in one transaction. */
export interface Commit {
  readonly unit: string;
  /** The unit leads under this term, which it must give to write anything but its own data. */
  readonly term?: number;
  readonly relations?: Readonly<Record<string, RelationWrites>>;
  /** These are changes to the leader settings. */
  readonly settings?: Data;
  /** Each secret is written whole. An entry without `secret` removes one. */
  readonly secrets?: readonly { readonly id: string; readonly secret?: OwnedSecret }[];
  /** The unit stays on these revisions of secrets, by id. */
  readonly tracked?: Readonly<Record<string, number>>;
  readonly action?: ActionReport;
  /** A user's charm asks for its machine to be rebooted. */
  readonly wantsReboot?: boolean;
  readonly status?: UnitStatus;
  /** The leader says this of its whole application. */
  readonly applicationStatus?: Pick<UnitStatus, "kind" | "message">;
  readonly flags?: readonly string[];
  readonly warnings?: readonly string[];
  readonly services?: readonly string[];
  readonly healthy?: boolean;
  readonly wantsPermit?: boolean;
  /** This lists all the unit's claims and volumes. If it is absent, those of the last report stand. */
  readonly holdings?: readonly Holding[];
  /** If this is absent, those of the last report stand. */
  readonly installations?: readonly Installation[];
  /** For the reboot with this serial, the node is drained in this boot, or has come back in it. */
  readonly boot?: { readonly serial: number; readonly id: string };
  readonly stores?: StoreWrites;
  /** The unit did these things, and `events` shows them. */
  readonly events?: readonly string[];
}

export function mergeData(data: Data, changes: Data): Data {
  return applyPatch(
    data,
    Object.fromEntries(Object.entries(changes).map(([key, value]) => [key, value === "" ? null : value])),
  );
}
