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

export function extraArgsProblem(text: string): string | undefined {
  const items = splitItems(text);
  for (const [index, item] of items.entries()) {
    const isFlag = /^(--)?[a-z][\w-]*(=|$)/.test(item);
    const before = items[index - 1];
    // After a flag with no value, only dashes can show that the next item is not meant as one: `--node-labels a=b`.
    const mayBeValue = before?.startsWith("--") ? !item.startsWith("--") : !isFlag || !/^--|=/.test(item);
    if (before !== undefined && !before.includes("=") && mayBeValue) {
      const asFlag = isFlag ? ` If the next item is a flag of its own, write ${before}=true.` : "";
      return `must join a flag to its value with "=", as in ${before}=VALUE.${asFlag}`;
    }
    if (!isFlag) return "must be flag=value items, separated by white space.";
  }
}

/** A user's flags, as the text of an option or as a list, in which a value may hold white space. */
export type ExtraArgs = string | readonly string[];

export function extraArgs(given: ExtraArgs): string[] {
  const items = typeof given === "string" ? splitItems(given) : given;
  return items.map((item) => (item.startsWith("--") ? item : `--${item}`));
}

/** Kubernetes' programs read an underscore in a flag's name as a hyphen. */
const nameOf = (flag: string): string => flag.replace(/^--|=.*$/gs, "").replaceAll("_", "-");

export const extraFlagNames = (given: ExtraArgs): Set<string> => new Set(extraArgs(given).map(nameOf));

/** The items of a flag that takes a list, from each time that the user gives it. */
export function extraListItems(given: ExtraArgs, name: string): string[] {
  return extraArgs(given)
    .filter((flag) => nameOf(flag) === name)
    .flatMap((flag) => flag.slice(flag.indexOf("=") + 1).split(","));
}

/** A user's flag takes the place of Keelson's of the same name. For those named as `lists` it adds to Keelson's. */
export function withExtraArgs(own: readonly string[], given: ExtraArgs, lists: readonly string[] = []): string[] {
  const names = extraFlagNames(given);
  const stays = (flag: string): boolean => !names.has(nameOf(flag)) || lists.includes(nameOf(flag));
  return [...own.filter(stays), ...extraArgs(given)];
}

/** What a user may set on a node group of any engine. */
export const commonOptions = {
  labels: option.string("Node labels, as key=value items separated by white space.", "", labelsProblem),
  cloud: option.string("The cloud that the nodes are on, for the juju.io/cloud label.", "", cloudProblem),
  "drain-timeout": option.string("How long a drain may take before it is reported as blocked.", "5m", (text) =>
    parseDuration(text) ? undefined : "must be a duration such as 90s or 5m.",
  ),
};
