import { existsSync, statSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { KeelsonError } from "../basics/errors.ts";
import type { Architecture, Blob } from "../model/state/entities.ts";
import { sha256 } from "../system/digest.ts";
import { withLock } from "../system/file-lock.ts";
import { findProgram, readIfPresent, writeAtomically } from "../system/files.ts";
import { cacheDirectory } from "../system/home.ts";
import { hostArchitecture, type Program, type ProgramSource, programOf } from "./catalog.ts";
import type { Progress } from "./download.ts";
import { ProgramCache } from "./program-cache.ts";
import { fromCondaForge, fromReleases } from "./sources.ts";

export interface ArtifactSettings {
  readonly cache: string;
  /** This directory holds Keelson's own bundles, as `<name>.cjs`. */
  readonly bundles: string;
  /**
   * This directory holds the programs that the user supplies, as `<name>-<version>-<architecture>`. A name with no
   * architecture is for this machine's.
   */
  readonly supplied?: string;
  readonly micromamba?: string;
  readonly mirror?: string;
}

export function settingsFromEnvironment(bundles: string): ArtifactSettings {
  const { KEELSON_ARTIFACTS: supplied, KEELSON_MIRROR: mirror } = process.env;
  if (mirror && !/^https?:\/\/./.test(mirror))
    throw new KeelsonError("invalid", "KEELSON_MIRROR must be an http:// or https:// URL");
  return {
    cache: cacheDirectory(),
    bundles,
    supplied: supplied || undefined,
    micromamba: mirror ? undefined : findProgram("micromamba"),
    mirror: mirror || undefined,
  };
}

/** A Node.js that a distribution has linked to its own libraries would not run on another machine. */
function runtimeIsPortable(): boolean {
  const shared = Object.entries(process.config.variables).some(
    ([name, value]) => name.startsWith("node_shared") && String(value) === "true",
  );
  return process.platform === "linux" && !shared;
}

const keyOf = ({ name, version }: Program, architecture: Architecture): string => `${name}-${version}-${architecture}`;
const spareRuntime = (architecture: Architecture): string => `node-${architecture}`;

/** Gets each program once: from the user's directory, the cache, conda-forge or its project, in that order. */
export class Artifacts {
  readonly blobs: ProgramCache;

  /** `sources` tell of programs beyond the catalog's, which are the add-ons'. */
  constructor(
    private readonly settings: ArtifactSettings,
    private readonly sources: readonly ProgramSource[] = [],
  ) {
    this.blobs = new ProgramCache(join(settings.cache, "blobs"));
  }

  has(blob: Blob): boolean {
    return this.blobs.has(blob);
  }

  /** An id is `<name>@<version>`, or the bare name of one of Keelson's own parts. */
  async fetch(ids: readonly string[], architecture: Architecture, progress: Progress): Promise<Map<string, Blob>> {
    await mkdir(this.settings.cache, { recursive: true, mode: 0o700 });
    const found = new Map<string, Blob>();
    const wanted = new Map<string, Program>();
    for (const id of ids) {
      const local = this.localFile(id, architecture);
      const program = (): Program =>
        programOf(id === "node" ? `node@${process.versions.node}` : id, architecture, this.sources);
      const blob = local ? await this.adopt(local) : this.cached(keyOf(program(), architecture));
      if (blob) found.set(id, blob);
      else wanted.set(id, program());
    }
    // Any runtime that another machine left in the cache runs the agent, so an air gap needs no download of this one's.
    const spare = wanted.has("node") ? this.cached(spareRuntime(architecture)) : undefined;
    if (spare) {
      wanted.delete("node");
      found.set("node", spare);
    }
    const missing = (): Program[] => [...wanted.values()].filter((each) => !this.cached(keyOf(each, architecture)));
    if (wanted.size > 0) {
      const onWait = (): void => progress.report("waiting for another download into the same cache");
      await withLock(join(this.settings.cache, "downloads.lock"), progress.signal, onWait, () =>
        this.obtain(missing(), architecture, progress),
      );
    }
    for (const [id, program] of wanted) {
      const blob = this.cached(keyOf(program, architecture));
      if (!blob) throw new KeelsonError("failed", `${id} vanished from the cache`);
      found.set(id, blob);
    }
    const runtime = found.get("node");
    if (runtime && runtime.sha256 !== this.cached(spareRuntime(architecture))?.sha256)
      await this.index(spareRuntime(architecture), runtime);
    return found;
  }

  /** Fetches without trusting the seals of these programs, and clears the cache of whatever else is damaged. */
  async fetchThoroughly(
    ids: readonly string[],
    architecture: Architecture,
    progress: Progress,
  ): Promise<Map<string, Blob>> {
    for (const path of this.blobs.damaged()) await rm(path, { force: true });
    const blobs = await this.fetch(ids, architecture, progress);
    const rotten = [...blobs.values()].filter((blob) => !this.blobs.readsTrue(blob));
    for (const blob of rotten) await this.blobs.remove(blob);
    return rotten.length > 0 ? this.fetch(ids, architecture, progress) : blobs;
  }

  private localFile(id: string, architecture: Architecture): string | undefined {
    const isOwn = architecture === hostArchitecture();
    if (id === "node" && isOwn && runtimeIsPortable()) return process.execPath;
    if (id !== "node" && !id.includes("@")) return join(this.settings.bundles, `${id}.cjs`);
    const { supplied } = this.settings;
    if (!supplied) return;
    if (!existsSync(supplied))
      throw new KeelsonError("invalid", `KEELSON_ARTIFACTS names ${supplied}, which does not exist`);
    const path = join(supplied, id.replace("@", "-"));
    if (existsSync(`${path}-${architecture}`)) return `${path}-${architecture}`;
    return isOwn && existsSync(path) ? path : undefined;
  }

  /** Hashes a file only the first time that it is seen as it is now. */
  private async adopt(path: string): Promise<Blob> {
    const { size, mtimeMs, ctimeMs, ino } = statSync(path);
    const key = `file-${sha256(JSON.stringify([path, size, mtimeMs, ctimeMs, ino]))}`;
    return this.cached(key) ?? this.remember(key, path);
  }

  private async obtain(programs: readonly Program[], architecture: Architecture, progress: Progress): Promise<void> {
    const { cache, micromamba, mirror } = this.settings;
    const work = join(cache, "downloads");
    const keep = async (program: Program, path: string): Promise<void> => {
      await this.remember(keyOf(program, architecture), path);
    };
    const packaged = programs.filter((program) => micromamba && program.condaPackage);
    if (micromamba && packaged.length > 0)
      await fromCondaForge(micromamba, architecture, packaged, work, progress, keep);
    const released = programs.filter((program) => !packaged.includes(program));
    await fromReleases(mirror, released, work, progress, keep);
  }

  private cached(key: string): Blob | undefined {
    const entry = readIfPresent(join(this.settings.cache, "index", key));
    const blob = entry ? (JSON.parse(entry) as Blob) : undefined;
    return blob && this.blobs.has(blob) ? blob : undefined;
  }

  private async remember(key: string, path: string): Promise<Blob> {
    const blob = await this.blobs.addFile(path);
    await this.index(key, blob);
    return blob;
  }

  private index(key: string, blob: Blob): Promise<void> {
    return writeAtomically(join(this.settings.cache, "index", key), JSON.stringify(blob), 0o644);
  }
}
