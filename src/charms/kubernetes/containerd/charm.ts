import { containerRuntime } from "../../../interfaces/container-runtime.ts";
import { pluginDirectory } from "../../../interfaces/kubernetes-cni.ts";
import {
  active,
  allDone,
  type Charm,
  type Config,
  defineCharm,
  type Host,
  type Image,
  option,
  runtimeData,
} from "../../../sdk/index.ts";
import { keepAgentPrograms } from "../../machine/agent-programs.ts";
import { isContainer } from "../../machine/machine-facts.ts";
import { importUserImages, stateDirectory } from "../../machine/user-images.ts";
import { mountVolume } from "../../machine/volume.ts";
import {
  type AgentPrograms,
  importCommand,
  importScript,
  listImages,
  type ProgramImage,
  pauseImage,
  pauseImageFrom,
  programImageFrom,
  programImageName,
  versionOption,
} from "./images.ts";
import { type OperatorImageNames, operatorImagesFrom } from "./operator-images.ts";

const configPath = "/etc/keelson/containerd/config.toml";
/** The conventional places, for a network that the user installs. */
const externalNetwork = { programs: "/opt/cni/bin", configs: pluginDirectory };

function configText(cgroupDriver: string, inContainer: boolean, network: typeof externalNetwork): string {
  return `version = 2
root = "${runtimeData}/containerd"

[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "${pauseImage}"
  # Inside a container it may neither lower an OOM score nor load a profile.
  restrict_oom_score_adj = ${inContainer}
  disable_apparmor = ${inContainer}

[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "${network.programs}"
  conf_dir = "${network.configs}"

[plugins."io.containerd.grpc.v1.cri".registry]
  config_path = "/etc/containerd/certs.d"

[plugins."io.containerd.grpc.v1.cri".containerd]
  snapshotter = "overlayfs"
  default_runtime_name = "runc"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  privileged_without_host_devices = ${inContainer}

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
  SystemdCgroup = ${cgroupDriver === "systemd"}
`;
}

async function agentProgramsOf(host: Host): Promise<AgentPrograms> {
  const [node, agent] = await allDone([host.artifact("node"), host.artifact("keelson-agent")]);
  return { node, agent };
}

async function importImages(host: Host, programs: AgentPrograms, images: readonly Image[]): Promise<void> {
  await host.run(["sh", "-ec", importScript(programs, images)]);
}

/** Returns the path of the agent that they hold, which has its digest in it. */
async function keepOperatorImages(
  host: Host,
  present: ReadonlySet<string>,
  names: OperatorImageNames,
): Promise<string> {
  const programs = await agentProgramsOf(host);
  const marker = { path: `${stateDirectory}/operator`, content: programs.node + programs.agent };
  const isCurrent = present.has(names.operator) && present.has(names.base) && host.read(marker.path) === marker.content;
  if (isCurrent) return programs.agent;
  await importImages(host, programs, await operatorImagesFrom(host, programs, names));
  await host.file(marker);
  return programs.agent;
}

/** Builds those of the pause image and the add-ons' images that the node lacks. */
async function keepProgramImages(
  host: Host,
  present: ReadonlySet<string>,
  images: readonly ProgramImage[],
  config: Config,
): Promise<void> {
  const missing = present.has(pauseImage) ? [] : [pauseImageFrom(host.locate("catatonit"))];
  for (const image of images) {
    const version = String(config[versionOption(image)] ?? "");
    // The option is empty in a cluster that does not have the add-on.
    if (!version) continue;
    const program = await host.artifact(`${image.name}@${version}`);
    if (!present.has(programImageName(image.name, version)))
      missing.push(programImageFrom({ ...image, version }, program));
  }
  if (missing.length > 0) await importImages(host, await agentProgramsOf(host), missing);
}

function versionOptions(images: readonly ProgramImage[]): Record<never, never> {
  return Object.fromEntries(
    images.map((image) => [
      versionOption(image),
      option.string(`The version of the ${image.title} image that every node is given.`),
    ]),
  );
}

/** `images` are those that any add-on may need. */
export const defineContainerd = (images: readonly ProgramImage[]): Charm =>
  defineCharm({
    name: "containerd",
    options: {
      ...versionOptions(images),
      "external-network": option.boolean("The user brings the pod network."),
      "operator-image": option.string("The operators' image, while every node must have it."),
      "base-image": option.string("The image that that is built on."),
    },
    endpoints: { node: containerRuntime.requirer },

    async reconcile(context) {
      const { config, endpoints, host } = context;
      await host.package("containerd", "runc", "containernetworking-plugins", "catatonit");
      const programs = host.locate("containernetworking-plugins").replace(/\/bridge$/, "");
      const ownNetwork = { programs, configs: "/etc/keelson/cni" };
      const network = config["external-network"] ? externalNetwork : ownNetwork;
      if (config["external-network"] && !host.list(network.programs).includes("loopback")) {
        await host.run(["mkdir", "--parents", network.programs]);
        await host.run(["cp", "--recursive", "--no-clobber", `${ownNetwork.programs}/.`, network.programs]);
      }
      const cgroupDriver = host.read("/sys/fs/cgroup/cgroup.controllers") === undefined ? "cgroupfs" : "systemd";
      await host.service({
        name: "containerd",
        description: "containerd, the container runtime",
        type: "notify",
        command: ["/usr/bin/containerd", `--config=${configPath}`],
        files: [{ path: configPath, content: configText(cgroupDriver, isContainer(host), network) }],
        proxied: true,
        requires: await mountVolume(context),
        // Pods carry on while it restarts.
        settings: { Delegate: "yes", KillMode: "process", TasksMax: "infinity", LimitNOFILE: "1048576" },
      });

      const present = await listImages(host);
      await keepProgramImages(host, present, images, config);
      const { "operator-image": operator, "base-image": base } = config;
      const operatorAgent = operator && (await keepOperatorImages(host, present, { operator, base }));
      // Before the announcement, so that no pod reaches a new node ahead of its image.
      await importUserImages(context, {
        list: () => listImages(host),
        importCommand: (archive) => [...importCommand, archive],
      });
      endpoints.node.announce({
        socket: "unix:///run/containerd/containerd.sock",
        cgroupDriver,
        cniDirectory: network.configs,
        operatorAgent,
      });
      await keepAgentPrograms(host);
      return active();
    },
  });
