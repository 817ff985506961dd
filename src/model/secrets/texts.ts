import { textsOfValue } from "../../spec/policy/secrets.ts";
import type { Secret } from "../state/entities.ts";
import type { State } from "../state/state.ts";
import { secretsOwnedBy, usersOwner } from "./identity.ts";

export const userSecretsIn = (state: State): Secret[] => [...secretsOwnedBy(state, usersOwner).values()];

/** Returns the texts by which a user's secret could show in a message or a journal. */
export function userSecretTexts(state: State): string[] {
  const contents = userSecretsIn(state).flatMap((secret) => Object.values(secret.contents));
  return contents.flatMap((content) => Object.values(content).flatMap(textsOfValue));
}
