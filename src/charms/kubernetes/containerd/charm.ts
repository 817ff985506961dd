import { containerRuntime } from "../../../interfaces/container-runtime.ts";
import { pluginDirectory } from "../../../interfaces/kubernetes-cni.ts";
import { active, allDone, defineCharm, type Host, option, runtimeData } from "../../../sdk/index.ts";
import { keepAgentPrograms } from "../../machine/agent-programs.ts";
import { isContainer } from "../../machine/machine-facts.ts";
import { importUserImages, stateDirectory } from "../../machine/user-images.ts";
import { mountVolume } from "../../machine/volume.ts";
import {
  corednsImage,
  corednsScript,
  importCommand,
  importStaged,
  listImages,
  pauseImage,
  pauseScript,
} from "./images.ts";
import { stageOperatorImages } from "./operator-images.ts";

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

/** Returns the path of the agent that they hold, which has its digest in it. */
async function keepOperatorImages(
  host: Host,
  present: ReadonlySet<string>,
  operator: string,
  base: string,
): Promise<string> {
  const [node, agent] = await allDone([host.artifact("node"), host.artifact("keelson-agent")]);
  const work = `${stateDirectory}/build-operator`;
  const marker = { path: `${stateDirectory}/operator`, content: node + agent };
  if (present.has(operator) && present.has(base) && host.read(marker.path) === marker.content) return agent;
  await host.remove(work);
  await importStaged(host, work, await stageOperatorImages(host, work, { operator, base, node, agent }), [
    operator,
    base,
  ]);
  await host.file(marker);
  return agent;
}

export const containerd = defineCharm({
  name: "containerd",
  options: {
    "coredns-version": option.string("The version of the CoreDNS image that every node is given."),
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
    const coredns = config["coredns-version"];
    const corednsProgram = await host.artifact(`coredns@${coredns}`);
    await allDone([
      present.has(pauseImage) || host.run(["sh", "-ec", pauseScript(host.locate("catatonit"))]),
      present.has(corednsImage(coredns)) || host.run(["sh", "-ec", corednsScript(coredns, corednsProgram)]),
    ]);
    const { "operator-image": operator, "base-image": base } = config;
    const operatorAgent = operator && (await keepOperatorImages(host, present, operator, base));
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
