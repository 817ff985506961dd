import { createReadStream, createWriteStream } from "node:fs";
import { mkdir, readdir, rename, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { errnoOf } from "../../../basics/errors.ts";
import type { StoredFile } from "../../../model/backup/schedule.ts";
import { pipeToFile, syncDirectory } from "../../../system/files.ts";
import type { BackupStore } from "./store.ts";

function unlessMissing(error: unknown): undefined {
  if (errnoOf(error) !== "ENOENT") throw error;
}

/** A folder on this machine. It is made when the first backup is written. */
export class FolderStore implements BackupStore {
  constructor(
    private readonly directory: string,
    private readonly signal?: AbortSignal,
  ) {}

  addressOf(name: string): string {
    return join(this.directory, name);
  }

  async list(prefix: string): Promise<StoredFile[]> {
    const files: StoredFile[] = [];
    for (const name of (await readdir(this.directory).catch(unlessMissing)) ?? []) {
      const stats = name.startsWith(prefix) ? await stat(this.addressOf(name)).catch(unlessMissing) : undefined;
      if (stats?.isFile()) files.push({ name, bytes: stats.size });
    }
    return files;
  }

  async write(name: string, content: AsyncIterable<Uint8Array>): Promise<void> {
    await mkdir(this.directory, { recursive: true, mode: 0o700 });
    try {
      const options = { flags: "wx", mode: 0o600, flush: true, signal: this.signal };
      await pipeToFile(content, createWriteStream(this.partialOf(name), options));
      await rename(this.partialOf(name), this.addressOf(name));
      await syncDirectory(this.directory);
    } finally {
      await this.discardPartial(name);
    }
  }

  async *read(name: string): AsyncGenerator<Uint8Array> {
    yield* createReadStream(this.addressOf(name), { highWaterMark: 1 << 20, signal: this.signal });
  }

  remove(name: string): Promise<void> {
    return rm(this.addressOf(name), { force: true });
  }

  discardPartial(name: string): Promise<void> {
    return rm(this.partialOf(name), { force: true });
  }

  private partialOf(name: string): string {
    return this.addressOf(`.${name}.partial`);
  }
}
