/** `docker`: a subordinate daemon tells its node where it listens, and has the node drained before it restarts. */
import type { EndpointDefinition } from "../sdk/index.ts";
import { membersOf, publishAll } from "./encoding.ts";

export interface DockerProvider {
  readonly name: string;
  readonly socket: string | undefined;
  /** Why the daemon wants the node empty, if it does. */
  readonly drainWanted: string | undefined;
  readonly isDrainConfirmed: boolean;
  confirmDrain(purpose: string | undefined): void;
}

export interface DockerRequirer {
  readonly name: string;
  /** The flags for dockerd that the node's application sets. */
  readonly extraArgs: string;
  /** The option in which the node's group has its `files`. */
  readonly files: string;
  /** Tells the node where the daemon listens. The controller shows the version. */
  announce(socket: string, version: string): void;
  /** Asks for a drain, and says whether it is done. With no purpose, the node may take tasks again. */
  drain(purpose: string | undefined): boolean;
}

const provider: EndpointDefinition<DockerProvider> = {
  interface: "docker",
  role: "provider",
  shares: ["docker-extra-args", "file-settings"],
  bind: (endpoint) => ({
    name: endpoint.name,
    socket: membersOf(endpoint)[0]?.data.socket,
    drainWanted: membersOf(endpoint)[0]?.data.drain,
    isDrainConfirmed: endpoint.relations.some(({ ownData }) => ownData.drained !== undefined),
    confirmDrain: (purpose) => publishAll(endpoint, { drained: purpose }),
  }),
};

const requirer: EndpointDefinition<DockerRequirer> = {
  interface: "docker",
  role: "requirer",
  scope: "container",
  bind: (endpoint) => ({
    name: endpoint.name,
    extraArgs: String(endpoint.relations[0]?.config["docker-extra-args"] ?? ""),
    files: String(endpoint.relations[0]?.config["file-settings"] ?? ""),
    announce: (socket, version) => publishAll(endpoint, { socket, version }),
    drain(purpose) {
      publishAll(endpoint, { drain: purpose });
      return membersOf(endpoint)[0]?.data.drained === purpose;
    },
  }),
};

export const dockerInterface = { provider, requirer };
