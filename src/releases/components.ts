/** The parts of a Kubernetes cluster that have versions of their own. */

export const componentNames = ["kubernetes", "etcd", "coredns", "containerd", "runc", "cni", "pause"] as const;

export type ComponentName = (typeof componentNames)[number];

/** A cluster has these only while its file turns their add-ons on. */
export const addonComponentNames = ["metricsServer", "metallb", "traefik", "gatewayApi"] as const;

export type AddonComponentName = (typeof addonComponentNames)[number];
export type AddonVersions = Readonly<Record<AddonComponentName, string>>;

/** This gives the exact version of each component. `cni` is the CNI plug-ins, and `pause` is every pod's first image. */
export type Components = Readonly<Record<ComponentName, string>> & Partial<AddonVersions>;

/** Returns the names of the components that a cluster has. */
export const namesIn = (components: Components): (keyof Components)[] => [
  ...componentNames,
  ...addonComponentNames.filter((name) => components[name]),
];

/** Returns the version of a component whose add-on is turned on. */
export function addonVersion(components: Components, name: AddonComponentName): string {
  const version = components[name];
  if (!version) throw new Error(`the cluster's record has no version of ${name}`);
  return version;
}

/** Programs come from their projects' own downloads, or from packages where a network reaches only those. */
export type Source = "upstream" | "packages";

export interface SourceChoice {
  readonly source: Source;
  /** This is a clause that can follow "because". */
  readonly reason: string;
  /** This tells the user how to get upstream's releases. It is empty where those are chosen. */
  readonly hint: string;
}
