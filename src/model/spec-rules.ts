import { overlaps, prefixOf } from "./cidr.ts";
import { parseTaint } from "./label-syntax.ts";
import { controllerNames } from "./names.ts";
import type { NodeGroup, Spec, SpecProblem } from "./spec.ts";

/** The networks that Keelson runs for this spec; none for `cni: none`. */
export function networksOf({ network: { cni } }: Spec): string[] {
  return [cni].flat().filter((name) => name !== "none");
}

export function groupsWithRole(spec: Spec, role: NodeGroup["role"]): [string, NodeGroup][] {
  return Object.entries(spec.nodeGroups).filter(([, group]) => group.role === role);
}

export function machineCount(groups: readonly (readonly [string, NodeGroup])[]): number {
  return groups.reduce((sum, [, group]) => sum + group.count, 0);
}

/** What no single field shows, whatever the engine. */
export function specProblems(spec: Spec): SpecProblem[] {
  return [...groupProblems(spec), ...networkProblems(spec)];
}

function* groupProblems(spec: Spec): Generator<SpecProblem> {
  const [first, ...others] = groupsWithRole(spec, "control-plane");
  if (!first) {
    yield {
      path: ["nodeGroups"],
      onKey: true,
      message: "no group is the control plane. Give one `role: control-plane`.",
    };
  } else if (first[1].count % 2 === 0) {
    const message = `a control plane needs an odd count (1, 3 or 5) to keep a quorum, not ${first[1].count}.`;
    yield { path: ["nodeGroups", first[0], "count"], message };
  }
  for (const [name] of others) {
    yield {
      path: ["nodeGroups", name, "role"],
      message: `"${first?.[0]}" is the control plane, and there is only one.`,
    };
  }
  for (const [name, group] of Object.entries(spec.nodeGroups)) {
    if (controllerNames.some((reserved) => reserved === name)) {
      yield { path: ["nodeGroups", name], onKey: true, message: `"${name}" is reserved. Choose another name.` };
    }
    const seen = new Set<string>();
    for (const [index, taint] of group.taints.map(parseTaint).entries()) {
      if (typeof taint === "string") continue;
      const identity = `${taint.key}:${taint.effect}`;
      if (seen.has(identity))
        yield { path: ["nodeGroups", name, "taints", index], message: `${identity} is given twice.` };
      seen.add(identity);
    }
  }
}

const unusableRanges = {
  "0.0.0.0/8": "unspecified",
  "127.0.0.0/8": "loopback",
  "169.254.0.0/16": "link-local",
  "224.0.0.0/3": "multicast",
};

function* networkProblems(spec: Spec): Generator<SpecProblem> {
  const { cni, defaultCni, podCidr, serviceCidr } = spec.network;
  const networks = networksOf(spec);
  if (Array.isArray(cni) && (cni.length === 0 || new Set(cni).size < cni.length)) {
    yield { path: ["network", "cni"], message: "list each network once, or write `cni: none`." };
  }
  if (defaultCni && !networks.includes(defaultCni)) {
    const message = `"${defaultCni}" is not in network.cni (${[cni].flat().join(", ")}). Add it there, or choose one that is.`;
    yield { path: ["network", "defaultCni"], message };
  }
  if (overlaps(podCidr, serviceCidr)) {
    const message = `the pod range ${podCidr} overlaps the service range ${serviceCidr}. Move one of them.`;
    yield { path: ["network", serviceCidr === "10.96.0.0/16" ? "podCidr" : "serviceCidr"], message };
  }
  if (prefixOf(serviceCidr) < 12) {
    yield { path: ["network", "serviceCidr"], message: `${serviceCidr} is too large. Use a /12 or smaller.` };
  }
  for (const [field, value] of Object.entries({ podCidr, serviceCidr })) {
    const clash = Object.entries(unusableRanges).find(([range]) => overlaps(range, value));
    if (clash) yield { path: ["network", field], message: `${value} overlaps the ${clash[1]} range ${clash[0]}.` };
  }
}
