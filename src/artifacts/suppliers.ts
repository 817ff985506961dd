/** Sends each artifact that the cache lacks to the place that has it. */
import { KeelsonError } from "../basics/errors.ts";
import type { Source, SourceChoice } from "../releases/components.ts";
import type { CatalogImage, Program } from "./catalog.ts";
import type { Delivery } from "./delivery.ts";
import type { AptSettings } from "./packages/apt.ts";
import { fromCondaForge } from "./packages/conda-forge.ts";
import { fromDebian, type Packaged } from "./packages/debian.ts";
import { sideBySide, type Task } from "./side-by-side.ts";
import { fromRegistry } from "./upstream/pull.ts";
import { fromReleases, type Released } from "./upstream/release-downloads.ts";

export interface Suppliers {
  /** This is the source that KEELSON_SOURCE names. */
  readonly source?: Source;
  readonly mirror?: string;
  readonly micromamba?: string;
  readonly apt?: AptSettings;
}

const notPackaged = (what: string): KeelsonError =>
  new KeelsonError(
    "failed",
    `KEELSON_SOURCE is packages, and no package has ${what}`,
    "Set KEELSON_SOURCE=upstream to get it from its project, or supply it in KEELSON_ARTIFACTS.",
  );

/**
 * A version that is Debian's comes from Debian whichever source is chosen, as that is the build that a cluster has
 * recorded. One that no package has comes from upstream, unless KEELSON_SOURCE forbids that.
 */
export async function deliverPrograms(
  { source, mirror, micromamba, apt }: Suppliers,
  programs: readonly Program[],
  delivery: Delivery,
  chosen: () => Promise<SourceChoice>,
): Promise<void> {
  const debian: Packaged[] = [];
  const conda: Program[] = [];
  const upstream: Released[] = [];
  for (const program of programs) {
    const { id, name, version, release, condaPackage, debianPackage } = program;
    if (debianPackage && apt) debian.push({ id, version, debianPackage });
    else if (condaPackage && (await chosen()).source === "packages") conda.push(program);
    else if (release && source !== "packages") upstream.push({ id, release });
    else if (!debianPackage) throw notPackaged(`${name} ${version}`);
    else
      throw new KeelsonError(
        "failed",
        `${name} ${version} comes from Debian's packages, and apt-get is not on PATH`,
        "Run `keelson fetch` on Debian or Ubuntu and carry its cache here, or supply the program in KEELSON_ARTIFACTS.",
      );
  }
  const tasks: Task[] = [(progress) => fromReleases(mirror, upstream, { ...delivery, progress })];
  if (conda.length > 0) tasks.push((progress) => fromCondaForge(micromamba, conda, { ...delivery, progress }));
  if (apt && debian.length > 0) tasks.push((progress) => fromDebian(apt, debian, { ...delivery, progress }));
  await sideBySide(delivery.progress, tasks);
}

export async function pullImage({ source, mirror }: Suppliers, image: CatalogImage, delivery: Delivery): Promise<void> {
  if (source === "packages") throw notPackaged(image.reference);
  await fromRegistry(mirror, image, delivery);
}
