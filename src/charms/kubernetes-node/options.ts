import {
  labelKeyProblem,
  labelValueProblem,
  option,
  parseDuration,
  parseLabelItems,
  parseTaint,
  splitItems,
} from "../../sdk/index.ts";

/** Each cloud's value of `juju.io/cloud`. Where several are ready, the first here wins. */
export const cloudLabels: ReadonlyMap<string, string> = new Map([
  ["aws", "ec2"],
  ["gcp", "gce"],
  ["openstack", "openstack"],
  ["vsphere", "vsphere"],
  ["azure", "azure"],
]);

function labelsProblem(text: string): string | undefined {
  return [...parseLabelItems(text).labels]
    .map(([key, value]) => labelKeyProblem(key) ?? labelValueProblem(value))
    .find(Boolean);
}

const taintsProblem = (text: string): string | undefined =>
  splitItems(text)
    .map(parseTaint)
    .find((taint) => typeof taint === "string");

const cloudProblem = (text: string): string | undefined =>
  splitItems(text).every((cloud) => cloudLabels.has(cloud))
    ? undefined
    : `must name only ${[...cloudLabels.keys()].join(", ")}.`;

export const extraArgsProblem = (text: string): string | undefined =>
  splitItems(text).every((item) => /^(--)?[a-z][\w-]*(=|$)/.test(item))
    ? undefined
    : "must be flag=value items, separated by white space.";

export function extraArgs(text: string): string[] {
  return splitItems(text).map((item) => (item.startsWith("--") ? item : `--${item}`));
}

/** What a user may set on any node group. */
export const nodeOptions = {
  labels: option.string("Node labels, as key=value items separated by white space.", "", labelsProblem),
  taints: option.string("Node taints, as key=value:Effect items separated by white space.", "", taintsProblem),
  cloud: option.string("The cloud that the nodes are on, for the juju.io/cloud label.", "", cloudProblem),
  gpu: option.choice("Whether the nodes have an NVIDIA GPU. `auto` looks for its devices.", ["auto", "true", "false"]),
  "max-pods": option.int("The most pods on one node.", 110, 1, 250),
  "drain-timeout": option.string("How long a drain may take before it is reported as blocked.", "5m", (text) =>
    parseDuration(text) ? undefined : "must be a duration such as 90s or 5m.",
  ),
  "kubelet-extra-args": option.string("Further kubelet flags, as flag=value items.", "", extraArgsProblem),
};

/** What the engine sets, from the cluster file's own fields. */
export const nodeSettings = {
  version: option.string("The Kubernetes version."),
  "pod-cidr": option.string("The range of pod addresses."),
  "default-cni": option.string("The network in force, where several are related."),
  "external-network": option.boolean("The user brings the pod network."),
  "in-container": option.boolean("The machine shares its kernel and disk with others."),
};
