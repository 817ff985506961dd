/** These are a machine's record and its parts. */

import type { ServerShape } from "../../../providers/provider-traits.ts";
import type { Architecture, Fault, Life } from "./values.ts";

/** A machine, as its provider has made it. */
export interface Node {
  readonly name: string;
  /** The other nodes reach it at this address. */
  readonly address: string;
  /** Its address is not the one that it began with. */
  readonly moved?: boolean;
  /** Users reach it at this address, if they need another than the nodes do. */
  readonly publicAddress?: string;
  /** These are the addresses of the cloud's load balancer in front of it. The one for users is first. */
  readonly balancer?: readonly string[];
  /** These are the cloud's ids of its server, and of the volume for its runtime's data. */
  readonly id?: string;
  readonly volume?: string;
}

/**
 * A machine's part in a rolling reboot. It is `drained` until the controller finds the moment safe, and then `ordered`. It
 * is `returning` from its new boot until it works, and stays `done` until the whole roll has ended.
 */
export interface Reboot {
  /** Each request has a number of its own. */
  readonly serial: number;
  readonly stage: "queued" | "draining" | "drained" | "ordered" | "returning" | "done";
  /** This is the id of the boot in which it was drained, until it has booted anew. */
  readonly boot?: string;
  /** This is when it was first told to reboot, until it has. */
  readonly orderedAt?: number;
  /** That is too long ago. */
  readonly isOverdue?: boolean;
}

/**
 * A store is one instance of a charm's storage: a directory on a machine, which is mounted for one unit. It is `dying`
 * until the unit has been told that it goes, and `dead` once no unit has it.
 */
export interface Store {
  /** The id is the storage's name and a number, as in `data/0`. No number is reused. */
  readonly id: string;
  readonly unit: string;
  readonly location: string;
  readonly readOnly?: boolean;
  readonly life: Life;
  /** The charm asked for it with `storage-add`, and not the spec. */
  readonly isAddedByCharm?: boolean;
  /** Its directory has been made, and so must never be made again. */
  readonly isMade?: boolean;
  readonly isLost?: boolean;
  /** A user has decided this for when it is dead. With no decision it is kept. */
  readonly fate?: "erase" | "keep";
}

export interface Machine {
  readonly name: string;
  /** The machine logs in as `machine-<number>`. */
  readonly number: number;
  readonly group: string;
  readonly life: Life;
  readonly createdAt: number;
  /** A machine that the user supplies is this entry of its group's `hosts`. */
  readonly host?: string;
  /** The machine has the shape that its group had when it was made. A later change to the group leaves it as it is. */
  readonly shape?: ServerShape;
  /** This is set once, before its agent is installed. */
  readonly architecture?: Architecture;
  /** These are `ID` and `VERSION_ID` of its os-release file, as its agent last read them. */
  readonly system?: { readonly name: string; readonly version: string };
  /** The machine is to go even if it cannot be reached. */
  readonly forced?: boolean;
  /** The plan for its removal listed these volumes. Any other that it holds keeps it from being destroyed. */
  readonly confirmedLosses?: readonly string[];
  /** This is set once, when the provider has made the machine. */
  readonly node?: Node;
  /** This is when its agent was given up as silent. */
  readonly lostAt?: number;
  /** The user powered it off, so the controller leaves it off. */
  readonly poweredOff?: boolean;
  readonly reboot?: Reboot;
  readonly stores?: readonly Store[];
  readonly fault?: Fault;
}

/**
 * A permit lets the units that hold it disrupt their machine. A `turn` is within the group's limit, and the machine's
 * other units may share it. A `repair` is for a unit that is broken already, and is its own.
 */
export interface Permit {
  readonly holders: Readonly<Record<string, "turn" | "repair">>;
}
