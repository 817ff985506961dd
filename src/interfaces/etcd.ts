/** `etcd`: an API server uses the member on its own machine. */
import type { EndpointDefinition } from "../sdk/index.ts";
import { membersOf, publishAll } from "./encoding.ts";

export interface EtcdProvider {
  readonly name: string;
  /** The client on this machine has not left yet. */
  readonly inUse: boolean;
  /** The label of the snapshot that the client wants taken. */
  readonly snapshotWanted: string | undefined;
  readonly lastSnapshot: string | undefined;
  /** Tells the client where etcd listens. With no URL, an earlier announcement is taken back. */
  announce(url: string | undefined): void;
  /** Tells the client which version the member is running. */
  reportVersion(version: string): void;
  snapshotTaken(label: string): void;
}

export interface EtcdRequirer {
  readonly name: string;
  readonly url: string | undefined;
  /** The member's version. It is unknown while the member runs as Keelson's first release started it. */
  readonly version: string | undefined;
  /** Asks for a snapshot, and says whether it has been taken. */
  snapshot(label: string): boolean;
}

const provider: EndpointDefinition<EtcdProvider> = {
  interface: "etcd",
  role: "provider",
  bind: (endpoint) => ({
    name: endpoint.name,
    inUse: endpoint.relations.some(({ goal }) => Object.values(goal).some((life) => life !== "dead")),
    snapshotWanted: membersOf(endpoint)[0]?.data.snapshot,
    lastSnapshot: endpoint.relations[0]?.ownData.snapshot,
    announce: (url) => publishAll(endpoint, { connection_string: url }),
    reportVersion: (version) => publishAll(endpoint, { version }),
    snapshotTaken: (label) => publishAll(endpoint, { snapshot: label }),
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
    snapshot(label) {
      publishAll(endpoint, { snapshot: label });
      return membersOf(endpoint)[0]?.data.snapshot === label;
    },
  }),
};

export const etcdInterface = { provider, requirer };
