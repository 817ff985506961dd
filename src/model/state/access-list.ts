/** The names by which a cluster's own API knows the controller's users. */

/** A user may be granted one of these on a cluster. Each includes those before it. */
export const grantLevels = ["read", "write", "admin"] as const;
export type GrantLevel = (typeof grantLevels)[number];

/** The owner is whoever can read the home. Their password is derived from the store's key. */
export const owner = "admin";

/** This has each user's level, by the common name in their certificates. */
export type AccessList = Readonly<Record<string, GrantLevel>>;

/**
 * `generation` counts the users who have had this name. Each has a common name of its own, so that making a user again
 * does not revive the certificates of one who was removed. No user's name has a colon.
 */
export function commonNameOf(name: string, generation = 1): string {
  return generation === 1 ? `keelson:user:${name}` : `keelson:user:${name}:${generation}`;
}

/** A user of Keystone's goes by their id, in events and in the list of credentials. */
export const tenantName = (id: string): string => `keystone:${id}`;

/** A tenant is on no list of the controller's. They are an admin of each cluster for which they hold a certificate. */
export const tenantSubject = (id: string): string => `keelson:${tenantName(id)}`;
export const isTenantSubject = (subject: string): boolean => subject.startsWith(tenantSubject(""));

/** The owner is on every list without being stored in any, so nothing that happens to a list can lock them out. */
export function withOwner(list: AccessList = {}): AccessList {
  return { ...list, [commonNameOf(owner)]: "admin" };
}
