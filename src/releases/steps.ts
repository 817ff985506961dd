/** The way up from the components that a cluster runs to those that it should. */
import { compareVersions } from "../basics/versions.ts";
import { addonComponentNames, type Components, componentNames } from "./components.ts";
import { minorOf, nextMinor } from "./minors.ts";
import { etcdPatches } from "./releases.ts";

/** This stands for the version of a program that is whatever the host's own package has. */
export const hostPackages = "host";

/** A step moves one part. The runtime's components move together, since they restart together. */
const parts = {
  runtime: ["containerd", "runc", "cni", "pause"],
  etcd: ["etcd"],
  kubernetes: ["kubernetes"],
  dns: ["coredns"],
  addons: addonComponentNames,
} as const satisfies Record<string, readonly (keyof Components)[]>;

export type Part = keyof typeof parts;

const order: readonly Part[] = ["runtime", "etcd", "kubernetes", "dns", "addons"];

/** An add-on that only one side has is being turned on or off, which takes no step. */
function isNewer(version: string | undefined, than: string | undefined): boolean {
  if (version === undefined || than === undefined || version === hostPackages) return false;
  return than === hostPackages || compareVersions(version, than) > 0;
}

/** Returns `running` with each of these components raised to its wanted version, and none lowered. */
export function raised(
  running: Components,
  wanted: Components,
  names: readonly (keyof Components)[] = componentNames,
): Components {
  const newer = names.filter((name) => isNewer(wanted[name], running[name]));
  return { ...running, ...Object.fromEntries(newer.map((name) => [name, wanted[name]])) };
}

/** etcd leaves a minor only from its newest patch, which prepares the data for the next. 3.4 needs no preparing. */
function nextEtcd(running: string, wanted: string): string {
  const patches: Readonly<Record<string, string | undefined>> = etcdPatches;
  if (minorOf(running) === minorOf(wanted)) return wanted;
  const newestPatch = patches[minorOf(running)];
  if (newestPatch && isNewer(newestPatch, running)) return newestPatch;
  const minor = nextMinor(running);
  if (minor === minorOf(wanted)) return wanted;
  const patch = patches[minor];
  if (!patch) throw new Error(`the table has no etcd ${minor}, which is on the way from ${running} to ${wanted}`);
  return patch;
}

/** Returns the first part in which the second components are newer than the first. */
export function partMoved(from: Components, to: Components): Part | undefined {
  return order.find((part) => parts[part].some((name) => isNewer(to[name], from[name])));
}

/**
 * Returns the components after one more step, or nothing if none is left. The runtime and etcd go first, because their
 * newer versions serve the older Kubernetes, and their older versions may not serve the newer one.
 */
export function nextStep(running: Components, wanted: Components): Components | undefined {
  const part = partMoved(running, wanted);
  if (part === "etcd") return { ...running, etcd: nextEtcd(running.etcd, wanted.etcd) };
  return part && raised(running, wanted, parts[part]);
}

/** Returns the components after each step in turn. */
export function stepsBetween(running: Components, wanted: Components): Components[] {
  const next = nextStep(running, wanted);
  return next ? [next, ...stepsBetween(next, wanted)] : [];
}

/** Returns the label of the snapshot of etcd that is taken before a step. */
export function snapshotLabel(from: Components, to: Components): string {
  const part = partMoved(from, to) ?? "kubernetes";
  const versions = parts[part].flatMap((name) => to[name] ?? []).join("-");
  return part === "kubernetes" ? `before-${versions}` : `before-${part}-${versions}`;
}
