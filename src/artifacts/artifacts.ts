import { existsSync, statSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { errnoOf, KeelsonError } from "../basics/errors.ts";
import type { Architecture, Blob } from "../model/state/entities.ts";
import type { Components, Source, SourceChoice } from "../releases/components.ts";
import { runtimeArtifacts } from "../releases/containerd-facts.ts";
import { kubernetesPrograms } from "../releases/kubernetes-facts.ts";
import { pinnedNode, releases } from "../releases/releases.ts";
import { systemClock } from "../system/clock.ts";
import { sha256 } from "../system/digest.ts";
import { withLock } from "../system/file-lock.ts";
import { findProgram, writeAtomically } from "../system/files.ts";
import { cacheDirectory } from "../system/home.ts";
import { readNote } from "./cache-note.ts";
import { type AddonSources, hostArchitecture, imageOf, isImage, type Program, parseId, programOf } from "./catalog.ts";
import { portabilityProblem, type Runtime } from "./choice/own-runtime.ts";
import { probe } from "./choice/probe.ts";
import { chooseSource } from "./choice/source-choice.ts";
import { debianArchive } from "./debian-archive.ts";
import type { Delivery } from "./delivery.ts";
import { diskFull, type Progress } from "./download.ts";
import { buildImages } from "./image-builder.ts";
import { debianAnswers } from "./packages/debian.ts";
import { ProgramCache } from "./program-cache.ts";
import { deliverPrograms, pullImage, type Suppliers } from "./suppliers.ts";
import type { Bytes } from "./tar.ts";

export interface ArtifactSettings extends Suppliers {
  readonly cache: string;
  /** This directory holds Keelson's own bundles, as `<name>.cjs`. */
  readonly bundles: string;
  /**
   * This directory holds the programs that the user supplies, as `<name>-<version>-<architecture>`. A name with no
   * architecture is for this machine's.
   */
  readonly supplied?: string;
  /** Upstream's downloads can be had if this answers. */
  readonly probeUrl: string;
  readonly runtime: Runtime;
  /** This is the address of another store than the public Charmhub. */
  readonly charmhub?: string;
}

export function settingsFromEnvironment(bundles: string): ArtifactSettings {
  const { KEELSON_ARTIFACTS: supplied, KEELSON_MIRROR: mirror, KEELSON_SOURCE: source } = process.env;
  if (mirror && !(/^https?:\/\/./.test(mirror) && URL.canParse(mirror)))
    throw new KeelsonError("invalid", "KEELSON_MIRROR must be an http:// or https:// URL");
  // Errors name the URL that failed, and every user of a cluster can read them.
  if (mirror && (new URL(mirror).username || new URL(mirror).password || /[?#]/.test(mirror)))
    throw new KeelsonError("invalid", "KEELSON_MIRROR must have no user name, password, query or fragment");
  if (source && source !== "upstream" && source !== "packages")
    throw new KeelsonError("invalid", "KEELSON_SOURCE must be upstream or packages");
  const aptGet = findProgram("apt-get");
  return {
    cache: cacheDirectory(),
    bundles,
    supplied: supplied || undefined,
    source: source === "upstream" || source === "packages" ? source : undefined,
    mirror: mirror || undefined,
    charmhub: process.env.CHARMHUB_URL || undefined,
    micromamba: findProgram("micromamba"),
    apt: aptGet ? { aptGet, archive: debianArchive } : undefined,
    probeUrl: "https://dl.k8s.io/release/stable.txt",
    runtime: process,
  };
}

const indexEntry = z.object({ sha256: z.string().regex(/^[0-9a-f]{64}$/), size: z.int() });

const pinnedRuntime = `node@${pinnedNode}`;
const architectures = ["amd64", "arm64"] as const;

function keyOf(id: string, architecture: Architecture): string {
  const { name, version } = parseId(id);
  return `${name}-${version}-${architecture}`;
}

/** These show whether a release is at hand. Whoever gathered them gathered the add-ons' too. */
function coreArtifactsOf(components: Components): string[] {
  const { kubernetes, etcd } = components;
  const programs = kubernetesPrograms.map((name) => `${name}@${kubernetes}`);
  return [...programs, `etcd@${etcd}`, ...runtimeArtifacts(components, false)];
}

/** Gets each artifact once: from the user's directory, the cache or a source, in that order. */
export class Artifacts {
  readonly blobs: ProgramCache;

  constructor(
    private readonly settings: ArtifactSettings,
    private readonly addons: AddonSources = { programs: [], images: [] },
  ) {
    this.blobs = new ProgramCache(join(settings.cache, "blobs"));
  }

  has(blob: Blob): boolean {
    return this.blobs.has(blob);
  }

  /** Says where new releases come from. It asks the network only if neither the settings nor the cache can tell. */
  source({ afresh = false } = {}): Promise<SourceChoice> {
    const { cache, source, mirror, probeUrl, apt } = this.settings;
    const circumstances = {
      cache,
      source,
      mirror,
      site: new URL(probeUrl).host,
      clock: systemClock,
      heldRelease: (from: Source) => this.heldRelease(from),
      probe: () => probe(probeUrl),
      packagesAnswer: async () => apt !== undefined && (await debianAnswers(apt)),
    };
    return chooseSource(circumstances, afresh);
  }

  /**
   * An id is `<name>@<version>`, `node`, or the bare name of one of Keelson's own bundles. `current` is the Node.js that
   * a cluster already has.
   */
  async fetch(
    ids: readonly string[],
    architecture: Architecture,
    progress: Progress,
    current?: Blob,
  ): Promise<Map<string, Blob>> {
    const { cache } = this.settings;
    await mkdir(cache, { recursive: true, mode: 0o700 });
    let choice: Promise<SourceChoice> | undefined;
    const source = (): Promise<SourceChoice> => (choice ??= this.source());
    const standIn = ids.includes("node") ? await this.standInRuntime(architecture, source, current) : undefined;
    const exactId = (id: string): string => (id === "node" ? pinnedRuntime : id);
    const wanted = ids.filter((id) => !(id === "node" && standIn)).map(exactId);
    const missing = (): string[] => wanted.filter((id) => !this.holds(id, architecture));
    if (missing().length > 0) {
      const onWait = (): void => progress.report("waiting for another download into the same cache");
      await withLock(join(cache, "downloads.lock"), progress.signal, onWait, () =>
        this.obtain(missing(), architecture, progress, source),
      );
    }
    const found = new Map<string, Blob>();
    for (const id of ids) found.set(id, (id === "node" && standIn) || (await this.blobOf(exactId(id), architecture)));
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

  private heldRelease(source: Source): string | undefined {
    const isHeld = (components: Components): boolean =>
      architectures.some((architecture) => coreArtifactsOf(components).every((id) => this.holds(id, architecture)));
    return releases.findLast((release) => release[source] && isHeld(release[source]))?.minor;
  }

  /** Returns the Node.js that machines get in place of the pinned one, which no package has in a portable build. */
  private async standInRuntime(
    architecture: Architecture,
    source: () => Promise<SourceChoice>,
    current: Blob | undefined,
  ): Promise<Blob | undefined> {
    const supplied = this.suppliedFile("node", architecture);
    if (supplied) return this.adopt(supplied);
    if (this.holds(pinnedRuntime, architecture)) return;
    const choice = await source();
    if (choice.source === "upstream") return;
    if (current) return current;
    const { runtime } = this.settings;
    const problem = architecture === hostArchitecture() ? portabilityProblem(runtime) : `is not for ${architecture}`;
    // A cache that is carried to another machine brings the runtime along, under this key.
    const key = `node-${architecture}`;
    const carried = this.cached(key);
    if (problem && carried) return carried;
    if (problem)
      throw new KeelsonError(
        "failed",
        `machines need a Node.js, and ${runtime.execPath} ${problem}. The pinned one is not downloaded, because ${choice.reason}`,
        `Run Keelson with a build from nodejs.org, or put one in KEELSON_ARTIFACTS as node-${architecture}.`,
      );
    const own = await this.adopt(runtime.execPath);
    if (own.sha256 !== carried?.sha256) await this.index(key, own);
    return own;
  }

  private suppliedFile(name: string, architecture: Architecture): string | undefined {
    const { supplied } = this.settings;
    if (!supplied) return;
    if (!existsSync(supplied))
      throw new KeelsonError("invalid", `KEELSON_ARTIFACTS names ${supplied}, which does not exist`);
    const path = join(supplied, name);
    if (existsSync(`${path}-${architecture}`)) return `${path}-${architecture}`;
    return architecture === hostArchitecture() && existsSync(path) ? path : undefined;
  }

  private localFile(id: string, architecture: Architecture): string | undefined {
    if (!id.includes("@")) return join(this.settings.bundles, `${id}.cjs`);
    const { name, version } = parseId(id);
    return this.suppliedFile(`${name}-${version}`, architecture);
  }

  private holds(id: string, architecture: Architecture): boolean {
    return (this.localFile(id, architecture) ?? this.cached(keyOf(id, architecture))) !== undefined;
  }

  private async blobOf(id: string, architecture: Architecture): Promise<Blob> {
    const local = this.localFile(id, architecture);
    const blob = local ? await this.adopt(local) : this.cached(keyOf(id, architecture));
    if (!blob) throw new KeelsonError("failed", `${id} vanished from the cache`);
    return blob;
  }

  /** Hashes a file only the first time that it is seen as it is now. */
  private async adopt(path: string): Promise<Blob> {
    const { size, mtimeMs, ctimeMs, ino } = statSync(path);
    const key = `file-${sha256(JSON.stringify([path, size, mtimeMs, ctimeMs, ino]))}`;
    return this.cached(key) ?? this.remember(key, path);
  }

  private async obtain(
    ids: readonly string[],
    architecture: Architecture,
    progress: Progress,
    source: () => Promise<SourceChoice>,
  ): Promise<void> {
    const delivery: Delivery = {
      architecture,
      work: join(this.settings.cache, "downloads"),
      progress,
      keep: async (id, content) => void (await this.remember(keyOf(id, architecture), content)),
    };
    const images = ids.filter(isImage).map((id) => imageOf(id, architecture, this.addons));
    const programs = new Map<string, Program>();
    for (const id of ids) if (!isImage(id)) programs.set(id, programOf(id, architecture, this.addons));
    for (const { build } of images)
      if (build && !this.holds(build.program.id, architecture)) programs.set(build.program.id, build.program);
    await deliverPrograms(this.settings, [...programs.values()], delivery, source);
    for (const image of images) {
      if (!image.build) {
        await pullImage(this.settings, image, delivery);
        continue;
      }
      const { program } = image.build;
      const path = `/${program.name}`;
      const file = this.blobs.pathOf((await this.blobOf(program.id, architecture)).sha256);
      const config = { Entrypoint: [path, ...image.build.arguments] };
      const layers = [{ files: { [path]: file } }];
      await delivery.keep(image.id, await buildImages([{ name: image.reference, layers, config }], architecture));
    }
  }

  private cached(key: string): Blob | undefined {
    const blob = readNote(join(this.settings.cache, "index", key), indexEntry);
    return blob && this.blobs.has(blob) ? blob : undefined;
  }

  private async remember(key: string, content: string | Bytes): Promise<Blob> {
    try {
      const blob = await (typeof content === "string" ? this.blobs.addFile(content) : this.blobs.addStream(content));
      await this.index(key, blob);
      return blob;
    } catch (error) {
      throw errnoOf(error) === "ENOSPC" ? diskFull() : error;
    }
  }

  private index(key: string, blob: Blob): Promise<void> {
    return writeAtomically(join(this.settings.cache, "index", key), JSON.stringify(blob), 0o644);
  }
}
