import type { Charm } from "../sdk/index.ts";
import { bridge } from "./bridge/charm.ts";
import { containerd } from "./containerd/charm.ts";
import { coredns } from "./coredns/charm.ts";
import { docker } from "./docker/charm.ts";
import { etcd } from "./etcd/charm.ts";
import { kubernetesControlPlane } from "./kubernetes-control-plane/charm.ts";
import { kubernetesWorker } from "./kubernetes-worker/charm.ts";
import { swarmManager } from "./swarm-manager/charm.ts";
import { swarmWorker } from "./swarm-worker/charm.ts";
import { vxlan } from "./vxlan/charm.ts";

const all: readonly Charm[] = [
  ...[etcd, kubernetesControlPlane, kubernetesWorker, containerd, coredns, bridge, vxlan],
  ...[docker, swarmManager, swarmWorker],
];

export const builtInCharms: ReadonlyMap<string, Charm> = new Map(all.map((charm) => [charm.name, charm]));
