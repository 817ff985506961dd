import { issueCredential } from "../../controller/identity/credentials.ts";
import { clientTrustOf } from "../../controller/identity/signing.ts";
import { publicKeyOf } from "../../pki/certificates.ts";
import { certificateBody } from "./bodies.ts";
import { invalid, linksTo, type MagnumCall, type MagnumRoute, parseBody, superusers } from "./call.ts";
import { findCluster } from "./clusters.ts";

function view(call: MagnumCall, uuid: string, pem: string): object {
  return { cluster_uuid: uuid, bay_uuid: uuid, pem, links: linksTo(call, `certificates/${uuid}`) };
}

export const certificateRoutes: readonly MagnumRoute[] = [
  {
    method: "GET",
    path: "/v1/certificates/*",
    access: superusers,
    async handle(call, key) {
      const state = findCluster(call, key);
      const type = call.query.get("ca_cert_type");
      if (type && type !== "kubernetes")
        throw invalid(`Keelson gives out only the API's authority, not ca_cert_type ${type}.`);
      return { status: 200, body: view(call, state.cluster.uuid, clientTrustOf(state)) };
    },
  },
  {
    method: "POST",
    path: "/v1/certificates",
    access: superusers,
    /** The subject is the caller's own, whatever the request asks for. */
    async handle(call) {
      const { cluster_uuid, csr } = parseBody(certificateBody, call.body);
      const state = findCluster(call, cluster_uuid);
      const request = { publicKey: await publicKeyOf(csr) };
      const { proof: pem } = await issueCredential(call.controller, state, call.user, request);
      return { status: 201, body: { ...view(call, state.cluster.uuid, pem), csr } };
    },
  },
  {
    method: "PATCH",
    path: "/v1/certificates/*",
    access: superusers,
    since: 5,
    /** Replacing the authorities restarts workloads, and Magnum's API has no way to have that confirmed. */
    async handle(call, key) {
      const { name } = findCluster(call, key).cluster;
      throw invalid(
        `Keelson cannot honour ca rotate: it has a plan that must be confirmed. Run \`keelson rotate ${name} --authorities\`.`,
      );
    },
  },
];
