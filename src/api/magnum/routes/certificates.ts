import { enforceAccessList } from "../../../controller/identity/access-lists.ts";
import { planRotation } from "../../../controller/identity/authority-rotation.ts";
import {
  credentialsVisibleTo,
  issueCredential,
  issueToTenant,
  revokeCredentials,
  tenantsCredentials,
} from "../../../controller/identity/credentials.ts";
import { clientTrustOf } from "../../../controller/identity/signing.ts";
import { servesWithoutTls } from "../../../engines/index.ts";
import type { State } from "../../../model/state/state.ts";
import { publicKeyOf } from "../../../pki/certificates.ts";
import type { CredentialSummary } from "../../../rpc/credential-methods.ts";
import { certificateBody } from "../bodies.ts";
import { forbidden, invalid, linksTo, type MagnumCall, type MagnumRoute, parseBody } from "../call.ts";
import { hasRole, members, readers } from "../callers.ts";
import { change } from "../changes.ts";
import { findCluster, projectOf } from "../scope.ts";

const baysUntil = 10;

function view(call: MagnumCall, uuid: string, pem: string): object {
  const bay = call.version <= baysUntil && { bay_uuid: uuid };
  return { cluster_uuid: uuid, ...bay, pem, links: linksTo(call, `certificates/${uuid}`) };
}

function refuseOtherAuthority(type: string | null): void {
  if (type && type !== "kubernetes")
    throw invalid(`Keelson gives out only the API's authority, not ca_cert_type ${type}.`);
}

/** A certificate makes its holder the cluster's admin. As in Magnum, being a member of the project is not enough. */
function refuseOtherSigners({ caller: { tenant } }: MagnumCall, state: State): void {
  if (!tenant) return;
  const isMaker = state.get("magnum", "")?.tenant?.user === tenant.user;
  if (projectOf(state) !== tenant.project || !(isMaker || hasRole(tenant, "admin")))
    throw forbidden("Only the user who made the cluster, or an admin of its project, can have a certificate for it.");
}

function issuedFor({ controller, caller }: MagnumCall, state: State): CredentialSummary[] {
  return caller.tenant
    ? tenantsCredentials(state, controller.deps.clock.now())
    : credentialsVisibleTo(controller, state, caller.id).filter(({ kind }) => kind === "certificate");
}

export const certificateRoutes: readonly MagnumRoute[] = [
  {
    method: "GET",
    path: "/v1/certificates/*",
    access: readers,
    async handle(call, key) {
      const state = findCluster(call, key);
      refuseOtherAuthority(call.query.get("ca_cert_type"));
      return { status: 200, body: view(call, state.cluster.uuid, clientTrustOf(state)) };
    },
  },
  {
    method: "POST",
    path: "/v1/certificates",
    access: members,
    /** The subject is the caller's own, whatever the request asks for. */
    async handle(call) {
      const { controller, caller } = call;
      const { cluster_uuid, csr, ca_cert_type } = parseBody(certificateBody, call.body);
      const state = findCluster(call, cluster_uuid);
      refuseOtherAuthority(ca_cert_type);
      refuseOtherSigners(call, state);
      const publicKey = await publicKeyOf(csr);
      const { proof: pem } = await (caller.tenant
        ? issueToTenant(controller, state, caller, publicKey)
        : issueCredential(controller, state, { name: caller.id, actor: caller.actor }, { publicKey }));
      return { status: 201, body: { ...view(call, state.cluster.uuid, pem), csr } };
    },
  },
  {
    method: "PATCH",
    path: "/v1/certificates/*",
    access: members,
    since: 5,
    async handle(call, key) {
      const state = findCluster(call, key);
      if (servesWithoutTls(state.cluster.spec)) throw invalid("The cluster has TLS off, so it has no CA to replace.");
      return change(call, state, await planRotation(call.controller.deps, state));
    },
  },
  // Magnum has neither of these two. Without them, a tenant could end a certificate only by replacing the CA.
  {
    method: "GET",
    path: "/v1/certificates/*/issued",
    access: readers,
    async handle(call, key) {
      const certificates = issuedFor(call, findCluster(call, key)).map(({ id, user, issuedAt, expiresAt }) => ({
        id,
        user,
        created_at: issuedAt,
        expires_at: expiresAt,
      }));
      return { status: 200, body: { certificates } };
    },
  },
  {
    method: "DELETE",
    path: "/v1/certificates/*/issued/*",
    access: members,
    async handle(call, key, id) {
      const { controller, caller } = call;
      const state = findCluster(call, key);
      if (!/^\d{1,9}$/.test(id)) throw invalid("A certificate's id is its number in the list.");
      const user = { name: caller.id, actor: caller.actor };
      await revokeCredentials(controller, state, user, [Number(id)], (current) => issuedFor(call, current));
      await enforceAccessList(controller, state);
      return { status: 204 };
    },
  },
];
