/** How secrets are named, and whose they are. */
import type { Secret } from "../state/entities.ts";
import type { State } from "../state/state.ts";

/** This owns users' secrets. No application or unit can have such a name. */
export const usersOwner = "<model>";

export const secretsOwnedBy = (state: State, owner: string): ReadonlyMap<string, Secret> =>
  state.groupOf("secret", "owner", (secret) => [secret.owner], owner);

/** Finds a user's secret by its name. */
export function userSecretNamed(state: State, name: string): [id: string, secret: Secret] | undefined {
  return [...secretsOwnedBy(state, usersOwner)].find(([, { label }]) => label === name);
}
