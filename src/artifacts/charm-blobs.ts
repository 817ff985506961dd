import { mkdir, readdir, rm, stat, utimes, writeFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { parse } from "yaml";
import { decodeUtf8 } from "../basics/decode.ts";
import { KeelsonError } from "../basics/errors.ts";
import { type CharmMeta, charmMetaSchema, checked } from "../model/charm-meta/charm-meta.ts";
import { jujuFiles, readJujuMeta } from "../model/charm-meta/juju-metadata.ts";
import { inMebibytes, mebibyte } from "../model/state/budgets.ts";
import type { StoredCharm } from "../model/state/entities.ts";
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
    return readJujuMeta(files);
  throw new KeelsonError(
    "invalid",
    "this is not a charm: it has no charm.ts, and no metadata.yaml with dispatch or hooks/",
    "A Juju charm's source must be built first, as by `charmcraft pack`.",
  );
}

/** An archive that is arriving, or that has arrived and that no cluster has taken up yet. */
interface Upload {
  readonly uploader: string;
  size: number;
  sha256?: string;
}

/** The charm archives of one home. */
export class CharmBlobs {
  private readonly uploads = new Set<Upload>();

  constructor(
    readonly blobs: Blobs,
    private readonly quota = defaultQuota,
  ) {}

  /** Keeps an archive if it is a charm. With an `uploader`, it counts against that user's quota until it is used. */
  async add(content: AsyncIterable<Uint8Array>, uploader?: string): Promise<StoredCharm> {
    const upload: Upload = { uploader: uploader ?? "", size: 0 };
    const temporary = temporaryFor(this.blobs.pathOf("upload"));
    if (uploader) this.uploads.add(upload);
    try {
      await mkdir(this.blobs.directory, { recursive: true });
      await writeFile(temporary, this.metered(content, upload));
      const meta = await withCharm(temporary, metaIn);
      const sha256 = await sha256OfFile(temporary);
      // An archive that is here already takes no more room, so a user who is at the quota can still run `up`.
      const isNew = !this.blobs.has({ sha256 });
      if (isNew && uploader) this.refuseOverQuota(uploader, 0);
      const blob = isNew ? await this.blobs.addFile(temporary) : { sha256, size: upload.size };
      await utimes(this.blobs.pathOf(sha256), new Date(), new Date());
      if (isNew) upload.sha256 = sha256;
      return { blob, meta };
    } finally {
      await rm(temporary, { force: true });
      if (!upload.sha256) this.uploads.delete(upload);
    }
  }

  async read(sha256: string): Promise<StoredCharm> {
    const path = this.blobs.pathOf(sha256);
    const { size } = await stat(path).catch(() => {
      throw new KeelsonError("not-found", `the controller has no charm ${sha256.slice(0, 12)}`, "Upload it again.");
    });
    return { blob: { sha256, size }, meta: await withCharm(path, metaIn) };
  }

  /** Removes the archives that are old and unused. */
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

  private async *metered(content: AsyncIterable<Uint8Array>, upload: Upload): AsyncGenerator<Uint8Array> {
    for await (const chunk of content) {
      upload.size += chunk.length;
      if (upload.size > charmLimits.packed) throw tooLarge("packed");
      // Only its end will show whether it is new, so one archive may be on its way beyond the quota.
      if (this.uploads.has(upload)) this.refuseOverQuota(upload.uploader, 1);
      yield chunk;
    }
  }

  private refuseOverQuota(uploader: string, spare: number): void {
    const own = [...this.uploads].filter((upload) => upload.uploader === uploader);
    const bytes = own.reduce((sum, { size }) => sum + size, 0);
    if (bytes <= this.quota.bytes + spare * charmLimits.packed && own.length <= this.quota.archives + spare) return;
    throw new KeelsonError(
      "refused",
      `a user may have at most ${inMebibytes(this.quota.bytes)} or ${this.quota.archives} archives of charms that are uploaded and not deployed`,
      "Deploy them, or try again later: each is dropped an hour after its upload.",
    );
  }
}
