import { coredns } from "../addons/coredns/charm.ts";
import type { Charm } from "../sdk/index.ts";
import { containerd } from "./kubernetes/containerd/charm.ts";
import { kubernetesControlPlane } from "./kubernetes/control-plane/charm.ts";
import { etcd } from "./kubernetes/etcd/charm.ts";
import { bridge } from "./kubernetes/networks/bridge.ts";
import { vxlan } from "./kubernetes/networks/vxlan.ts";
import { kubernetesWorker } from "./kubernetes/worker/charm.ts";
import { docker } from "./swarm/docker/charm.ts";
import { swarmManager } from "./swarm/manager/charm.ts";
import { swarmWorker } from "./swarm/worker/charm.ts";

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
