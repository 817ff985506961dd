/** The design's promises, checked at the moment that something could break one. */

import { compareVersions } from "../../src/basics/versions.ts";
import { limitOf } from "../../src/model/plan/permits.ts";

export class Promises {
  /** Machines that a plan listed for removal, and the user confirmed. */
  readonly condemned = new Set();
  /** Set while the test itself is breaking things, so that what follows from that is not blamed on Keelson. */
  excused = false;

  constructor(private readonly world) {}

  /** A plan has been shown to the user, who goes on to confirm all of it. */
  onListed(changes) {
    const { confirmed, pods } = this.world.kubernetes;
    for (const { kind, name } of changes.filter(({ action }) => action === "remove")) {
      if (kind === "machine") this.condemned.add(name);
      if (kind === "volume" || kind === "pod") confirmed.add(name);
      if (name === "*")
        for (const { metadata } of pods.values()) confirmed.add(`${metadata.namespace}/${metadata.name}`);
    }
  }

  onDestroy(machine) {
    const { world } = this;
    const repaired =
      !machine.powered && world.state.cluster.spec.nodeGroups[machine.name.replace(/-\d+$/, "")]?.autoRepair;
    if (!this.condemned.has(machine.name) && !repaired) world.violate(`${machine.name} was destroyed and never named`);
    if (machine.powered && !this.excused && world.etcd.memberOn(machine))
      world.violate(`${machine.name} was destroyed while it was an etcd member`);
    const { etcd } = world;
    const others = [...world.machines.values()].filter((other) => other !== machine && etcd.serves(other));
    if (etcd.serves(machine) && others.length <= etcd.voters.length / 2)
      world.violate(`destroying ${machine.name} lost the quorum`);
  }

  onReboot(machine) {
    const { world } = this;
    const { etcd, kubernetes } = world;
    const others = [...world.machines.values()].filter((other) => other !== machine);
    const serving = others.filter((other) => etcd.serves(other));
    if (etcd.serves(machine) && etcd.voters.length >= 3 && serving.length <= etcd.voters.length / 2)
      world.violate(`rebooting ${machine.name} lost the quorum`);
    const isBusy = [...kubernetes.pods.values()].some(({ node, tolerant }) => node === machine.name && !tolerant);
    if (isBusy && others.length > 0) world.violate(`${machine.name} was rebooted with no drain`);
  }

  onServiceChange(machine, service, running) {
    const { world } = this;
    if (!machine.powered || !world.state) return;
    const machines = [...world.machines.values()];
    if (service === "etcd" && !running && world.etcd.voters.length >= 3 && !world.etcd.hasQuorum() && !this.excused) {
      world.violate(`stopping etcd on ${machine.name} lost the quorum`);
    }
    if (running && ["kubelet", "kube-controller-manager", "kube-scheduler"].includes(service)) {
      const ahead = machines.find(
        (other) =>
          other.runs("kube-apiserver") &&
          compareVersions(machine.versionOf(service), other.versionOf("kube-apiserver")) > 0,
      );
      if (ahead) world.violate(`${service} on ${machine.name} is newer than the API server on ${ahead.name}`);
    }
    if (running && service === "kubelet") this.onKubeletStart(machine, machines);
    if (running && service === "kube-apiserver") {
      const version = machine.versionOf(service);
      const hasSnapshot = machine.system.list("/var/lib/etcd/snapshots").some((name) => name.includes(version));
      if ((machine.apiVersion ?? version) !== version && !hasSnapshot)
        world.violate(`${machine.name} was upgraded with no snapshot`);
      machine.apiVersion = version;
    }
  }

  private onKubeletStart(machine, machines) {
    const { world } = this;
    const token = machine.tokenOf("kubelet");
    const isHeardFrom = (server) => world.state.get("machine", server.name)?.lostAt === undefined;
    const refusing =
      token && machines.find((server) => server.servesApi() && isHeardFrom(server) && !server.accepts(token));
    // A control plane that was given up as lost has had no way to hear of the token.
    if (refusing && token !== machine.lastToken && !world.everLost.has(refusing.name))
      world.violate(`${machine.name} was given a token that ${refusing.name} refuses`);
    machine.lastToken = token;
    const version = machine.versionOf("kubelet");
    const busy =
      world.kubernetes.nodes.size > 1 &&
      [...world.kubernetes.pods.values()].some(({ node, tolerant }) => node === machine.name && !tolerant);
    if ((machine.kubeletVersion ?? version) !== version && busy)
      world.violate(`${machine.name} was upgraded with no drain`);
    machine.kubeletVersion = version;
  }

  /** No more of a group's nodes are cordoned at once than its limit allows. */
  checkDisruption() {
    const { state, kubernetes } = this.world;
    for (const [name, group] of Object.entries(state?.exists && !this.excused ? state.cluster.spec.nodeGroups : {})) {
      const cordoned = [...kubernetes.nodes.values()].filter(
        ({ metadata, spec }) =>
          spec?.unschedulable &&
          this.world.machines.has(metadata.name) &&
          state.get("machine", metadata.name)?.group === name,
      );
      if (cordoned.length > limitOf(group))
        this.world.violate(`${cordoned.length} nodes of ${name} were disrupted at once`);
    }
  }
}
