import { coredns } from "../addons/coredns/charm.ts";
import type { Charm } from "../sdk/index.ts";
import { containerd } from "../charms/kubernetes/containerd/charm.ts";
import { kubernetesControlPlane } from "../charms/kubernetes/control-plane/charm.ts";
import { etcd } from "../charms/kubernetes/etcd/charm.ts";
import { bridge } from "../charms/kubernetes/networks/bridge.ts";
import { vxlan } from "../charms/kubernetes/networks/vxlan.ts";
import { kubernetesWorker } from "../charms/kubernetes/worker/charm.ts";
import { docker } from "../charms/swarm/docker/charm.ts";
import { swarmManager } from "../charms/swarm/manager/charm.ts";
import { swarmWorker } from "../charms/swarm/worker/charm.ts";

const all: readonly Charm[] = [
  etcd,
  kubernetesControlPlane,
  kubernetesWorker,
  containerd,
  coredns,
  bridge,
  vxlan,
  docker,
  swarmManager,
  swarmWorker,
];

export const builtInCharms: ReadonlyMap<string, Charm> = new Map(all.map((charm) => [charm.name, charm]));
