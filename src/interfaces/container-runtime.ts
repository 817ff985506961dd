/** `container-runtime`: a subordinate runtime tells its node how to use it, once it is ready for pods. */
import type { EndpointDefinition } from "../sdk/index.ts";
import { membersOf, publishAll } from "./encoding.ts";

export interface Runtime {
  readonly socket: string;
  /** The kubelet takes the runtime's word, so the two cannot disagree. */
  readonly cgroupDriver: string;
  /** The directory from which the runtime takes its network. */
  readonly cniDirectory: string;
  /** Which agent is in its operator image, if it has one. */
  readonly operatorAgent?: string;
  /** It has moved to these versions. A node that has yet to leave its host's packages gives none. */
  readonly versions?: string;
}

const provider: EndpointDefinition<{ readonly name: string; readonly runtime: Runtime | undefined }> = {
  interface: "container-runtime",
  role: "provider",
  shares: ["containerd-settings", "file-settings"],
  bind(endpoint) {
    const { socket, "cgroup-driver": cgroupDriver, "cni-directory": cniDirectory } = membersOf(endpoint)[0]?.data ?? {};
    return {
      name: endpoint.name,
      runtime: socket && cgroupDriver && cniDirectory ? { socket, cgroupDriver, cniDirectory } : undefined,
    };
  },
};

interface RuntimeRequirer {
  /** These are the options in which the node's group has its `containerd` and its `files`. */
  readonly settings: string;
  readonly files: string;
  announce(runtime: Runtime): void;
}

const requirer: EndpointDefinition<RuntimeRequirer> = {
  interface: "container-runtime",
  role: "requirer",
  scope: "container",
  bind: (endpoint) => ({
    settings: String(endpoint.relations[0]?.config["containerd-settings"] ?? ""),
    files: String(endpoint.relations[0]?.config["file-settings"] ?? ""),
    announce: ({ socket, cgroupDriver, cniDirectory, operatorAgent, versions }) =>
      publishAll(endpoint, {
        socket,
        "cgroup-driver": cgroupDriver,
        "cni-directory": cniDirectory,
        "operator-agent": operatorAgent,
        versions,
      }),
  }),
};

export const containerRuntime = { provider, requirer };
