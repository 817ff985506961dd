/** `etcd`: an API server uses the member on its own machine. */
import type { EndpointDefinition } from "../sdk/index.ts";
import { encodeBoolean, isTrue, membersOf, publishAll } from "./encoding.ts";

export interface EtcdProvider {
  readonly name: string;
  /** The client on this machine has not left yet. */
  readonly inUse: boolean;
  /** Tells the client where etcd listens. With no URL, an earlier announcement is taken back. */
  announce(url: string | undefined): void;
  /** Tells the client which version the member is running. */
  reportVersion(version: string): void;
  /** Tells the client that this member founded the cluster with no data, and not from a backup. */
  reportBeganEmpty(): void;
}

export interface EtcdRequirer {
  readonly name: string;
  readonly url: string | undefined;
  /** The member's version. It is unknown while the member runs as Keelson's first release started it. */
  readonly version: string | undefined;
  readonly beganEmpty: boolean;
}

const provider: EndpointDefinition<EtcdProvider> = {
  interface: "etcd",
  role: "provider",
  bind: (endpoint) => ({
    name: endpoint.name,
    inUse: endpoint.relations.some(({ goal }) => Object.values(goal).some((life) => life !== "dead")),
    announce: (url) => publishAll(endpoint, { connection_string: url }),
    reportVersion: (version) => publishAll(endpoint, { version }),
    reportBeganEmpty: () => publishAll(endpoint, { "began-empty": encodeBoolean(true) }),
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
    beganEmpty: isTrue(membersOf(endpoint)[0]?.data["began-empty"]),
  }),
};

export const etcdInterface = { provider, requirer };
