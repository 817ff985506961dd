/** Every certificate that a machine can obtain. A request names one of these and gives a public key, and no more. */

import { addressIn } from "../../basics/cidr.ts";
import { parseEndpoint } from "../../basics/endpoints.ts";
import { apiServerUser, frontProxyUser } from "../../charms/kubernetes/control-plane/services/api-server.ts";
import { nodeGroup, nodeUser } from "../../interfaces/kube-control/terms.ts";
import type { CertificateProfile } from "../../model/state/entities.ts";
import type { Spec } from "../../spec/spec.ts";

type Profiles = Readonly<Record<string, CertificateProfile>>;

export const authorities = { kubernetes: "kubernetes", etcd: "etcd", frontProxy: "front-proxy" } as const;

function client(
  commonName: string,
  organization?: string,
  authority: string = authorities.kubernetes,
): CertificateProfile {
  return { authority, commonName, organization, usages: ["client"] };
}

function server(commonName: string, names: readonly string[]): CertificateProfile {
  return { authority: authorities.kubernetes, commonName, usages: ["server"], names };
}

/** Server use only: a worker's identity as a client is its token, which can be revoked. */
export const workerProfiles: Profiles = { kubelet: server("{node}", ["{node}", "{address}"]) };

export const etcdProfiles: Profiles = {
  member: {
    authority: authorities.etcd,
    commonName: "{node}",
    usages: ["server", "client"],
    names: ["{node}", "{address}", "127.0.0.1"],
  },
};

export function controlPlaneProfiles({ network }: Spec): Profiles {
  const { serviceCidr, dnsDomain, apiAddress, apiEndpoint } = network;
  const service = [
    "kubernetes",
    "kubernetes.default",
    "kubernetes.default.svc",
    `kubernetes.default.svc.${dnsDomain}`,
    addressIn(serviceCidr, 1),
  ];
  const outside = apiEndpoint ? [parseEndpoint(apiEndpoint)?.host ?? apiEndpoint] : [];
  return {
    ...workerProfiles,
    apiserver: server(apiServerUser, [
      ...service,
      "localhost",
      "127.0.0.1",
      "{node}",
      "{address}",
      "{outside}",
      ...outside,
      ...(apiAddress ? [apiAddress === "auto" ? "{floating}" : apiAddress] : []),
    ]),
    loopback: server("localhost", ["localhost", "127.0.0.1"]),
    "apiserver-client": client(apiServerUser),
    "etcd-client": client(apiServerUser, undefined, authorities.etcd),
    "front-proxy-client": client(frontProxyUser, undefined, authorities.frontProxy),
    "kube-controller-manager": client("system:kube-controller-manager"),
    "kube-scheduler": client("system:kube-scheduler"),
    "kube-proxy": client("system:kube-proxy"),
    "kubelet-client": client(nodeUser("{node}"), nodeGroup),
    admin: client("keelson:control-plane:{node}", "system:masters"),
  };
}
