import { existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { withLock } from "../../src/system/file-lock.ts";
import { mirrorDirectory } from "./places.ts";

/** `make` is handed a path to write, in a scratch directory of its own. The file appears at `path` only when it is whole. */
export async function makeOnce(path, make) {
  if (existsSync(path)) return;
  const lock = join(mirrorDirectory, "locks", basename(path));
  let hasTold = false;
  const onWait = () => {
    if (!hasTold) console.error(`setup: waiting for another process to make ${basename(path)}`);
    hasTold = true;
  };
  await withLock(lock, new AbortController().signal, onWait, async () => {
    if (existsSync(path)) return;
    const scratch = `${lock}.scratch`;
    await rm(scratch, { recursive: true, force: true });
    await mkdir(scratch);
    await make(join(scratch, "output"));
    await mkdir(dirname(path), { recursive: true });
    await rename(join(scratch, "output"), path);
    await rm(scratch, { recursive: true });
  });
}
