/** Reads the files and folders that `manifests` lists. */
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { decodeText } from "../../basics/decode.ts";
import { KeelsonError } from "../../basics/errors.ts";
import { nameOf } from "../../clients/kubernetes/applier.ts";
import type { AnyObject } from "../../clients/kubernetes/objects.ts";
import { keyOf } from "../../clients/kubernetes/set-record.ts";
import { contentLimits } from "../../spec/contents.ts";
import { fileError } from "../input/file.ts";
import { objectsInText, type PlacedObject } from "./manifest-text.ts";

const deepest = 16;
const mostEntries = 20_000;
const invalid = (message: string, hint?: string): KeelsonError => new KeelsonError("invalid", message, hint);

function refuseOtherTools(folder: string, names: readonly string[]): void {
  if (names.some((name) => /^(kustomization\.ya?ml|Kustomization)$/.test(name)))
    throw invalid(
      `${folder} is a kustomization, which Keelson does not build`,
      "Write the output of `kubectl kustomize` to a file, and list that.",
    );
  if (names.includes("Chart.yaml")) throw invalid(`${folder} is a Helm chart`, "Put it in `charts`.");
}

/** Gathers the objects of one path after another. Paths are shown as the cluster file has them. */
export class ManifestFiles {
  private readonly found = new Map<string, PlacedObject>();
  private bytes = 0;
  private entries = 0;

  /** `whole` turns a path in the cluster file into an absolute one. */
  constructor(private readonly whole: (path: string) => string) {}

  get objects(): AnyObject[] {
    return [...this.found.values()].map(({ object }) => object);
  }

  /** A path with no object is refused, since a folder that is empty by mistake would have its objects removed. */
  add(path: string): void {
    const before = this.found.size;
    this.visit(path, 0);
    if (this.found.size === before)
      throw invalid(
        `${path} holds no object`,
        "A folder's .yaml, .yml and .json files are read. Add one, or remove the path.",
      );
  }

  private visit(path: string, depth: number): void {
    if (depth > deepest) throw invalid(`${path} is more than ${deepest} folders deep, or in a loop of links`);
    if (++this.entries > mostEntries) throw invalid(`the manifests' folders hold more than ${mostEntries} files`);
    try {
      const stats = statSync(this.whole(path));
      if (stats.isDirectory()) {
        const names = readdirSync(this.whole(path)).sort();
        refuseOtherTools(path, names);
        for (const name of names) if (!name.startsWith(".")) this.visit(join(path, name), depth + 1);
      } else if (stats.isFile() && (depth === 0 || /\.(ya?ml|json)$/i.test(path))) this.read(path, stats.size);
    } catch (error) {
      throw fileError("read", path, error, "Paths are from the cluster file's directory.");
    }
  }

  private read(path: string, size: number): void {
    const { manifestText, objects: mostObjects } = contentLimits;
    this.bytes += size;
    if (this.bytes > manifestText) throw invalid(`with ${path}, the manifests are over ${manifestText / 2 ** 20} MiB`);
    for (const placed of objectsInText(decodeText(readFileSync(this.whole(path)), path, manifestText), path)) {
      const { object, place } = placed;
      const earlier = this.found.get(keyOf(object));
      if (earlier) throw invalid(`${place}: ${nameOf(object)} is also at ${earlier.place}`, "Remove one.");
      this.found.set(keyOf(object), placed);
      if (this.found.size > mostObjects) throw invalid(`${place}: the manifests hold more than ${mostObjects} objects`);
    }
  }
}
