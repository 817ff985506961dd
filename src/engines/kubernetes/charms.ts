/** The Kubernetes engine's charms. Three of them are made with what the add-ons bring. */
import { addons } from "../../addons/index.ts";
import { apiAddress } from "../../charms/kubernetes/api-address/charm.ts";
import { defineContainerd } from "../../charms/kubernetes/containerd/charm.ts";
import { defineControlPlane } from "../../charms/kubernetes/control-plane/charm.ts";
import { etcd } from "../../charms/kubernetes/etcd/charm.ts";
import { bridge } from "../../charms/kubernetes/networks/bridge.ts";
import { vxlan } from "../../charms/kubernetes/networks/vxlan.ts";
import { defineWorker } from "../../charms/kubernetes/worker/charm.ts";
import type { Charm } from "../../sdk/charm.ts";

const duties = addons.flatMap(({ duty }) => duty ?? []);
const secretWatchers = addons.flatMap((addon) => addon.secretWatchers ?? []);

export const controlPlane = defineControlPlane(duties, secretWatchers);
export const worker = defineWorker(duties);
export const containerd = defineContainerd(addons.flatMap(({ images = [] }) => images));
export const networkCharms: readonly Charm[] = [bridge, vxlan];

/** Each of these is deployed under its own name, which no node group or user's application may then take. */
export const namedCharms: readonly Charm[] = [
  etcd,
  containerd,
  apiAddress,
  ...addons.flatMap(({ applications = [] }) => applications.map(({ charm }) => charm)),
  ...networkCharms,
];

export const kubernetesCharms: readonly Charm[] = [controlPlane, worker, ...namedCharms];
