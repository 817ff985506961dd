import { mkdir, readdir, rm, stat, utimes, writeFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { parse } from "yaml";
import { decodeUtf8 } from "../basics/decode.ts";
import { KeelsonError } from "../basics/errors.ts";
import { builtPythonOf } from "../model/charm-meta/built-python.ts";
import { type CharmMeta, charmMetaSchema, checked } from "../model/charm-meta/charm-meta.ts";
import { jujuFiles, readJujuMeta } from "../model/charm-meta/juju-metadata.ts";
import { inMebibytes, maxResourceBytes, mebibyte, resourceTooLarge } from "../model/state/budgets.ts";
import type { Blob, StoredCharm } from "../model/state/entities.ts";
import { sha256OfFile, temporaryFor } from "../system/files.ts";
import type { Blobs } from "./blobs.ts";
import { type CharmEntry, charmLimits, sdkFiles, tooLarge, withCharm } from "./charm-archive.ts";

/** A charm is uploaded before the plan that uses it is confirmed. */
const grace = 3_600_000;
const defaultQuota = { bytes: 2048 * mebibyte, archives: 200 };
const maxMetaBytes = 1024 * 1024;

async function metaIn(entries: readonly CharmEntry[]): Promise<CharmMeta> {
  const files = new Map<string, string>();
  for (const { path, size, open } of entries) {
    if (![...jujuFiles, sdkFiles.meta].some((name) => name === path)) continue;
    if (size > maxMetaBytes) throw new KeelsonError("invalid", `the charm's ${path} is over 1 MiB`);
    files.set(path, decodeUtf8(await buffer(await open()), `the charm's ${path}`));
  }
  const own = files.get(sdkFiles.meta);
  if (own !== undefined) return checked(charmMetaSchema, parse(own), "charm.ts");
  if (files.has("metadata.yaml") && entries.some(({ path }) => /^(dispatch$|hooks\/)/.test(path)))
    return { ...readJujuMeta(files), python: builtPythonOf(entries.map(({ path }) => path)) };
  throw new KeelsonError(
    "invalid",
    "this is not a charm: it has no charm.ts, and no metadata.yaml with dispatch or hooks/",
    "A Juju charm's source must be built first, as by `charmcraft pack`.",
  );
}

/** A file that is arriving, or that has arrived and that no cluster has taken up yet. */
interface Upload {
  readonly uploader: string;
  size: number;
  sha256?: string;
}

interface Limit {
  readonly bytes: number;
  refusal(): KeelsonError;
}

const archiveLimit: Limit = { bytes: charmLimits.packed, refusal: () => tooLarge("packed") };
const resourceLimit: Limit = { bytes: maxResourceBytes, refusal: () => new KeelsonError("invalid", resourceTooLarge) };

/** The charm archives of one home, and the files of their resources. */
export class CharmBlobs {
  private readonly uploads = new Set<Upload>();

  constructor(
    readonly blobs: Blobs,
    private readonly quota = defaultQuota,
  ) {}

  /** Keeps an archive if it is a charm. With an `uploader`, it counts against that user's quota until it is used. */
  async add(content: AsyncIterable<Uint8Array>, uploader?: string): Promise<StoredCharm> {
    const [blob, meta] = await this.keep(content, archiveLimit, uploader, (path) => withCharm(path, metaIn));
    return { blob, meta };
  }

  /** Keeps a resource's file, whatever it holds, under the same quota. */
  async addResource(content: AsyncIterable<Uint8Array>, uploader?: string): Promise<Blob> {
    const [blob] = await this.keep(content, resourceLimit, uploader, async () => undefined);
    return blob;
  }

  async find(sha256: string, what = "resource"): Promise<Blob> {
    const { size } = await stat(this.blobs.pathOf(sha256)).catch(() => {
      throw new KeelsonError("not-found", `the controller has no ${what} ${sha256.slice(0, 12)}`, "Upload it again.");
    });
    return { sha256, size };
  }

  /** Stands for another upload of a file that is here already, so that the sweep leaves it for as long again. */
  async reuse(sha256: string): Promise<Blob> {
    const blob = await this.find(sha256);
    await utimes(this.blobs.pathOf(sha256), new Date(), new Date());
    return blob;
  }

  async read(sha256: string): Promise<StoredCharm> {
    return { blob: await this.find(sha256, "charm"), meta: await withCharm(this.blobs.pathOf(sha256), metaIn) };
  }

  /** Removes the files that are old and unused. */
  async sweep(isUsed: (sha256: string) => boolean): Promise<void> {
    for (const name of await readdir(this.blobs.directory).catch(() => [])) {
      const path = this.blobs.pathOf(name);
      const stats = await stat(path).catch(() => undefined);
      if (stats && Date.now() - stats.mtimeMs > grace && !isUsed(name)) await rm(path, { force: true });
    }
    for (const upload of this.uploads) {
      const { sha256 } = upload;
      if (sha256 && (isUsed(sha256) || !this.blobs.has({ sha256 }))) this.uploads.delete(upload);
    }
  }

  /** `inspect` reads the whole file before it is kept, and throws to refuse it. */
  private async keep<Finding>(
    content: AsyncIterable<Uint8Array>,
    limit: Limit,
    uploader: string | undefined,
    inspect: (path: string) => Promise<Finding>,
  ): Promise<[Blob, Finding]> {
    const upload: Upload = { uploader: uploader ?? "", size: 0 };
    const temporary = temporaryFor(this.blobs.pathOf("upload"));
    if (uploader) this.uploads.add(upload);
    try {
      await mkdir(this.blobs.directory, { recursive: true });
      await writeFile(temporary, this.metered(content, upload, limit));
      const finding = await inspect(temporary);
      const sha256 = await sha256OfFile(temporary);
      // A file that is here already takes no more room, so a user who is at the quota can still run `up`.
      const isNew = !this.blobs.has({ sha256 });
      if (isNew && uploader) this.refuseOverQuota(uploader);
      const blob = isNew ? await this.blobs.takeFile(temporary) : { sha256, size: upload.size };
      await utimes(this.blobs.pathOf(sha256), new Date(), new Date());
      if (isNew) upload.sha256 = sha256;
      return [blob, finding];
    } finally {
      await rm(temporary, { force: true });
      if (!upload.sha256) this.uploads.delete(upload);
    }
  }

  private async *metered(content: AsyncIterable<Uint8Array>, upload: Upload, limit: Limit): AsyncGenerator<Uint8Array> {
    for await (const chunk of content) {
      upload.size += chunk.length;
      if (upload.size > limit.bytes) throw limit.refusal();
      // Only its end will show whether it is new, so one file may be on its way beyond the quota.
      if (this.uploads.has(upload)) this.refuseOverQuota(upload.uploader, { bytes: limit.bytes, archives: 1 });
      yield chunk;
    }
  }

  private refuseOverQuota(uploader: string, spare = { bytes: 0, archives: 0 }): void {
    const own = [...this.uploads].filter((upload) => upload.uploader === uploader);
    const bytes = own.reduce((sum, { size }) => sum + size, 0);
    if (bytes <= this.quota.bytes + spare.bytes && own.length <= this.quota.archives + spare.archives) return;
    throw new KeelsonError(
      "refused",
      `a user may have at most ${inMebibytes(this.quota.bytes)} or ${this.quota.archives} archives of charms and resources that are uploaded and not deployed`,
      "Deploy them, or try again later: each is dropped an hour after its upload.",
    );
  }
}
