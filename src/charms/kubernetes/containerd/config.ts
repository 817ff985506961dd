/** containerd's configuration file, in each of its formats. */
import { type FileSpec, runtimeData } from "../../../sdk/index.ts";
import { type Tables, tomlKey, tomlString, withTables } from "./tables.ts";

export const configPath = "/etc/keelson/containerd/config.toml";

export interface Settings {
  readonly format: 2 | 3 | 4;
  readonly pauseImage: string;
  readonly cgroupDriver: string;
  readonly inContainer: boolean;
  /** These are the directories of the CNI plug-ins and of their configuration. */
  readonly network: { readonly programs: string; readonly configs: string };
  /** Without these paths, containerd runs the shim and the runc that the host has. */
  readonly programs?: { readonly shim: string; readonly runc: string };
}

export const registriesDirectory = "/etc/containerd/certs.d";
/** This plug-in would put the host's /opt/containerd ahead of all other programs and libraries. */
const withoutOpt = 'disabled_plugins = ["io.containerd.internal.v1.opt"]\n';

export const configHeading = (format: Settings["format"]): string =>
  `version = ${format}\nroot = "${runtimeData}/containerd"\n`;

function containerLimits({ inContainer }: Settings): string {
  return `  # Inside a container it may neither lower an OOM score nor load a profile.
  restrict_oom_score_adj = ${inContainer}
  disable_apparmor = ${inContainer}`;
}

function runcTables(plugin: string, { programs, inContainer, cgroupDriver }: Settings): string {
  const shim = programs ? `  runtime_path = "${programs.shim}"\n` : "";
  const runc = programs ? `  BinaryName = "${programs.runc}"\n` : "";
  return `[${plugin}.containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
${shim}  privileged_without_host_devices = ${inContainer}

[${plugin}.containerd.runtimes.runc.options]
${runc}  SystemdCgroup = ${cgroupDriver === "systemd"}`;
}

/** In containerd 1, one plug-in serves the kubelet. */
function singlePlugin(settings: Settings): string {
  const cri = 'plugins."io.containerd.grpc.v1.cri"';
  return `[${cri}]
  sandbox_image = "${settings.pauseImage}"
${containerLimits(settings)}

[${cri}.cni]
  bin_dir = "${settings.network.programs}"
  conf_dir = "${settings.network.configs}"

[${cri}.registry]
  config_path = "${registriesDirectory}"

[${cri}.containerd]
  snapshotter = "overlayfs"
  default_runtime_name = "runc"

${runcTables(cri, settings)}
`;
}

/** In containerd 2, one plug-in has the images and another has the pods. */
function splitPlugins(settings: Settings): string {
  const images = 'plugins."io.containerd.cri.v1.images"';
  const runtime = 'plugins."io.containerd.cri.v1.runtime"';
  return `[${images}]
  snapshotter = "overlayfs"

[${images}.pinned_images]
  sandbox = "${settings.pauseImage}"

[${images}.registry]
  config_path = "${registriesDirectory}"

[${runtime}]
${containerLimits(settings)}

[${runtime}.cni]
  bin_dirs = ["${settings.network.programs}"]
  conf_dir = "${settings.network.configs}"

[${runtime}.containerd]
  default_runtime_name = "runc"

${runcTables(runtime, settings)}
`;
}

export function configText(settings: Settings): string {
  const plugins = settings.format === 2 ? singlePlugin(settings) : splitPlugins(settings);
  return `${configHeading(settings.format)}${settings.programs ? withoutOpt : ""}\n${plugins}`;
}

/** containerd would run on without its plug-in for the kubelet if that refused a setting, and so would never go back. */
const requiringCri: Tables = { "": { required_plugins: '["io.containerd.grpc.v1.cri"]' } };

/** This gives each login by the host that containerd asks, so that a mirror is never sent its registry's. */
export type Logins = Readonly<Record<string, { readonly username: string; readonly password: string }>>;

export function loginTables(format: Settings["format"], logins: Logins): Tables {
  const plugin = format === 2 ? "io.containerd.grpc.v1.cri" : "io.containerd.cri.v1.images";
  return Object.fromEntries(
    Object.entries(logins).map(([host, { username, password }]) => [
      `plugins."${plugin}".registry.configs.${tomlKey(host)}.auth`,
      { username: tomlString(username), password: tomlString(password) },
    ]),
  );
}

/** With the user's settings, which may be secret, only root can read it. */
export function configFile(settings: Settings, given: Tables): FileSpec {
  const own = configText(settings);
  if (Object.keys(given).length === 0) return { path: configPath, content: own };
  return { path: configPath, content: withTables(withTables(own, requiringCri), given), mode: 0o600 };
}

/** containerd 2 moved these tables, and each version passes over those of the other. */
export function ignoredTables(format: Settings["format"], given: Tables): string[] {
  const foreign =
    format === 2
      ? /^plugins\."io\.containerd\.cri\.v1\./
      : /^plugins\."io\.containerd\.grpc\.v1\.cri"\.(containerd|cni|registry|image_decryption)\b/;
  return Object.keys(given).filter((name) => foreign.test(name));
}
