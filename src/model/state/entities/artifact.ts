/** These are the files that the controller gives to a cluster's machines. */

import type { Architecture, Blob } from "./values.ts";

/** A file that the cluster's machines need, such as `kubelet@1.34.3`. It is empty until it has been fetched. */
export interface Artifact {
  readonly builds?: Readonly<Partial<Record<Architecture, Blob>>>;
  /** This serves any architecture that has no build of its own. */
  readonly blob?: Blob;
  /** A file that holds the cluster's data is given only to the machines of this application. */
  readonly application?: string;
}

/** An image archive that the user loaded, for every node, present and future. */
export interface Image {
  readonly blob: Blob;
  readonly names: readonly string[];
  /** The archive also holds these, which a user has removed. A node drops them as soon as it has imported it. */
  readonly removed?: readonly string[];
  /** Later archives are imported after earlier ones, so a name means its newest image. */
  readonly order: number;
}
