import { addonFieldBehind } from "./addons.ts";

/** For the built-in charms' options that the engine works out, the field of the cluster file that each follows. */
const fields: ReadonlyMap<string, string> = new Map([
  ["pod-cidr", "network.podCidr"],
  ["cidr", "network.podCidr"],
  ["service-cidr", "network.serviceCidr"],
  ["default-cni", "network.defaultCni"],
  ["node-port-addresses", "network.nodePortAddresses"],
  ["api-address", "network.apiAddress"],
  ["external-network", "network.cni"],
  ["max-unavailable", "nodeGroups.*.maxUnavailable"],
  ["operator-image", "operators.imageRepository"],
  ["base-image", "operators.imageRepository"],
  ["api-server-settings", "kubernetes.apiServer"],
  ["controller-manager-settings", "kubernetes.controllerManager"],
  ["scheduler-settings", "kubernetes.scheduler"],
  ["kube-proxy-settings", "kubernetes.kubeProxy"],
  ["etcd-settings", "kubernetes.etcd"],
  ["audit-settings", "kubernetes.audit"],
  ["oidc-settings", "kubernetes.oidc"],
  ["pod-security", "kubernetes.podSecurity"],
  ["kubelet-settings", "nodeGroups.*.kubelet"],
  ["containerd-settings", "nodeGroups.*.containerd"],
  ["file-settings", "nodeGroups.*.files"],
  ["registry-file-settings", "registries"],
  ["registry-login-settings", "registries"],
  ["storage-class", "addons.storage"],
]);

/** Gives nothing for an option that no field sets. Only a node group's `version` is the cluster's. */
export function fieldBehind(option: string, isNodeGroup: boolean, application?: string): string | undefined {
  if (option === "version" && isNodeGroup) return "version";
  return addonFieldBehind(option, application) ?? fields.get(option);
}
