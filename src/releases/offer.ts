/** What `keelson versions` prints as JSON. Fields may be added, and none removed. */
import type { Components, SourceChoice } from "./components.ts";
import { type Support, supportOf } from "./end-of-life.ts";
import { newestMinorFrom } from "./minors.ts";
import { releases } from "./releases.ts";

export interface OfferedRelease {
  readonly minor: string;
  readonly endOfLife: string;
  readonly support: Support;
  /** The source has this release. If it does not, the components are upstream's. */
  readonly available: boolean;
  /** A new cluster gets this release if its file names no version. */
  readonly default: boolean;
  readonly components: Components;
}

export interface Offer {
  readonly source: SourceChoice;
  /** The newest is first. */
  readonly releases: readonly OfferedRelease[];
}

/** One thing that `up` could do to a cluster's versions. */
export interface UpgradeOption {
  /** The file needs this `version`. With null, it can stay as it is. */
  readonly version: string | null;
  readonly steps: readonly string[];
  /** This says why `up` would refuse, and what to do about that. */
  readonly obstacle?: string;
}

export interface ClusterVersions {
  readonly name: string;
  readonly source: SourceChoice;
  readonly components: Components;
  /** This is null once the cluster's minor has left the table. */
  readonly endOfLife: string | null;
  readonly support: Support;
  /** This says where an upgrade stands, and is left out unless one is under way. */
  readonly upgrade?: { readonly message: string; readonly remaining: readonly string[] };
  readonly options: readonly UpgradeOption[];
}

export function offerFrom(source: SourceChoice, now: number): Offer {
  const offered = releases.map((release) => ({
    minor: release.minor,
    endOfLife: release.endOfLife,
    support: supportOf(release, now),
    available: release[source.source] !== undefined,
    default: release.minor === newestMinorFrom(source.source),
    components: release[source.source] ?? release.upstream,
  }));
  return { source, releases: offered.toReversed() };
}
