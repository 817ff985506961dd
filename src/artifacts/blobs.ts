import { constants, existsSync } from "node:fs";
import { chmod, copyFile, mkdir, open, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Blob } from "../model/state/entities.ts";
import { sha256OfFile, temporaryFor } from "../system/files.ts";

/** Keeps files under the SHA-256 of their content. A file is there whole, or not at all. */
export class Blobs {
  constructor(readonly directory: string) {}

  pathOf(sha256: string): string {
    return join(this.directory, sha256);
  }

  has({ sha256 }: Pick<Blob, "sha256">): boolean {
    return existsSync(this.pathOf(sha256));
  }

  addFile(path: string): Promise<Blob> {
    return this.add((temporary) => copyFile(path, temporary, constants.COPYFILE_FICLONE));
  }

  /** The file must be in this directory already, and is gone from its path afterwards. */
  takeFile(path: string): Promise<Blob> {
    return this.add((temporary) => rename(path, temporary));
  }

  addStream(content: AsyncIterable<Uint8Array>): Promise<Blob> {
    return this.add((temporary) => writeFile(temporary, content));
  }

  remove({ sha256 }: Blob): Promise<void> {
    return rm(this.pathOf(sha256), { force: true });
  }

  /** This is called just before a new file is given its name. */
  protected prepare(_temporary: string, _blob: Blob): void {}

  private async add(fill: (temporary: string) => Promise<void>): Promise<Blob> {
    await mkdir(this.directory, { recursive: true });
    const temporary = temporaryFor(this.pathOf("incoming"));
    try {
      await fill(temporary);
      const blob = { sha256: await sha256OfFile(temporary), size: (await stat(temporary)).size };
      if (this.has(blob)) return blob;
      await chmod(temporary, 0o555);
      this.prepare(temporary, blob);
      const file = await open(temporary);
      await file.datasync().finally(() => file.close());
      await rename(temporary, this.pathOf(blob.sha256));
      return blob;
    } finally {
      await rm(temporary, { force: true });
    }
  }
}
