/** Which containerd a node runs: the controller's, or the host's own package on a node that began with that. */
import {
  configFormat,
  ownCniPlugins,
  type RuntimeVersions,
  wouldDowngrade,
} from "../../../releases/containerd-facts.ts";
import { allDone, blocked, type Context, type FileSpec, type Host, NotReady, shellWord } from "../../../sdk/index.ts";
import { cniDirectory, hostCniDirectory } from "../networks/cni.ts";
import { configPath, type Settings } from "./config.ts";

const programDirectory = "/opt/keelson/bin";
/** Keelson's own programs come first, so its `ctr` is found wherever it has one. */
export const searchPath = `${programDirectory}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin`;
const hostContainerd = "/usr/bin/containerd";

export interface Installation extends Pick<Settings, "format" | "programs"> {
  readonly containerd: string;
  readonly cniDirectory: string;
  readonly wrappers: readonly FileSpec[];
  /** These are further lines of its unit. */
  readonly settings: Readonly<Record<string, string>>;
}

/** Both the unit and the configuration show it, so that the loss of one never changes which containerd runs. */
export function runsHostPackages(host: Host): boolean {
  const texts = ["/etc/systemd/system/containerd.service", configPath].map((path) => host.read(path) ?? "");
  return texts.some((text) => text.includes("/keelson/")) && !texts.some((text) => text.includes(programDirectory));
}

/** Returns nothing if the package has been removed. */
async function hostVersion(host: Host): Promise<string | undefined> {
  const { stdout } = await host.run(["env", hostContainerd, "--version"], { mayFail: true });
  return /\sv?(\d+\.\d+\.\d+)/.exec(stdout)?.[1];
}

export function hostInstallation(host: Host): Installation {
  return { containerd: hostContainerd, format: 2, cniDirectory: hostCniDirectory(host), wrappers: [], settings: {} };
}

/**
 * A pod keeps the paths of its shim and its runc for as long as it lives. So those are scripts at paths that never
 * change, and the programs of an earlier version can go while its pods run on.
 */
async function suppliedInstallation(host: Host, versions: RuntimeVersions): Promise<Installation> {
  const wrap = async (path: string, artifact: string): Promise<FileSpec> => ({
    path,
    content: `#!/bin/sh\nexec ${shellWord(await host.artifact(artifact))} "$@"\n`,
    mode: 0o755,
  });
  const shim = `${programDirectory}/containerd-shim-runc-v2`;
  const runc = `${programDirectory}/runc`;
  const [containerd, wrappers] = await allDone([
    host.artifact(`containerd@${versions.containerd}`),
    allDone([
      wrap(shim, `containerd-shim-runc-v2@${versions.containerd}`),
      wrap(runc, `runc@${versions.runc}`),
      wrap(`${programDirectory}/ctr`, `ctr@${versions.containerd}`),
      ...ownCniPlugins.map((name) => wrap(`${cniDirectory}/${name}`, `cni-${name}@${versions.cni}`)),
    ]),
  ]);
  return {
    containerd,
    format: configFormat(versions.containerd),
    programs: { shim, runc },
    cniDirectory,
    wrappers,
    // It is ready only once it has recovered every container, which takes long on a slow or full node.
    settings: { Environment: `PATH=${searchPath}`, OOMScoreAdjust: "-999", TimeoutStartSec: "15min" },
  };
}

type NodeContext = Pick<Context, "host" | "log" | "memory">;

/** A runc from packages needs newer libraries than some hosts have. containerd would start, and then no pod would. */
async function runcComplaint({ host, memory }: NodeContext, version: string): Promise<string | undefined> {
  const runc = await host.artifact(`runc@${version}`);
  if (memory.get("working runc") === runc) return;
  const { code, stderr } = await host.run([runc, "--version"], { mayFail: true });
  if (code !== 0) return stderr.trim().split("\n")[0]?.replaceAll(`${runc}: `, "") || `it exited with ${code}`;
  memory.set("working runc", runc);
}

/** Returns why a node must not leave its host's packages for these versions, if it must not. */
async function reasonToStay(context: NodeContext, versions: RuntimeVersions): Promise<string | undefined> {
  const running = await hostVersion(context.host);
  if (!running) return;
  if (wouldDowngrade(running, versions.containerd)) return `${running}, which cannot go back to ${versions.containerd}`;
  const complaint = await runcComplaint(context, versions.runc);
  return complaint && `${running}, since the controller's runc does not run there: ${complaint}`;
}

/** Returns the controller's programs, unless the node runs its host's and could not move to those. */
export async function chooseInstallation(context: NodeContext, versions: RuntimeVersions): Promise<Installation> {
  const { host, log } = context;
  const reason = runsHostPackages(host) && (await reasonToStay(context, versions));
  if (reason) {
    log.warn(`${host.nodeName} keeps its host's containerd ${reason}`);
    return hostInstallation(host);
  }
  const installation = await suppliedInstallation(host, versions);
  const complaint = await runcComplaint(context, versions.runc);
  if (!complaint) return installation;
  const hint = "A runc from packages needs the libraries of Debian 13. Upstream's runs on any host.";
  throw new NotReady(blocked(`runc ${versions.runc} does not run on this host`, { detail: [complaint], hint }));
}
