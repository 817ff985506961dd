/** `etcd`: an API server uses the member on its own machine. */
import type { EndpointDefinition } from "../sdk/index.ts";
import { membersOf, publishAll } from "./encoding.ts";

export interface EtcdProvider {
  readonly name: string;
  /** The client on this machine has not left yet. */
  readonly inUse: boolean;
  /** Tells the client where etcd listens. With no URL, an earlier announcement is taken back. */
  announce(url: string | undefined): void;
  /** Tells the client which version the member is running. */
  reportVersion(version: string): void;
}

export interface EtcdRequirer {
  readonly name: string;
  readonly url: string | undefined;
  /** The member's version. It is unknown while the member runs as Keelson's first release started it. */
  readonly version: string | undefined;
}

const provider: EndpointDefinition<EtcdProvider> = {
  interface: "etcd",
  role: "provider",
  bind: (endpoint) => ({
    name: endpoint.name,
    inUse: endpoint.relations.some(({ goal }) => Object.values(goal).some((life) => life !== "dead")),
    announce: (url) => publishAll(endpoint, { connection_string: url }),
    reportVersion: (version) => publishAll(endpoint, { version }),
  }),
};

const requirer: EndpointDefinition<EtcdRequirer> = {
  interface: "etcd",
  role: "requirer",
  scope: "container",
  bind: (endpoint) => ({
    name: endpoint.name,
    url: membersOf(endpoint)[0]?.data.connection_string,
    version: membersOf(endpoint)[0]?.data.version,
  }),
};

export const etcdInterface = { provider, requirer };
