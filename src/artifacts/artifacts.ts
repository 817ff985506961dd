import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { KeelsonError } from "../basics/errors.ts";
import type { Architecture, Blob } from "../model/state/entities.ts";
import type { Components, Source, SourceChoice } from "../releases/components.ts";
import { runtimeArtifacts } from "../releases/containerd-facts.ts";
import { kubernetesPrograms } from "../releases/kubernetes-facts.ts";
import { releases } from "../releases/releases.ts";
import { systemClock } from "../system/clock.ts";
import { withLock } from "../system/file-lock.ts";
import { findProgram } from "../system/files.ts";
import { cacheDirectory } from "../system/home.ts";
import { type Directories, Inventory } from "./cache/inventory.ts";
import { type AddonSources, imageOf, isImage, type Program, programOf } from "./catalog.ts";
import type { Runtime } from "./choice/own-runtime.ts";
import { probe } from "./choice/probe.ts";
import { chooseSource } from "./choice/source-choice.ts";
import { pinnedRuntime, standInRuntime } from "./choice/stand-in-runtime.ts";
import { debianArchive } from "./debian-archive.ts";
import type { Delivery } from "./delivery.ts";
import type { Progress } from "./download.ts";
import { buildImages } from "./image-builder.ts";
import { debianAnswers } from "./packages/debian.ts";
import type { ProgramCache } from "./program-cache.ts";
import { deliverPrograms, pullImage, type Suppliers } from "./suppliers.ts";

export interface ArtifactSettings extends Suppliers, Directories {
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

const architectures = ["amd64", "arm64"] as const;

/** These show whether a release is at hand. Whoever gathered them gathered the add-ons' too. */
function coreArtifactsOf(components: Components): string[] {
  const { kubernetes, etcd } = components;
  const programs = kubernetesPrograms.map((name) => `${name}@${kubernetes}`);
  return [...programs, `etcd@${etcd}`, ...runtimeArtifacts(components, false)];
}

/** Gets each artifact once: from the user's directory, the cache or a source, in that order. */
export class Artifacts {
  readonly blobs: ProgramCache;
  private readonly inventory: Inventory;

  constructor(
    private readonly settings: ArtifactSettings,
    private readonly addons: AddonSources = { programs: [], images: [] },
  ) {
    this.inventory = new Inventory(settings);
    this.blobs = this.inventory.blobs;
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
    const { inventory } = this;
    const { cache, runtime } = this.settings;
    await mkdir(cache, { recursive: true, mode: 0o700 });
    let choice: Promise<SourceChoice> | undefined;
    const source = (): Promise<SourceChoice> => (choice ??= this.source());
    const standIn = ids.includes("node")
      ? await standInRuntime(architecture, { inventory, runtime, source, current })
      : undefined;
    const exactId = (id: string): string => (id === "node" ? pinnedRuntime : id);
    const wanted = ids.filter((id) => !(id === "node" && standIn)).map(exactId);
    const missing = (): string[] => wanted.filter((id) => !inventory.holds(id, architecture));
    if (missing().length > 0) {
      const onWait = (): void => progress.report("waiting for another download into the same cache");
      await withLock(join(cache, "downloads.lock"), progress.signal, onWait, () =>
        this.obtain(missing(), architecture, progress, source),
      );
    }
    const found = new Map<string, Blob>();
    for (const id of ids)
      found.set(id, (id === "node" && standIn) || (await inventory.blobOf(exactId(id), architecture)));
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
      architectures.some((architecture) =>
        coreArtifactsOf(components).every((id) => this.inventory.holds(id, architecture)),
      );
    return releases.findLast((release) => release[source] && isHeld(release[source]))?.minor;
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
      keep: (id, content) => this.inventory.keep(id, architecture, content),
    };
    const images = ids.filter(isImage).map((id) => imageOf(id, architecture, this.addons));
    const programs = new Map<string, Program>();
    for (const id of ids) if (!isImage(id)) programs.set(id, programOf(id, architecture, this.addons));
    for (const { build } of images)
      if (build && !this.inventory.holds(build.program.id, architecture)) programs.set(build.program.id, build.program);
    await deliverPrograms(this.settings, [...programs.values()], delivery, source);
    for (const image of images) {
      if (!image.build) {
        await pullImage(this.settings, image, delivery);
        continue;
      }
      const { program } = image.build;
      const path = `/${program.name}`;
      const file = this.blobs.pathOf((await this.inventory.blobOf(program.id, architecture)).sha256);
      const config = { Entrypoint: [path, ...image.build.arguments] };
      const layers = [{ files: { [path]: file } }];
      await delivery.keep(image.id, await buildImages([{ name: image.reference, layers, config }], architecture));
    }
  }
}
