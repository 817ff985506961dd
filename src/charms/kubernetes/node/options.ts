import { option, parseTaint, splitItems } from "../../../sdk/index.ts";
import { drainLimitOption } from "../../machine/disruption.ts";
import { commonOptions, extraArgsProblem } from "../../machine/options.ts";
import { settingsOption } from "../../machine/settings.ts";

const taintsProblem = (text: string): string | undefined =>
  splitItems(text)
    .map(parseTaint)
    .find((taint) => typeof taint === "string");

/** What a user may set on any group of Kubernetes nodes. */
export const nodeOptions = {
  ...commonOptions,
  taints: option.string("Node taints, as key=value:Effect items separated by white space.", "", taintsProblem),
  gpu: option.choice("Whether the nodes have an NVIDIA GPU. `auto` looks for its devices.", ["auto", "true", "false"]),
  "max-pods": option.int("The most pods on one node.", 110, 1, 250),
  "kubelet-extra-args": option.string("Further kubelet flags, as flag=value items.", "", extraArgsProblem),
};

/** What the engine sets, from the cluster file's own fields. */
export const nodeSettings = {
  version: option.string("The Kubernetes version."),
  "pod-cidr": option.string("The range of pod addresses."),
  "service-cidr": option.string("The range of service addresses."),
  "node-port-addresses": option.string("The ranges of a node's addresses on which NodePorts answer."),
  "max-unavailable": drainLimitOption,
  "default-cni": option.string("The network in force, where several are related."),
  "external-network": option.boolean("The user brings the pod network."),
  "kubelet-settings": settingsOption("the group's kubelet"),
  "kube-proxy-settings": settingsOption("kubernetes.kubeProxy"),
  "containerd-settings": settingsOption("the group's containerd"),
  "file-settings": settingsOption("the group's files"),
};
