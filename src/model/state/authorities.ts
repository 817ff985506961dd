/** A cluster's certificate authorities, and how far their replacement has got. These shapes are a stored format. */

export interface Authority {
  readonly certificate: string;
  readonly key: string;
}

/** Its own certificate and key are those that sign for the machines. */
export interface ClusterAuthority extends Authority {
  /** This one is trusted too, and is to take its place. */
  readonly next?: Authority;
  /** This certificate is trusted still, and its key has been erased. */
  readonly retiring?: string;
  /** This rises with each change, and every certificate of the authority's is then asked for again. */
  readonly revision?: number;
}

/** Returns all that is trusted, as PEM. The order stays the same when the new authority begins to sign. */
export function trustBundleOf({ retiring = "", certificate, next }: ClusterAuthority): string {
  return retiring + certificate + (next?.certificate ?? "");
}

/** The phases in their order, each with what it does. An engine passes through those that it needs. */
export const rotationPhases = {
  trust: "trusting the new ones beside the old",
  keys: "signing tokens and encrypting Secrets with the new keys",
  workloads: "writing every Secret again, and restarting workloads",
  issue: "issuing certificates from the new ones",
  drop: "dropping the old ones",
  tidy: "taking the old ones from aggregated APIs",
} as const;

export type RotationPhase = keyof typeof rotationPhases;

/** A replacement of the authorities that is under way. */
export interface Rotation {
  readonly phase: RotationPhase;
  readonly since: number;
  /** The phase is done, and the next begins at this time. */
  readonly restsUntil?: number;
  /** Users' credentials up to this id are from the old authority. It is set when the first phase ends. */
  readonly lastOldCredential?: number;
}
