/** The artifacts that are at hand without a download: Keelson's own bundles, the user's files, and those in the cache. */
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { errnoOf, KeelsonError } from "../../basics/errors.ts";
import type { Architecture, Blob } from "../../model/state/entities.ts";
import { sha256 } from "../../system/digest.ts";
import { writeAtomically } from "../../system/files.ts";
import { readNote } from "../cache-note.ts";
import { hostArchitecture, parseId } from "../catalog.ts";
import { diskFull } from "../download.ts";
import { ProgramCache } from "../program-cache.ts";
import type { Bytes } from "../tar.ts";

export interface Directories {
  readonly cache: string;
  /** This directory holds Keelson's own bundles, as `<name>.cjs`. */
  readonly bundles: string;
  /**
   * This directory holds the programs that the user supplies, as `<name>-<version>-<architecture>`. A name with no
   * architecture is for this machine's.
   */
  readonly supplied?: string;
}

const indexEntry = z.object({ sha256: z.string().regex(/^[0-9a-f]{64}$/), size: z.int() });

function keyOf(id: string, architecture: Architecture): string {
  const { name, version } = parseId(id);
  return `${name}-${version}-${architecture}`;
}

/** The cache keeps each file under its digest, and its index leads from an artifact's key to that digest. */
export class Inventory {
  readonly blobs: ProgramCache;

  constructor(private readonly directories: Directories) {
    this.blobs = new ProgramCache(join(directories.cache, "blobs"));
  }

  suppliedFile(name: string, architecture: Architecture): string | undefined {
    const { supplied } = this.directories;
    if (!supplied) return;
    if (!existsSync(supplied))
      throw new KeelsonError("invalid", `KEELSON_ARTIFACTS names ${supplied}, which does not exist`);
    const path = join(supplied, name);
    if (existsSync(`${path}-${architecture}`)) return `${path}-${architecture}`;
    return architecture === hostArchitecture() && existsSync(path) ? path : undefined;
  }

  private localFile(id: string, architecture: Architecture): string | undefined {
    if (!id.includes("@")) return join(this.directories.bundles, `${id}.cjs`);
    const { name, version } = parseId(id);
    return this.suppliedFile(`${name}-${version}`, architecture);
  }

  holds(id: string, architecture: Architecture): boolean {
    return (this.localFile(id, architecture) ?? this.cached(keyOf(id, architecture))) !== undefined;
  }

  async blobOf(id: string, architecture: Architecture): Promise<Blob> {
    const local = this.localFile(id, architecture);
    const blob = local ? await this.adopt(local) : this.cached(keyOf(id, architecture));
    if (!blob) throw new KeelsonError("failed", `${id} vanished from the cache`);
    return blob;
  }

  /** Hashes a file only the first time that it is seen as it is now. */
  async adopt(path: string): Promise<Blob> {
    const { size, mtimeMs, ctimeMs, ino } = statSync(path);
    const key = `file-${sha256(JSON.stringify([path, size, mtimeMs, ctimeMs, ino]))}`;
    return this.cached(key) ?? this.remember(key, path);
  }

  /** `content` is the path of a file, or its bytes. */
  async keep(id: string, architecture: Architecture, content: string | Bytes): Promise<void> {
    await this.remember(keyOf(id, architecture), content);
  }

  cached(key: string): Blob | undefined {
    const blob = readNote(join(this.directories.cache, "index", key), indexEntry);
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

  index(key: string, blob: Blob): Promise<void> {
    return writeAtomically(join(this.directories.cache, "index", key), JSON.stringify(blob), 0o644);
  }
}
