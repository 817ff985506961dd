/** Charms and their resources are uploaded before the plan that uses them is confirmed, so some are never used. */

import type { Blob, StoredCharm } from "../../model/state/entities.ts";
import { filesOf } from "../../model/views/resources.ts";
import { pause } from "../../system/clock.ts";
import type { Dependencies } from "../dependencies.ts";

type UploadNeeds = Pick<Dependencies, "charms" | "store" | "clock">;

const sweepInterval = 10 * 60_000;

async function sweep({ charms, store }: UploadNeeds): Promise<void> {
  await charms.sweep((digest) =>
    store.clusters().some((state) =>
      state
        .all("charm")
        .flatMap(filesOf)
        .some(({ sha256 }) => sha256 === digest),
    ),
  );
}

export async function addUpload(
  deps: UploadNeeds,
  uploader: string,
  content: AsyncIterable<Uint8Array>,
): Promise<StoredCharm> {
  await sweep(deps);
  return deps.charms.add(content, uploader);
}

export async function addResourceUpload(
  deps: UploadNeeds,
  uploader: string,
  content: AsyncIterable<Uint8Array>,
): Promise<Blob> {
  await sweep(deps);
  return deps.charms.addResource(content, uploader);
}

/** Drops unused archives until `signal` aborts. An archive that cannot be removed now is tried again the next time. */
export async function sweepUploads(deps: UploadNeeds, signal: AbortSignal): Promise<void> {
  for (;;) {
    await pause(deps.clock, sweepInterval, signal);
    if (signal.aborted) return;
    await sweep(deps).catch(() => undefined);
  }
}
