/** Keeps in a shared database the files that its entities name, so that any of its controllers can serve them. */

import { createReadStream } from "node:fs";
import type { Blob } from "../model/state/entities.ts";
import type { State, Write } from "../model/state/state.ts";
import { filesOf } from "../model/views/resources.ts";
import type { Database } from "./database.ts";
import type { Keyring } from "./keyring.ts";
import type { Fence, StoreOptions } from "./store.ts";

/** A controller keeps files of one kind in a blob store. */
export interface BlobStore {
  pathOf(sha256: string): string;
  has(blob: Pick<Blob, "sha256">): boolean;
  addStream(content: AsyncIterable<Uint8Array>): Promise<Blob>;
}

const partSize = 2 * 1024 * 1024;
const kinds = ["artifact", "image", "charm"] as const;

/** Names the files in a write as `<store>/<digest>`. A blob store is `programs`, `charms`, or a cluster's UUID. */
function namesIn(cluster: string, write: Write): string[] {
  if (write.kind === "charm" && write.value) return filesOf(write.value).map(({ sha256 }) => `charms/${sha256}`);
  if (write.kind === "image" && write.value) return [`${cluster}/${write.value.blob.sha256}`];
  if (write.kind !== "artifact" || !write.value) return [];
  const { builds = {}, blob, application } = write.value;
  return [...Object.values(builds), blob ?? []]
    .flat()
    .map(({ sha256 }) => `${application ? cluster : "programs"}/${sha256}`);
}

export function namesUsedBy(clusters: readonly State[]): string[] {
  return clusters.flatMap((state) =>
    kinds.flatMap((kind) =>
      state.entries(kind).flatMap(([id, value]) => namesIn(state.cluster.uuid, { kind, id, value } as Write)),
    ),
  );
}

export class BlobTable implements Pick<StoreOptions, "beforeWrite" | "afterWrite"> {
  constructor(
    private readonly database: Database,
    private readonly keyring: Keyring,
    private readonly blobStoreOf: (name: string) => BlobStore,
  ) {}

  /** Files are uploaded first, so that no stored entity names one that only this controller has. */
  readonly beforeWrite = (cluster: string, writes: readonly Write[], fence: Fence): Promise<void> =>
    this.upload(
      writes.flatMap((write) => namesIn(cluster, write)),
      fence,
    );

  /** A controller that has been replaced does not know its successor's files, so the fence keeps it from deleting them. */
  readonly afterWrite = async (writes: readonly Write[], clusters: readonly State[], fence: Fence): Promise<void> => {
    if (!writes.some(({ kind, before }) => before && kinds.some((each) => each === kind))) return;
    const used = ["", ...namesUsedBy(clusters)];
    // A file that cannot be deleted only takes up room, and goes next time.
    await fence((database) => database.deleteFrom("blobs").where("name", "not in", used).execute()).catch(
      () => undefined,
    );
  };

  /** This is for a database that no controller uses yet, and so needs no fence. */
  uploadAll(clusters: readonly State[]): Promise<void> {
    return this.upload(namesUsedBy(clusters), async (body) => void (await body(this.database)));
  }

  /** Copies to this controller what it lacks, of one blob store or of all. */
  async download(only?: string): Promise<void> {
    for (const name of await this.whole()) {
      const [blobStore = "", sha256 = ""] = name.split("/");
      if (blobStore === (only ?? blobStore) && !this.blobStoreOf(blobStore).has({ sha256 }))
        await this.blobStoreOf(blobStore).addStream(this.partsOf(name));
    }
  }

  private async whole(): Promise<Set<string>> {
    return new Set(
      (await this.database.selectFrom("blobs").select("name").where("part", "=", 0).execute()).map(({ name }) => name),
    );
  }

  private async upload(names: readonly string[], fence: Fence): Promise<void> {
    const held = names.length > 0 ? await this.whole() : new Set();
    for (const name of new Set(names)) {
      const [blobStore = "", sha256 = ""] = name.split("/");
      if (held.has(name) || !this.blobStoreOf(blobStore).has({ sha256 })) continue;
      const put = (part: number, bytes: Uint8Array): Promise<void> => {
        const row = { name, part, bytes: this.keyring.sealBytes(bytes, `${name}/${part}`) };
        return fence((database) => database.insertInto("blobs").values(row).execute());
      };
      await fence((database) => database.deleteFrom("blobs").where("name", "=", name).execute());
      let count = 0;
      for await (const bytes of createReadStream(this.blobStoreOf(blobStore).pathOf(sha256), {
        highWaterMark: partSize,
      }))
        await put(++count, bytes as Buffer);
      await put(0, Buffer.from(`${count}`));
    }
  }

  private async *partsOf(name: string): AsyncGenerator<Uint8Array> {
    const read = async (part: number): Promise<Buffer> => {
      const { bytes } = await this.database
        .selectFrom("blobs")
        .select("bytes")
        .where("name", "=", name)
        .where("part", "=", part)
        .executeTakeFirstOrThrow();
      return this.keyring.openBytes(bytes, `${name}/${part}`);
    };
    const count = Number(await read(0));
    for (let part = 1; part <= count; part++) yield read(part);
  }
}
