import { Docker, DockerError, daemonAt } from "../../../clients/docker/client.ts";
import { dockerInterface } from "../../../interfaces/docker.ts";
import {
  active,
  attempt,
  type Context,
  compareVersions,
  defineCharm,
  fullImageName,
  type Host,
  type NotReady,
  runtimeData,
  type ServiceSpec,
  terminated,
} from "../../../sdk/index.ts";
import { keepAgentPrograms } from "../../machine/agent-programs.ts";
import { isContainer, underlayOf } from "../../machine/machine-facts.ts";
import { extraArgs } from "../../machine/options.ts";
import { keepPlacedFiles } from "../../machine/placed-files.ts";
import { decodeFiles, settingsOption } from "../../machine/settings.ts";
import { importUserImages } from "../../machine/user-images.ts";
import { mountVolume } from "../../machine/volume.ts";
import { holdingsOf } from "./holdings.ts";
import { awaitDrain, keepHostNetwork, pidPath } from "./host-network.ts";
import { configFile, configPath, keepMirrors } from "./mirrors.ts";
import { keepDropIn, prepareStartHook } from "./start-hook.ts";

export const dockerData = `${runtimeData}/docker`;
export const dockerSocket = "/var/run/docker.sock";
export const dockerCommand = ["docker", `--host=unix://${dockerSocket}`] as const;
const usualMtu = 1500;
const mtuOption = "com.docker.network.driver.mtu";

/** Swarm makes this bridge, for the way out of its overlays, with the usual MTU unless it is there already. */
async function makeGateway(api: Docker, mtu: number): Promise<void> {
  const Name = "docker_gwbridge";
  const Options = {
    "com.docker.network.bridge.name": Name,
    "com.docker.network.bridge.enable_icc": "false",
    "com.docker.network.bridge.enable_ip_masquerade": "true",
    [mtuOption]: `${mtu}`,
  };
  await api.call("GET", `/networks/${Name}`).catch((error: unknown) => {
    if (!(error instanceof DockerError && error.status === 404)) throw error;
    return api.call("POST", "/networks/create", { Name, CheckDuplicate: true, Options });
  });
}

/** Each container that starts brings a pass, so the program is asked only once for each run of the daemon. */
async function versionOf(
  { afresh, host, memory }: Pick<Context, "afresh" | "host" | "memory">,
  dockerd: string,
): Promise<string> {
  const pid = host.read(pidPath);
  if (afresh || !memory.has("version") || memory.get("pid") !== pid) {
    const { stdout } = await host.run([dockerd, "--version"]);
    memory.set("version", /\d+\.\d+\.\d+/.exec(stdout)?.[0] ?? "0");
    memory.set("pid", pid);
  }
  return String(memory.get("version"));
}

const ownDaemon = (host: Host): Docker => new Docker(host, daemonAt(dockerSocket));

async function reportVolumes({ host, holds }: Pick<Context, "host" | "holds">): Promise<void> {
  holds((await holdingsOf(ownDaemon(host), host.nodeName)).filter(({ kind }) => kind === "volume"));
}

/** A daemon that went back to its old settings works, so its node takes tasks again while the unit stays `blocked`. */
async function isBackOnOldSettings({ status }: NotReady, api: Docker): Promise<boolean> {
  if (status.kind !== "blocked") return false;
  return api.call("GET", "/_ping").then(
    () => true,
    () => false,
  );
}

export const docker = defineCharm({
  name: "docker",
  options: {
    "registry-file-settings": settingsOption("registries"),
    "registry-mirror-settings": settingsOption("registries"),
  },
  endpoints: { node: dockerInterface.requirer },

  async reconcile(context) {
    const { config, endpoints, host, log } = context;
    // The files come first, since dockerd's flags may name them.
    const files = [endpoints.node.files, config["registry-file-settings"]].flatMap(decodeFiles);
    const unwritten = await keepPlacedFiles(context, files);
    await host.package("docker.io", "iptables", "iproute2", "procps");
    // From Debian 13 on, the client is a package of its own.
    await host.package("docker-cli");
    const dockerd = host.locate("docker.io");
    const [{ mtu }, version] = await Promise.all([underlayOf(host), versionOf(context, dockerd)]);
    const isNarrow = mtu < usualMtu;
    const hasDefaults = compareVersions(version, "24") >= 0;
    if (isNarrow && !hasDefaults)
      log.warn(`the hosts' MTU is ${mtu}: create overlay networks with \`--opt ${mtuOption}=${mtu}\``);
    const settings = {
      "data-root": dockerData,
      hosts: [`unix://${dockerSocket}`],
      ...(isNarrow && { mtu }),
      ...(isNarrow && hasDefaults && { "default-network-opts": { overlay: { [mtuOption]: `${mtu}` } } }),
    };
    const api = ownDaemon(host);
    const mirrors = await keepMirrors(context, api, JSON.parse(config["registry-mirror-settings"] || "[]"));
    const service: ServiceSpec = {
      name: "docker",
      description: "Docker, the container runtime",
      type: "notify",
      command: [dockerd, `--config-file=${configPath}`, ...extraArgs(endpoints.node.extraArgs)],
      files: [configFile(settings)],
      amended: Object.keys(mirrors.settings).length > 0 ? [configFile({ ...settings, ...mirrors.settings })] : [],
      proxied: true,
      requires: await mountVolume(context),
      prepare: isContainer(host) ? [] : [["/sbin/modprobe", "br_netfilter"]],
      settings: {
        Delegate: "yes",
        KillMode: "process",
        TasksMax: "infinity",
        LimitNOFILE: "1048576",
        TimeoutStopSec: "60",
      },
      health: { ...daemonAt(dockerSocket), url: "http://docker/_ping" },
      // A restart stops the daemon's containers, so the node is drained first.
      beforeRestart: async () => awaitDrain(context),
    };
    if (host.read(configPath) === undefined) await prepareStartHook(host);
    else await keepDropIn(host);
    const setback = await attempt(() => host.service(service));
    if (setback && !(await isBackOnOldSettings(setback, api))) throw setback;

    await api.watch({ type: ["volume", "network"], event: ["create", "destroy", "connect", "disconnect"] });
    await reportVolumes(context);
    if (isNarrow) await makeGateway(api, mtu);
    // Images are loaded before the announcement, so that no task reaches a new node ahead of its image.
    await importUserImages(context, {
      importCommand: (archive) => [...dockerCommand, "load", `--input=${archive}`],
      // By force, an image that a container uses loses only its name.
      remove: async (names) => void (await host.run([...dockerCommand, "image", "rm", "--force", ...names])),
      async list() {
        const images = await api.call<{ RepoTags: string[] | null }[]>("GET", "/images/json");
        return new Set(images.flatMap(({ RepoTags }) => RepoTags ?? []).map(fullImageName));
      },
    });
    endpoints.node.announce(dockerSocket, version);
    // The announcement is sent now, so that the checks below do not hold up the node's joining.
    await context.flush();
    await keepHostNetwork(context, api);
    endpoints.node.drain(undefined);
    await keepAgentPrograms(host);
    return setback?.status ?? unwritten ?? mirrors.wait ?? active(`Docker ${version}`);
  },

  async remove(context) {
    // A task may have moved here and made a volume since the last pass.
    await reportVolumes(context).catch((error: unknown) => {
      if (!(error instanceof DockerError)) throw error;
    });
    return terminated();
  },

  async survey({ host }) {
    return { holdings: await holdingsOf(ownDaemon(host), host.nodeName) };
  },
});
