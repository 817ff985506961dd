import type { Blob } from "../model/state/entities.ts";
import { runtimeData } from "../sdk/host.ts";

/** Where Keelson keeps its own things on a machine. */
export const machinePaths = {
  agentConfig: "/etc/keelson/agent.json",
  /** The controller's URL at this end of the latest SSH tunnel. It takes the place of the one in the config. */
  tunnel: "/run/keelson/controller-url",
  /** Links to the runtime and the bundle that the agent's service starts. */
  agentRuntime: "/opt/keelson/agent/node",
  agentBundle: "/opt/keelson/agent/agent.cjs",
  /** This directory is on the `PATH` of `keelson exec`. */
  programs: "/opt/keelson/bin",
  cniPrograms: "/opt/keelson/cni",
  /** The controller's cache, where a provider can show it to the machine. */
  sharedBlobs: "/var/lib/keelson/shared",
  runtimeData,
  artifacts: "/var/lib/keelson/artifacts",
  units: "/etc/systemd/system",
  services: "/var/lib/keelson/services",
  /** A directory for each unit of a user's charm, and the commands that Juju's hooks call. */
  userCharms: "/var/lib/keelson/units",
  hookTools: "/var/lib/keelson/hook-tools",
  /** A directory for each store of a user's charm, and the script that mounts one. */
  stores: "/var/lib/keelson/stores",
  storeMounter: "/var/lib/keelson/mount-store",
  /** Where one of Juju's charm libraries looks for its agent. */
  jujuHome: "/var/lib/juju",
  installing: "/var/lib/keelson/installing",
  watermark: "/var/lib/keelson/watermark",
  certificates: "/etc/keelson/pki",
} as const;

/** Charms write these paths into their cron jobs. `juju-run` is the name from before Juju 3. */
export const execLinks = ["/usr/bin/juju-exec", "/usr/bin/juju-run"] as const;

/** The `PATH` of `keelson exec`. */
export const searchPath = `${machinePaths.programs}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin`;

export const agentService = "keelson-agent";
/** The artifacts that make up an agent. */
export const agentArtifacts = { runtime: "node", bundle: "keelson-agent" } as const;

export const artifactDirectory = ({ sha256 }: Blob): string => `${machinePaths.artifacts}/${sha256.slice(0, 16)}`;

/** The file keeps the program's name, since that is what `ps` shows. */
export function artifactPath(id: string, blob: Blob): string {
  return `${artifactDirectory(blob)}/${id.split("@")[0]}`;
}

/** The paths that only an operator's pod has. Its Secret is mounted where a machine has the agent's config. */
export const operatorPod = {
  addresses: "/etc/keelson/addresses",
  certificate: "/etc/keelson/tls.crt",
  key: "/etc/keelson/tls.key",
  healthPort: 30_666,
} as const;
