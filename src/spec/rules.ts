import { overlaps, prefixOf } from "../basics/cidr.ts";
import { hostKey } from "../basics/endpoints.ts";
import { parseTaint } from "../basics/label-syntax.ts";
import { controllerNames } from "../basics/names.ts";
import { quote, suggestion } from "../basics/suggest.ts";
import type { Path } from "../basics/yaml/source.ts";
import { defaultSubnet } from "./cloud-settings.ts";
import { storageProviders } from "./operators.ts";
import { maskProblems } from "./policy/secrets.ts";
import { apiAddressProblems } from "./settings/api-address.ts";
import { isFolder } from "./settings/backups.ts";
import { strayStoreField } from "./settings/charmhub.ts";
import { sharingProblems } from "./sharing/rules.ts";
import type { NodeGroup, Spec, SpecProblem } from "./spec.ts";

/** Returns the networks that Keelson runs for this spec. With `cni: none` there are none. */
export function networksOf({ network: { cni } }: Spec): string[] {
  return [cni].flat().filter((name) => name !== "none");
}

export function groupsWithRole(spec: Spec, role: NodeGroup["role"]): [string, NodeGroup][] {
  return Object.entries(spec.nodeGroups).filter(([, group]) => group.role === role);
}

export function machineCount(groups: readonly (readonly [string, NodeGroup])[]): number {
  return groups.reduce((sum, [, group]) => sum + group.count, 0);
}

/** Finds the problems that no single field shows, whatever the engine. */
export function specProblems(spec: Spec): SpecProblem[] {
  return [
    ...(spec.provider.type === "existing" ? [] : groupProblems(spec)),
    ...hostProblems(spec),
    ...fileProblems(spec),
    ...sharingProblems(spec),
    ...cloudProblems(spec),
    ...networkProblems(spec),
    ...apiAddressProblems(spec, unusableRanges),
    ...applicationProblems(spec),
    ...secretProblems(spec),
    ...backupProblems(spec),
    ...maskProblems(spec),
  ];
}

function* applicationProblems(spec: Spec): Generator<SpecProblem> {
  const { applications = {}, relations = [], nodeGroups, operators } = spec;
  const groups = Object.keys(nodeGroups);
  const pools = Object.keys(operators?.storagePools ?? {});
  if (operators && spec.engine !== "kubernetes")
    yield { path: ["operators"], onKey: true, given: ["engine"], message: '"operators" needs `engine: kubernetes`.' };
  for (const [name, { to, storagePool: pool }] of Object.entries(applications)) {
    if (pool !== undefined && !pools.includes(pool) && !storageProviders.has(pool)) {
      const message = `unknown storage pool ${quote(pool)}. ${suggestion(pool, pools)}`;
      yield { path: ["applications", name, "storagePool"], given: ["operators", "storagePools", pool], message };
    }
    if ([...groups, ...controllerNames].includes(name))
      yield { path: ["applications", name], onKey: true, message: `"${name}" is a node group's name, or reserved.` };
    if (to !== undefined && !groups.includes(to)) {
      const message = `unknown node group ${quote(to)}. ${suggestion(to, groups)}`;
      yield { path: ["applications", name, "to"], given: ["nodeGroups", to], message };
    }
  }
  for (const [name, application] of Object.entries(applications)) {
    const field = strayStoreField(application);
    const message = `"${field}" is for a charm on Charmhub, such as ch:postgresql, and this one is a path.`;
    if (field) yield { path: ["applications", name, field], onKey: true, message };
  }
  const known = [...Object.keys(applications), ...groups];
  for (const [index, ends] of relations.entries()) {
    if (ends.length !== 2)
      yield { path: ["relations", index], message: "a relation has two ends, as in [web, cache]." };
    for (const [side, end] of ends.entries()) {
      const [name = ""] = end.split(":");
      if (known.includes(name)) continue;
      const message = `unknown application ${quote(name)}. ${suggestion(name, known)}`;
      yield { path: ["relations", index, side], given: ["applications", name], message };
    }
  }
}

function* secretProblems({ secrets = {}, applications = {} }: Spec): Generator<SpecProblem> {
  const known = Object.keys(applications);
  for (const [name, { content, grants }] of Object.entries(secrets)) {
    if (Object.keys(content).length === 0)
      yield { path: ["secrets", name, "content"], message: "a secret needs a value, as in {password: {env: NAME}}." };
    for (const [index, reader] of grants.entries()) {
      if (known.includes(reader)) continue;
      const message = `unknown application ${quote(reader)}. ${suggestion(reader, known)}`;
      yield { path: ["secrets", name, "grants", index], given: ["applications", reader], message };
    }
  }
}

function* backupProblems({ backups, engine, applications }: Spec): Generator<SpecProblem> {
  if (!backups) return;
  if (backups.volumes && engine !== "kubernetes" && !applications) {
    const message =
      "only Kubernetes' local claims and charms' stores can be saved, and not Docker's volumes. Remove it.";
    yield { path: ["backups", "volumes"], given: ["engine"], message };
  }
  if (isFolder(backups.to)) {
    if (backups.s3)
      yield { path: ["backups", "s3"], onKey: true, message: '"s3" has no use with a folder. Remove it.' };
    return;
  }
  for (const field of ["accessKeyId", "secretAccessKey"] as const)
    if (!backups.s3?.[field]) yield { path: ["backups", "s3", field], message: "is missing. Give it as {env: NAME}." };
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
    yield { path: ["nodeGroups", first[0], first[1].hosts ? "hosts" : "count"], message };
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

function* hostProblems({ provider, nodeGroups }: Spec): Generator<SpecProblem> {
  const groupOf = new Map<string, string>();
  for (const [name, { hosts, count, autoRepair }] of Object.entries(nodeGroups)) {
    const at = (...path: (string | number)[]): Path => ["nodeGroups", name, ...path];
    if (provider.type !== "ssh") {
      if (hosts)
        yield { path: at("hosts"), onKey: true, given: ["provider"], message: '"hosts" needs `provider: ssh`.' };
      continue;
    }
    if (!hosts)
      yield {
        path: at(),
        given: at("hosts"),
        message: "with the ssh provider a group lists its machines. Give `hosts: [a, b]`.",
      };
    else if (count !== hosts.length)
      yield { path: at("count"), message: `is ${count}, but \`hosts\` lists ${hosts.length}. Leave it out.` };
    if (autoRepair) yield { path: at("autoRepair"), message: "Keelson never replaces a host of yours. Remove it." };
    for (const [index, key] of (hosts ?? []).map(hostKey).entries()) {
      const other = groupOf.get(key);
      if (other) yield { path: at("hosts", index), message: `${key} is already in ${other}. A host is one node.` };
      groupOf.set(key, other ?? name);
    }
  }
}

function* fileProblems({ nodeGroups }: Spec): Generator<SpecProblem> {
  for (const [name, { files = {} }] of Object.entries(nodeGroups)) {
    for (const path of Object.keys(files)) {
      const parents = [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
      const outer = parents.find((parent) => Object.hasOwn(files, parent));
      const message = `${quote(path)} lies in ${quote(outer ?? "")}, which is a file too. Remove one.`;
      if (outer) yield { path: ["nodeGroups", name, "files", path], onKey: true, message };
    }
  }
}

function* cloudProblems(spec: Spec): Generator<SpecProblem> {
  const { provider } = spec;
  for (const [name, group] of Object.entries(spec.nodeGroups)) {
    for (const field of ["flavor", "image", "volumeSize", "settings"] as const) {
      const path = ["nodeGroups", name, field];
      if (provider.type !== "openstack" && group[field])
        yield { path, onKey: true, given: ["provider"], message: `"${field}" needs \`provider: openstack\`.` };
      if (provider.type === "openstack" && !group[field] && (field === "flavor" || field === "image"))
        yield { path, message: "is missing. Give its name or id in the cloud." };
    }
  }
  if (provider.type !== "openstack") return;
  const { fixedNetwork, fixedSubnet, loadBalancer, settings } = provider;
  if (fixedSubnet && !fixedNetwork) yield { path: ["provider", "fixedSubnet"], message: "needs `fixedNetwork` too." };
  if (loadBalancer && fixedNetwork && !fixedSubnet)
    yield { path: ["provider", "loadBalancer"], message: "on an existing network a balancer needs `fixedSubnet`." };
  const algorithm = settings.octavia_lb_algorithm;
  if (settings.octavia_provider === "ovn" && algorithm && !algorithm.startsWith("SOURCE_IP")) {
    const message = `OVN's balancer has no ${algorithm}. Use SOURCE_IP_PORT, or leave this out.`;
    yield { path: ["provider", "settings", "octavia_lb_algorithm"], message };
  }
  if (networksOf(spec).includes("bridge"))
    yield { path: ["network", "cni"], message: "a cloud's ports drop the bridge network's packets. Use vxlan." };
  const subnet = settings.fixed_subnet_cidr ?? defaultSubnet;
  for (const [field, range] of fixedNetwork ? [] : rangesOf(spec)) {
    const message = `${range} overlaps the servers' network, ${subnet}. Move it, or set fixed_subnet_cidr.`;
    if (overlaps(range, subnet)) yield { path: ["network", field], message };
  }
}

const unusableRanges = {
  "0.0.0.0/8": "unspecified",
  "127.0.0.0/8": "loopback",
  "169.254.0.0/16": "link-local",
  "224.0.0.0/3": "multicast",
};

function* networkProblems(spec: Spec): Generator<SpecProblem> {
  const { cni, defaultCni, podCidr, serviceCidr, proxy } = spec.network;
  if (proxy && !proxy.http && !proxy.https)
    yield { path: ["network", "proxy"], message: "names no proxy. Give `http`, `https` or both." };
  const networks = networksOf(spec);
  if (Array.isArray(cni) && (cni.length === 0 || new Set(cni).size < cni.length)) {
    yield { path: ["network", "cni"], message: "list each network once, or write `cni: none`." };
  }
  if (defaultCni && !networks.includes(defaultCni)) {
    const message = `"${defaultCni}" is not in network.cni (${[cni].flat().join(", ")}). Add it there, or choose one that is.`;
    yield { path: ["network", "defaultCni"], given: ["network", "cni"], message };
  }
  if (spec.engine === "kubernetes" && overlaps(podCidr, serviceCidr)) {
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

/** Returns the ranges that the cluster hands out addresses from, by field. Swarm has no range for services. */
export function rangesOf({ engine, network: { podCidr, serviceCidr } }: Spec): [field: string, range: string][] {
  return Object.entries(engine === "swarm" ? { podCidr } : { podCidr, serviceCidr });
}

export const controlGroupOf = (spec: Spec): string => groupsWithRole(spec, "control-plane")[0]?.[0] ?? "";
