import { readdir, rm, stat, utimes } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { parse } from "yaml";
import { type CharmMeta, charmMetaSchema, checked } from "../model/charm-meta.ts";
import type { StoredCharm } from "../model/entities.ts";
import { KeelsonError } from "../model/errors.ts";
import { jujuFiles, readJujuMeta } from "../model/juju-metadata.ts";
import type { Blobs } from "./blobs.ts";
import { type CharmEntry, charmLimits, sdkFiles, tooLarge, withCharm } from "./charm-archive.ts";

/** A charm is uploaded before the plan that uses it is confirmed. */
const grace = 3_600_000;
const maxMetaBytes = 1024 * 1024;

async function metaIn(entries: readonly CharmEntry[]): Promise<CharmMeta> {
  const files = new Map<string, string>();
  for (const { path, size, open } of entries) {
    if (![...jujuFiles, sdkFiles.meta].some((name) => name === path)) continue;
    if (size > maxMetaBytes) throw new KeelsonError("invalid", `the charm's ${path} is over 1 MiB`);
    files.set(path, await text(await open()));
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

/** The charm archives of one home. */
export class CharmShelf {
  constructor(readonly blobs: Blobs) {}

  async add(content: AsyncIterable<Uint8Array>): Promise<StoredCharm> {
    const bounded = async function* (): AsyncGenerator<Uint8Array> {
      let size = 0;
      for await (const chunk of content) {
        size += chunk.length;
        if (size > charmLimits.packed) throw tooLarge("packed");
        yield chunk;
      }
    };
    const blob = await this.blobs.addStream(bounded());
    await utimes(this.blobs.pathOf(blob.sha256), new Date(), new Date());
    return this.read(blob.sha256);
  }

  async read(sha256: string): Promise<StoredCharm> {
    const path = this.blobs.pathOf(sha256);
    const { size } = await stat(path).catch(() => {
      throw new KeelsonError("not-found", `the controller has no charm ${sha256.slice(0, 12)}`, "Upload it again.");
    });
    return { blob: { sha256, size }, meta: await withCharm(path, metaIn) };
  }

  async sweep(isUsed: (sha256: string) => boolean): Promise<void> {
    for (const name of await readdir(this.blobs.directory).catch(() => [])) {
      const path = this.blobs.pathOf(name);
      const stats = await stat(path).catch(() => undefined);
      if (stats && Date.now() - stats.mtimeMs > grace && !isUsed(name)) await rm(path, { force: true });
    }
  }
}
