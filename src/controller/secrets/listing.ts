/** What users may learn of a cluster's secrets, both their own and the charms'. */
import { KeelsonError } from "../../basics/errors.ts";
import { byName, idInUri } from "../../basics/names.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import { secretsOwnedBy, userSecretNamed, usersOwner } from "../../model/secrets/identity.ts";
import { holds } from "../../model/secrets/readers.ts";
import { revisionsOf } from "../../model/secrets/revisions.ts";
import type { Data, Secret } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import type { SecretSummary } from "../../rpc/secret-methods.ts";

/** `reference` is a URI, an id, or the name of a user's secret. */
export function findSecret(state: State, reference: string): [id: string, secret: Secret] {
  const id = idInUri(reference) ?? userSecretNamed(state, reference)?.[0] ?? "";
  const secret = state.get("secret", id);
  if (secret) return [id, secret];
  const names = [...secretsOwnedBy(state, usersOwner).values()].flatMap(({ label }) => label ?? []);
  throw new KeelsonError("not-found", `secret ${quote(reference)} not found`, suggestion(reference, names));
}

const iso = (time: number | undefined): string | null => (time === undefined ? null : new Date(time).toISOString());

function summaryOf(state: State, id: string, secret: Secret): SecretSummary {
  const { owner, revision, expiries, revisedAt } = secret;
  return {
    id,
    uri: `secret:${id}`,
    owner: owner === usersOwner ? null : owner,
    name: secret.label ?? null,
    description: secret.description ?? "",
    revision,
    createdAt: iso(secret.createdAt),
    updatedAt: iso(secret.updatedAt),
    rotation: secret.rotation ?? null,
    rotatesAt: iso(secret.rotatesAt),
    expiresAt: iso(expiries?.[revision]),
    autoPrune: secret.autoPrune ?? false,
    inFile: secret.inFile ?? false,
    grants: Object.entries(secret.grants)
      .filter(([, relation]) => holds(state, secret, relation))
      .map(([reader, relation]) => ({ reader, relation: relation || null })),
    revisions: revisionsOf(secret).map((each) => ({
      revision: each,
      createdAt: iso(revisedAt?.[each]),
      expiresAt: iso(expiries?.[each]),
    })),
  };
}

/** Users' secrets come first. */
export function listSecrets(state: State): SecretSummary[] {
  return state
    .entries("secret")
    .map(([id, secret]) => summaryOf(state, id, secret))
    .sort((a, b) => byName(a.owner ?? "", b.owner ?? "") || byName(a.name ?? a.id, b.name ?? b.id));
}

export const describeSecret = (state: State, reference: string): SecretSummary =>
  summaryOf(state, ...findSecret(state, reference));

/** Returns the content of a revision, by default the latest. */
export function revealSecret(state: State, reference: string, revision?: number): Data {
  const [, secret] = findSecret(state, reference);
  const wanted = revision ?? secret.revision;
  const content = secret.contents[wanted];
  if (content) return content;
  const hint = `It has: ${revisionsOf(secret).join(", ")}.`;
  throw new KeelsonError("not-found", `revision ${wanted} of the secret not found`, hint);
}
