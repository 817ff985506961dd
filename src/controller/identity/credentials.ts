/** Gives users their credentials for a cluster's own API, and lists and revokes them. */
import { formatDuration } from "../../basics/duration.ts";
import { KeelsonError } from "../../basics/errors.ts";
import { requireEngine } from "../../engines/index.ts";
import { type Level, reaches } from "../../model/access/access.ts";
import { addCredential, endCredentials, forgetCredential, liveCredentials } from "../../model/access/credentials.ts";
import { commonNameOf, isTenantSubject, owner, tenantName, tenantSubject } from "../../model/state/access-list.ts";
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

/** Whom a credential is for. `longest` is how long it may last. */
interface Holder extends Caller {
  readonly subject: string;
  readonly level: Level;
  readonly longest: number;
}

const year = 365 * 24 * 3_600_000;

export interface CredentialRequest {
  /** With a key the credential is a certificate for it, and else a token. */
  readonly publicKey?: string;
  readonly label?: string;
  readonly lifetime?: number;
}

function lifetimeFor({ name: user, longest }: Holder, asked: number | undefined): number {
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

function summaryOf(state: State, credential: Credential): CredentialSummary {
  const { id, user, kind, label, commonName, issuedAt, expiresAt } = credential;
  const { spec } = state.cluster;
  return {
    id,
    user,
    kind,
    label: label ?? null,
    issuedAt: new Date(issuedAt).toISOString(),
    expiresAt: new Date(expiresAt).toISOString(),
    revocable: commonName !== undefined || kind === requireEngine(spec).clientAccess(spec, "").revokes,
  };
}

/** Of the controller's users only the owner, who has the authority's key anyway, may have one that lasts long. */
export async function issueCredential(
  services: CredentialNeeds,
  state: State,
  { name, actor }: Caller,
  request: CredentialRequest,
): Promise<IssuedCredential> {
  const level = services.users.levelOf(name, state.cluster.uuid) ?? "read";
  const longest = name === owner ? year : 8 * 3_600_000;
  return issue(services, state, { name, actor, subject: subjectOf(services, name), level, longest }, request);
}

/** Magnum's clients ask for a certificate once and keep it, so a tenant's lasts long. */
export function issueToTenant(
  services: CredentialNeeds,
  state: State,
  { id, actor }: { readonly id: string; readonly actor: string },
  publicKey: string,
): Promise<IssuedCredential> {
  const holder = { name: tenantName(id), actor, subject: tenantSubject(id), level: "admin", longest: year } as const;
  return issue(services, state, holder, { publicKey });
}

/** A credential says who its holder is and no more. What they may do is in the cluster's access list. */
async function issue(
  services: CredentialNeeds,
  state: State,
  holder: Holder,
  { publicKey, label, lifetime }: CredentialRequest,
): Promise<IssuedCredential> {
  const { deps } = services;
  const { uuid, name, spec } = state.cluster;
  const { name: user, actor, subject, level } = holder;
  const { identity, revokes } = requireEngine(spec).clientAccess(spec, user, level);
  const kind = publicKey === undefined ? "token" : "certificate";
  const hasOwnName = kind === "certificate" && revokes === "token";
  const duration = lifetimeFor(holder, lifetime);
  if (await copyAccessList(services, state)) await enforceAccessList(services, state);

  // It is listed before it is signed, so that no crash leaves one that is not.
  const { credential, displaced, issuer } = await deps.store.transact(uuid, actor, (draft) => {
    const times = { issuedAt: draft.now, expiresAt: draft.now + duration };
    const added = addCredential(draft, { user, subject, kind, label, ...times }, hasOwnName);
    draft.record(name, `issued credential ${added.credential.id}, a ${kind} with ${level} access`);
    if (added.displaced) draft.record(name, `credential ${added.displaced.id} has made room for it`, "warning");
    return { ...added, issuer: issuerIn(draft) };
  });
  const { id, commonName = subject, issuedAt, expiresAt } = credential;
  const listed = { credential: summaryOf(state, credential), displaced: displaced && summaryOf(state, displaced) };
  if (publicKey === undefined)
    return { ...listed, proof: signUserToken(issuer.key, { cluster: uuid, id, subject, expiresAt }) };
  const named = { ...identity, commonName, organization: hasOwnName ? undefined : `${credentialPrefix(uuid)}${id}` };
  const proof = await deps.pki.sign(issuer, publicKey, named, issuedAt, expiresAt).catch(async (error: unknown) => {
    await deps.store.transact(uuid, actor, (draft) => forgetCredential(draft, id));
    throw error;
  });
  if (hasOwnName || isTenantSubject(subject)) await enforceAccessList(services, state);
  return { ...listed, proof };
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

/** A project sees the certificates that its users were given, and none of the controller's users' credentials. */
export function tenantsCredentials(state: State, now: number): CredentialSummary[] {
  return liveCredentials(state, now)
    .filter(({ subject }) => isTenantSubject(subject))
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
    `credential ${id} is a certificate that an earlier release signed in its user's name, so Kubernetes cannot revoke it alone`,
    `To end it with all others, run \`keelson rotate ${name} --authorities\`.`,
  );
}

/** Revokes all of these credentials or none. By default they must be among those that the user sees. */
export function revokeCredentials(
  services: CredentialNeeds,
  state: State,
  { name: user, actor }: Caller,
  ids: readonly number[],
  among = (current: State): CredentialSummary[] => credentialsVisibleTo(services, current, user),
): Promise<CredentialSummary[]> {
  const { uuid, name } = state.cluster;
  return services.deps.store.transact(uuid, actor, (draft) => {
    const chosen = among(draft).filter(({ id }) => ids.includes(id));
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
