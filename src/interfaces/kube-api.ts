/** `kube-api`: the control plane tells an add-on's unit on its machine where the API is, once that serves. */
import type { EndpointDefinition } from "../sdk/index.ts";
import { membersOf, publishAll } from "./encoding.ts";

const provider: EndpointDefinition<{ sendApiServer(url: string): void }> = {
  interface: "kube-api",
  role: "provider",
  scope: "container",
  bind: (endpoint) => ({ sendApiServer: (url) => publishAll(endpoint, { "api-server": url }) }),
};

const requirer: EndpointDefinition<{
  readonly name: string;
  readonly apiServer: string | undefined;
  /** The whole add-on is being removed. A unit that leaves while this is false only goes with its machine. */
  readonly isEnding: boolean;
}> = {
  interface: "kube-api",
  role: "requirer",
  bind: (endpoint) => ({
    name: endpoint.name,
    apiServer: membersOf(endpoint)[0]?.data["api-server"],
    isEnding: endpoint.relations.some(({ life }) => life !== "alive"),
  }),
};

export const kubeApi = { provider, requirer };
