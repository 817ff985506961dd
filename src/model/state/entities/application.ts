/** These are the records of an application, its charm and its units. */

import type { CharmMeta } from "../../charm-meta/charm-meta.ts";
import type { CharmOrigin } from "../../charm-meta/charm-origin.ts";
import type { WantedStorage } from "../../charm-meta/storage.ts";
import type { Blob, Config, Life } from "./values.ts";

export interface CertificateProfile {
  readonly authority: string;
  /** `{node}` stands for the machine's node name. */
  readonly commonName: string;
  readonly organization?: string;
  readonly usages: readonly ("server" | "client")[];
  /**
   * Among these, `{node}` and `{address}` stand for the machine's own, `{outside}` for any address that leads to it, and
   * `{floating}` for the cluster's floating address.
   */
  readonly names?: readonly string[];
}

export interface Application {
  readonly name: string;
  readonly charm: string;
  readonly life: Life;
  readonly config: Config;
  /** It has a unit on each machine of this group. Without one it is a subordinate, and follows its principals. */
  readonly group?: string;
  /** New units go to these machines of the group before any other. */
  readonly machines?: readonly string[];
  /** It has at most this many units. Without a scale it has one for each machine. */
  readonly scale?: number;
  /** Each unit has these stores, by the name of the charm's storage. */
  readonly storage?: Readonly<Record<string, WantedStorage>>;
  /** This marks a user's application, as opposed to the engine's. Nothing that the cluster needs ever waits for one. */
  readonly guest?: boolean;
  /**
   * It has one unit, in an operator pod, and `scale` counts its workload's pods. It is held at `dead` until its objects
   * have left Kubernetes.
   */
  readonly operated?: boolean;
  /** It is to go without waiting for its pods to stop. */
  readonly forced?: boolean;
  /** Its claims are to stay when it goes. */
  readonly keepsClaims?: boolean;
  readonly certificates: Readonly<Record<string, CertificateProfile>>;
}

/** This is the file that was given for one of a charm's resources. It is kept beside the charms' archives. */
export interface StoredResource {
  readonly blob: Blob;
  /** A file that came from Charmhub has its revision there. */
  readonly revision?: number;
  readonly attachedAt: number;
}

/** The charm of a user's application is stored under the application's name. */
export interface StoredCharm {
  readonly blob: Blob;
  readonly meta: CharmMeta;
  /** Only a charm from Charmhub has this. */
  readonly origin?: CharmOrigin;
  readonly resources?: Readonly<Record<string, StoredResource>>;
}

/** A resolution is the user's latest decision about a failed hook. */
export interface Resolution {
  readonly serial: number;
  readonly retry: boolean;
}

export interface Unit {
  readonly name: string;
  readonly application: string;
  readonly machine: string;
  readonly principal?: string;
  readonly resolution?: Resolution;
  readonly life: Life;
  /** A unit that came with its machine has none, and is as old as that. */
  readonly createdAt?: number;
}

/** This says when each certificate that a unit holds expires. */
export interface Expiry {
  readonly profiles: Readonly<Record<string, number>>;
}

export interface Lease {
  readonly holder: string;
  readonly term: number;
}
