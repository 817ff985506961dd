import { existsSync, readdirSync } from "node:fs";
import type { Blob } from "../model/state/entities.ts";
import { conditionOf, type Expected, seal } from "../system/seal.ts";
import { Blobs } from "./blobs.ts";

/** Blobs that can be fetched again. One that is damaged counts as not there, and is replaced by the next fetch. */
export class ProgramCache extends Blobs {
  override has(blob: Expected): boolean {
    return conditionOf(this.pathOf(blob.sha256), blob) === "intact";
  }

  /** Reads the blob through, and so also finds damage that has left its seal whole. */
  readsTrue(blob: Blob): boolean {
    return conditionOf(this.pathOf(blob.sha256), blob, true) === "intact";
  }

  /** The paths of the files that have been changed. */
  damaged(): string[] {
    const names = existsSync(this.directory) ? readdirSync(this.directory) : [];
    return names
      .filter((name) => /^[0-9a-f]{64}$/.test(name))
      .filter((sha256) => conditionOf(this.pathOf(sha256), { sha256 }) === "damaged")
      .map((sha256) => this.pathOf(sha256));
  }

  protected override prepare(temporary: string, blob: Blob): void {
    seal(temporary, blob);
  }
}
