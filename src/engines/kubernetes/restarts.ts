import { machineCount } from "../../spec/rules.ts";
import { groupOption, type RestartRule, versionOf } from "../restarts.ts";
import { settingsRestartRules } from "./settings/restarts.ts";

export const restartRules: readonly RestartRule[] = [
  { setting: versionOf("containerd", "runc", "cni", "pause"), services: ["containerd"] },
  { setting: versionOf("etcd"), role: "control-plane", services: ["etcd"] },
  {
    setting: versionOf("kubernetes"),
    role: "control-plane",
    services: ["kube-apiserver", "kube-controller-manager", "kube-scheduler"],
  },
  {
    setting: versionOf("kubernetes"),
    services: ["kubelet", "kube-proxy"],
    // The pods of a cluster's only node would have nowhere to go.
    drains: ({ nodeGroups }) => machineCount(Object.entries(nodeGroups)) > 1,
  },
  { setting: groupOption("api-extra-args"), services: ["kube-apiserver"] },
  { setting: groupOption("controller-manager-extra-args"), services: ["kube-controller-manager"] },
  { setting: groupOption("signer-serial"), services: ["kube-apiserver", "kube-controller-manager"] },
  { setting: ({ network }) => network.apiEndpoint, role: "control-plane", services: ["kube-apiserver"] },
  { setting: ({ network }) => network.apiAddress, role: "control-plane", services: ["kube-apiserver"] },
  { setting: groupOption("kubelet-extra-args"), services: ["kubelet"] },
  { setting: groupOption("max-pods"), services: ["kubelet"] },
  { setting: ({ network }) => network.nodePortAddresses?.toSorted() ?? [], services: ["kube-proxy"] },
  { setting: ({ network }) => network.proxy, services: ["containerd"] },
  ...settingsRestartRules,
];
