/** `kube-control` in today's upstream form, for charms that are not nodes and want only to reach the API. */
import type { Endpoint, EndpointDefinition, Relation } from "../sdk/index.ts";
import { encodeBoolean, publishAll } from "./encoding.ts";
import type { Dns } from "./kube-control/terms.ts";

export interface Client {
  readonly unit: string;
  readonly relation: Relation;
  /** The name under which it will look for its entry. That says nothing of who it will be. */
  readonly requestedUser: string;
}

export class KubeClients {
  readonly clients: readonly Client[];

  constructor(private readonly endpoint: Endpoint) {
    this.clients = endpoint.relations.flatMap((relation) =>
      relation.members
        .filter(({ life, data }) => life !== "dead" && data.kubelet_user)
        .map(({ name, data }) => ({ unit: name, relation, requestedUser: data.kubelet_user ?? "" })),
    );
  }

  describe(cluster: string, url: string, dns: Dns): void {
    publishAll(this.endpoint, {
      "api-endpoints": JSON.stringify([url]),
      "cluster-tag": cluster,
      "default-cni": '""',
      "has-xcp": "false",
      "sdn-ip": dns.address,
      domain: dns.domain,
      port: `${dns.port}`,
      "enable-kube-dns": encodeBoolean(true),
      "registry-location": "registry.k8s.io",
      taints: "[]",
      labels: "[]",
    });
  }

  /** It is addressed, so `creds` holds the reader's entry alone. A client is no node, so its one token fills all three places. */
  answer({ unit, relation, requestedUser }: Client, grant?: { token: string; authority: string }): void {
    const token = grant?.token;
    const entry = { scope: unit, kubelet_token: token, proxy_token: token, client_token: token };
    relation.address(unit, {
      creds: grant && JSON.stringify({ [requestedUser]: entry }),
      "ca-certificate-secret-id": grant?.authority,
    });
  }
}

export const kubeClients: EndpointDefinition<KubeClients> = {
  interface: "kube-control",
  role: "provider",
  bind: (endpoint) => new KubeClients(endpoint),
};
