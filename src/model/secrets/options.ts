/** Options of type `secret`. A user gives a URI or the name of a user's secret, and the charm always gets a URI. */

import { idInUri } from "../../basics/names.ts";
import type { Config } from "../state/entities.ts";
import type { Draft, State } from "../state/state.ts";
import { userSecretNamed } from "./identity.ts";

/** Returns each such option that is set, with the id of its secret if that is known. */
function secretOptionsOf(state: State, application: string): [option: string, id: string | undefined][] {
  const config = state.get("application", application)?.config ?? {};
  return Object.entries(state.get("charm", application)?.meta.options ?? {})
    .filter(([option, { type }]) => type === "secret" && config[option])
    .map(([option]) => [option, idInUri(`${config[option]}`) ?? userSecretNamed(state, `${config[option]}`)?.[0]]);
}

/** An option that names a secret which does not exist is unset until it does. */
export function withSecretUris(state: State, application: string, config: Config): Config {
  const options = secretOptionsOf(state, application);
  if (options.length === 0) return config;
  const values = new Map(Object.entries(config));
  for (const [option, id] of options) {
    if (id === undefined) values.delete(option);
    else if (!`${config[option]}`.startsWith("secret:")) values.set(option, `secret:${id}`);
  }
  return Object.fromEntries(values);
}

/** These never quote the option's value, which may be a password that was put there by mistake. */
function warningsIn(state: State): { application: string; message: string }[] {
  if (!state.exists) return [];
  const cluster = state.cluster.name;
  const applications = state.all("application").filter(({ guest, life }) => guest && life === "alive");
  return applications.flatMap(({ name: application }) =>
    secretOptionsOf(state, application).flatMap(([option, id]) => {
      const secret = state.get("secret", id ?? "");
      if (secret && (secret.owner === application || Object.hasOwn(secret.grants, application))) return [];
      const remedy = secret?.inFile
        ? `Add ${application} to its \`grants\` in the cluster file.`
        : `Run \`keelson secrets grant ${cluster} ${secret?.label ?? id} ${application}\`.`;
      const message = secret
        ? `${application} may not read the secret in its option ${option}. ${remedy}`
        : `${application}'s option ${option} names no secret. See \`keelson secrets list ${cluster}\`.`;
      return [{ application, message }];
    }),
  );
}

/** Warns of each option that a draft leaves with no secret to read. */
export function warnOfUnreadableSecrets(draft: Draft): void {
  const standing = new Set(warningsIn(draft.before).map(({ message }) => message));
  for (const { application, message } of warningsIn(draft))
    if (!standing.has(message)) draft.record(application, message, "warning");
}
