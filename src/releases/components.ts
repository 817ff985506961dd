/** The parts of a Kubernetes cluster that have versions of their own. */

export const componentNames = ["kubernetes", "etcd", "coredns", "containerd", "runc", "cni", "pause"] as const;

export type ComponentName = (typeof componentNames)[number];

/** This gives the exact version of each component. `cni` is the CNI plug-ins, and `pause` is every pod's first image. */
export type Components = Readonly<Record<ComponentName, string>>;

/** Programs come from their projects' own downloads, or from packages where a network reaches only those. */
export type Source = "upstream" | "packages";

export interface SourceChoice {
  readonly source: Source;
  /** This is a clause that can follow "because". */
  readonly reason: string;
  /** This tells the user how to get upstream's releases. It is empty where those are chosen. */
  readonly hint: string;
}
