/** Lists what Keelson has put in a cache, and who needs each thing. What it does not recognize, it does not list. */
import { lstatSync } from "node:fs";
import { basename, join } from "node:path";
import { z } from "zod";
import { readNote } from "../../../artifacts/cache-note.ts";
import { imagePath } from "../../../providers/local/image.ts";
import { pinnedHelm, pinnedNode, releases } from "../../../releases/releases.ts";
import { type Need, namesIn } from "./needs.ts";

export const kinds = ["program", "machine image", "chart", "charm", "unfinished work"] as const;

export interface Item {
  readonly kind: (typeof kinds)[number];
  readonly name: string;
  readonly path: string;
  /** These entries of the index lead to it. */
  readonly entries: readonly string[];
  /** These clusters need it. */
  readonly neededBy: readonly string[];
  /** The next new cluster would use it, and would have to download or build it again. */
  readonly isCurrent: boolean;
}

const hour = 3_600_000;

function currentVersions(): string[] {
  const newest = releases.at(-1);
  const components = [newest?.upstream, newest?.addons, releases.findLast(({ packages }) => packages)?.packages];
  return [pinnedNode, pinnedHelm, ...components.flatMap((each) => Object.values(each ?? {}))];
}

function programs(cache: string, needs: readonly Need[]): Item[] {
  const index = namesIn(join(cache, "index")).map((key) => ({
    key,
    digest: readNote(join(cache, "index", key), z.object({ sha256: z.string() }))?.sha256 ?? "",
  }));
  const versions = currentVersions();
  const digests = namesIn(join(cache, "blobs")).filter((name) => /^[0-9a-f]{64}$/.test(name));
  return digests.map((digest) => {
    const keys = index.filter((entry) => entry.digest === digest).map(({ key }) => key);
    // Keelson's own programs, and those that the user supplies, are copies of files, and are indexed as such.
    const named = keys.filter((key) => !key.startsWith("file-"));
    const isNeededBy = ({ blobs, artifacts, isFetching }: Need): boolean =>
      blobs.some((start) => digest.startsWith(start)) ||
      artifacts.some((id) => named.some((key) => key.startsWith(`${id.replace("@", "-")}-`))) ||
      (isFetching && named.length < Math.max(1, keys.length));
    return {
      kind: "program",
      name: named.join(", ") || digest.slice(0, 12),
      path: join(cache, "blobs", digest),
      entries: keys.map((key) => join(cache, "index", key)),
      neededBy: needs.filter(isNeededBy).map(({ name }) => name),
      isCurrent: named.some((key) => /^node-[a-z]/.test(key) || versions.some((each) => key.includes(`-${each}-`))),
    };
  });
}

const unneeded = (kind: Item["kind"], path: string, isCurrent = false): Item => ({
  kind,
  name: basename(path),
  path,
  entries: [],
  neededBy: [],
  isCurrent,
});

/** The data that a machine's runtime starts with is named after its image, and shares that image's fate. */
function machineImages(cache: string, needs: readonly Need[]): Item[] {
  const folder = join(cache, "machines");
  // A link leads to another cache's images, and that cache's clusters are not known here.
  if (!lstatSync(folder, { throwIfNoEntry: false })?.isDirectory()) return [];
  return namesIn(folder).flatMap((name) => {
    const path = join(folder, name);
    if (/^building$|-[0-9a-f]{12}\.(building|removing)$/.test(name)) return [unneeded("unfinished work", path)];
    const [, image] = /^([a-z]+-(?:amd64|arm64)-[0-9a-f]{12})(?:-runtime-[0-9a-f]{12})?$/.exec(name) ?? [];
    if (!image) return [];
    const neededBy = needs.filter(({ images }) => images.includes(image)).map((need) => need.name);
    return [{ ...unneeded("machine image", path, image === basename(imagePath(cache))), neededBy }];
  });
}

export function inventoryOf(cache: string, needs: readonly Need[]): Item[] {
  const pathsIn = (folder: string): string[] => namesIn(join(cache, folder)).map((name) => join(cache, folder, name));
  const isAbandoned = (path: string): boolean =>
    /\.(tmp|part)$/.test(path) &&
    (lstatSync(path, { throwIfNoEntry: false })?.ctimeMs ?? Date.now()) < Date.now() - hour;
  const unfinished = [...pathsIn("downloads"), ...["blobs", "charmhub/files"].flatMap(pathsIn).filter(isAbandoned)];
  // A cluster keeps its own copy of each chart and charm, but `up` may ask for any of them again.
  const downloads = (kind: Item["kind"], folder: string, isUser: (need: Need) => boolean): Item[] =>
    pathsIn(folder)
      .filter((path) => /\/[0-9a-f]{64}(\.tgz)?$/.test(path))
      .map((path) => ({ ...unneeded(kind, path, true), neededBy: needs.filter(isUser).map(({ name }) => name) }));
  return [
    ...programs(cache, needs),
    ...machineImages(cache, needs),
    ...downloads("chart", "charts", ({ artifacts }) => artifacts.some((id) => id.startsWith("helm@"))),
    ...downloads("charm", "charmhub/files", ({ usesCharmhub }) => !!usesCharmhub),
    ...unfinished.map((path) => unneeded("unfinished work", path)),
  ];
}
