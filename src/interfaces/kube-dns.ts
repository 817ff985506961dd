/**
 * `kube-dns`: the DNS charm says where its service is. The control plane on its machine says where the API is, and
 * where outside names are resolved.
 */
import type { EndpointDefinition } from "../sdk/index.ts";
import { membersOf, publishAll } from "./encoding.ts";
import type { Dns } from "./kube-control/terms.ts";
import { decodeUpstreams, type Upstreams } from "./kube-resolvers.ts";

const provider: EndpointDefinition<{
  readonly name: string;
  readonly apiServer: string | undefined;
  readonly upstreams: Upstreams | undefined;
  announce(dns: Dns): void;
}> = {
  interface: "kube-dns",
  role: "provider",
  bind: (endpoint) => ({
    name: endpoint.name,
    apiServer: membersOf(endpoint)[0]?.data["api-server"],
    upstreams: decodeUpstreams(membersOf(endpoint)[0]?.data.upstreams),
    announce: ({ address, domain, port }) => publishAll(endpoint, { "sdn-ip": address, domain, port: `${port}` }),
  }),
};

const requirer: EndpointDefinition<{
  readonly name: string;
  readonly dns: Dns | undefined;
  sendApiServer(url: string): void;
  sendUpstreams(upstreams: Upstreams): void;
}> = {
  interface: "kube-dns",
  role: "requirer",
  scope: "container",
  bind(endpoint) {
    const { "sdn-ip": address, domain, port } = membersOf(endpoint)[0]?.data ?? {};
    return {
      name: endpoint.name,
      dns: address && domain && port ? { address, domain, port: Number(port) } : undefined,
      sendApiServer: (url) => publishAll(endpoint, { "api-server": url }),
      sendUpstreams: (upstreams) => publishAll(endpoint, { upstreams: JSON.stringify(upstreams) }),
    };
  },
};

export const kubeDns = { provider, requirer };
