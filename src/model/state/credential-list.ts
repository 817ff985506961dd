/** The kubeconfigs and Docker certificates that a cluster's users have been given. These shapes are a stored format. */

export interface Credential {
  /** Each cluster counts from 1, and reuses no number. */
  readonly id: number;
  readonly user: string;
  /** The cluster's own API knows the user by this name, which a later user of the same name does not share. */
  readonly subject: string;
  readonly kind: "token" | "certificate";
  /** Where a certificate cannot be revoked, it has a name of its own, which has the user's rights while it is listed. */
  readonly commonName?: string;
  readonly label?: string;
  readonly issuedAt: number;
  readonly expiresAt: number;
}

/**
 * A credential proves itself by its signature, so the cluster need not hear of a new one. It is told only which have
 * ended.
 */
export interface EndedCredentials {
  /** Each range has its first and its last id. There is at most one more of them than there were live credentials. */
  readonly ranges: readonly (readonly [number, number])[];
  /** This rises whenever open connections are to be closed. */
  readonly revocations: number;
}

export interface CredentialList {
  readonly lastId: number;
  /** The oldest is first. Those that have expired stay until the list next changes. */
  readonly live: readonly Credential[];
  readonly ended: EndedCredentials;
}

export const noCredentials: CredentialList = { lastId: 0, live: [], ended: { ranges: [], revocations: 0 } };

/** Returns nothing while none has ended, so that the first credential changes no machine's view. */
export function endedIn({ ended }: CredentialList = noCredentials): EndedCredentials | undefined {
  return ended.ranges.length > 0 || ended.revocations > 0 ? ended : undefined;
}

/** A certificate's organization is this and its id. A restored cluster has another UUID, and so refuses its original's. */
export const credentialPrefix = (clusterUuid: string): string => `keelson:${clusterUuid}:`;

/** What a kubeconfig's token says. */
export interface TokenClaims {
  readonly cluster: string;
  readonly id: number;
  readonly subject: string;
  readonly expiresAt: number;
}
