import {
  labelKeyProblem,
  labelValueProblem,
  option,
  parseDuration,
  parseLabelItems,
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

/** What a user may set on a node group of any engine. */
export const commonOptions = {
  labels: option.string("Node labels, as key=value items separated by white space.", "", labelsProblem),
  cloud: option.string("The cloud that the nodes are on, for the juju.io/cloud label.", "", cloudProblem),
  "drain-timeout": option.string("How long a drain may take before it is reported as blocked.", "5m", (text) =>
    parseDuration(text) ? undefined : "must be a duration such as 90s or 5m.",
  ),
};
