/** Gives users their credentials for a cluster's own API, and lists and revokes them. */
import { formatDuration } from "../../basics/duration.ts";
import { KeelsonError } from "../../basics/errors.ts";
import { requireEngine } from "../../engines/index.ts";
import { reaches } from "../../model/access/access.ts";
import { addCredential, endCredentials, forgetCredential, liveCredentials } from "../../model/access/credentials.ts";
import { commonNameOf, owner } from "../../model/state/access-list.ts";
import { type Credential, credentialPrefix } from "../../model/state/credential-list.ts";
import type { Authority } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { signUserToken } from "../../pki/user-token.ts";
import type { CredentialSummary, IssuedCredential } from "../../rpc/credential-methods.ts";
import type { Dependencies } from "../dependencies.ts";
import { copyAccessList, type EnforceNeeds, enforceAccessList } from "./access-lists.ts";
import { clientAuthorityOf } from "./signing.ts";
import type { Users } from "./users.ts";

type CredentialNeeds = EnforceNeeds & {
  readonly deps: Pick<Dependencies, "pki">;
  readonly users: Pick<Users, "levelOf" | "require">;
};

/** `actor` is how events name the user. */
interface Caller {
  readonly name: string;
  readonly actor: string;
}

export interface CredentialRequest {
  /** With a key the credential is a certificate for it, and else a token. */
  readonly publicKey?: string;
  readonly label?: string;
  readonly lifetime?: number;
}

/** Only the owner, who has the authority's key anyway, may have one that lasts long. */
function lifetimeFor(user: string, asked: number | undefined): number {
  const longest = (user === owner ? 365 * 24 : 8) * 3_600_000;
  if (asked === undefined || asked <= longest) return asked ?? longest;
  throw new KeelsonError(
    "refused",
    `a credential of ${user} lasts ${formatDuration(longest)} at most`,
    "Give a shorter --lifetime, or none.",
  );
}

const subjectOf = ({ users }: CredentialNeeds, name: string): string =>
  commonNameOf(name, users.require(name, []).generation);

/** As soon as the whole cluster trusts a new authority, users get credentials that will outlast the old one. */
function issuerIn(state: State): Authority {
  const authority = clientAuthorityOf(state);
  return state.cluster.rotation?.phase === "trust" ? authority : (authority.next ?? authority);
}

function summaryOf(state: State, { id, user, kind, label, issuedAt, expiresAt }: Credential): CredentialSummary {
  const { spec } = state.cluster;
  return {
    id,
    user,
    kind,
    label: label ?? null,
    issuedAt: new Date(issuedAt).toISOString(),
    expiresAt: new Date(expiresAt).toISOString(),
    revocable: kind === requireEngine(spec).clientAccess(spec, "").revokes,
  };
}

/** A credential says who its holder is and no more. What they may do is in the cluster's access list. */
export async function issueCredential(
  services: CredentialNeeds,
  state: State,
  { name: user, actor }: Caller,
  { publicKey, label, lifetime }: CredentialRequest,
): Promise<IssuedCredential> {
  const { deps, users } = services;
  const { uuid, name, spec } = state.cluster;
  const level = users.levelOf(user, uuid) ?? "read";
  const { identity, revokes } = requireEngine(spec).clientAccess(spec, user, level);
  const subject = subjectOf(services, user);
  const kind = publicKey === undefined ? "token" : "certificate";
  const duration = lifetimeFor(user, lifetime);
  if (await copyAccessList(services, state)) await enforceAccessList(services, state);

  // It is listed before it is signed, so that no crash leaves one that is not.
  const { credential, displaced, issuer } = await deps.store.transact(uuid, actor, (draft) => {
    const times = { issuedAt: draft.now, expiresAt: draft.now + duration };
    const added = addCredential(draft, { user, subject, kind, label, ...times });
    draft.record(name, `issued credential ${added.credential.id}, a ${kind} with ${level} access`);
    if (added.displaced) draft.record(name, `credential ${added.displaced.id} has made room for it`, "warning");
    return { ...added, issuer: issuerIn(draft) };
  });
  const { id, issuedAt, expiresAt } = credential;
  const listed = { credential: summaryOf(state, credential), displaced: displaced && summaryOf(state, displaced) };
  if (publicKey === undefined)
    return { ...listed, proof: signUserToken(issuer.key, { cluster: uuid, id, subject, expiresAt }) };
  const organization = revokes === "token" ? identity.organization : `${credentialPrefix(uuid)}${id}`;
  const named = { ...identity, commonName: subject, organization };
  try {
    return { ...listed, proof: await deps.pki.sign(issuer, publicKey, named, issuedAt, expiresAt) };
  } catch (error) {
    await deps.store.transact(uuid, actor, (draft) => forgetCredential(draft, id));
    throw error;
  }
}

/** A cluster's admins see everyone's, and other users their own. */
export function credentialsVisibleTo(services: CredentialNeeds, state: State, user: string): CredentialSummary[] {
  const { uuid, spec } = state.cluster;
  requireEngine(spec);
  const seesAll = reaches(services.users.levelOf(user, uuid), "admin");
  const own = subjectOf(services, user);
  return liveCredentials(state, services.deps.clock.now())
    .filter(({ subject }) => seesAll || subject === own)
    .map((credential) => summaryOf(state, credential));
}

function refusalOf(state: State, id: number, found: CredentialSummary | undefined): KeelsonError | undefined {
  const { name, spec } = state.cluster;
  if (!found) {
    const hint = `It may have expired or been revoked already. See \`keelson credentials list ${name}\`.`;
    return new KeelsonError("not-found", `credential ${id} not found`, hint);
  }
  if (found.revocable) return;
  if (!requireEngine(spec).clientAccess(spec, "").revokes)
    return new KeelsonError("refused", `${name} has TLS off, so it asks nobody for a credential`, "Turn `tls` on.");
  return new KeelsonError(
    "refused",
    `credential ${id} is a certificate from Magnum's API, and Kubernetes cannot revoke one`,
    `To end it with all others, run \`keelson rotate ${name} --authorities\`.`,
  );
}

/** Revokes all of these credentials or none. */
export function revokeCredentials(
  services: CredentialNeeds,
  state: State,
  { name: user, actor }: Caller,
  ids: readonly number[],
): Promise<CredentialSummary[]> {
  const { uuid, name } = state.cluster;
  return services.deps.store.transact(uuid, actor, (draft) => {
    const chosen = credentialsVisibleTo(services, draft, user).filter(({ id }) => ids.includes(id));
    const byId = new Map(chosen.map((credential) => [credential.id, credential]));
    for (const id of ids) {
      const refusal = refusalOf(draft, id, byId.get(id));
      if (refusal) throw refusal;
    }
    endCredentials(draft, ({ id }) => byId.has(id));
    for (const credential of chosen) draft.record(name, `revoked credential ${credential.id} of ${credential.user}`);
    return chosen;
  });
}
