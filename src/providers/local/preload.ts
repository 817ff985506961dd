/** A runtime's data with the cluster's own images unpacked. It is made once for a cache, and each machine starts from it. */
import { existsSync } from "node:fs";
import { copyFile, mkdir, readdir, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { requireEngine } from "../../engines/index.ts";
import { machinePaths, searchPath } from "../../host/paths.ts";
import type { Blob } from "../../model/state/entities.ts";
import type { Components } from "../../releases/components.ts";
import type { Spec } from "../../spec/spec.ts";
import { sha256 } from "../../system/digest.ts";
import { withLock } from "../../system/file-lock.ts";
import { contained } from "../../system/processes/contained.ts";
import { run } from "../../system/processes/run.ts";
import { imagePath } from "./image.ts";

/** The image is only read: all that the script can write to is scratch, or the result. */
const enter = `umask 022; root=$1
mount --bind -o ro "$root" "$root"
for path in run tmp var/lib opt; do mount -t tmpfs scratch "$root/$path"; done
mount -t proc proc "$root/proc"
mkdir -p "$root${machinePaths.runtimeData}" "$root${machinePaths.sharedBlobs}"
mount --bind "$2" "$root${machinePaths.runtimeData}"
mount --bind -o ro "$3" "$root${machinePaths.sharedBlobs}"
mount --bind /dev/null "$root/dev/null"
exec chroot "$root" /usr/bin/env -i PATH=${searchPath} sh -ec "$4"`;

/** Returns nothing if there is none to be had. Machines then import their images, as all others do. */
export async function ensurePreload(
  cache: string,
  spec: Spec,
  components: Components | undefined,
  blobOf: (id: string) => Blob | undefined,
): Promise<string | undefined> {
  const pathOf = (id: string): string => `${machinePaths.sharedBlobs}/${blobOf(id)?.sha256}`;
  const script = components && requireEngine(spec).preload?.(spec, components, pathOf);
  if (!script) return;
  // The script names each program by its digest, so a runtime gets only the data that it has written itself.
  const path = `${imagePath(cache)}-runtime-${sha256(script).slice(0, 12)}`;
  const build = async (): Promise<void> => {
    if (existsSync(path)) return;
    const work = `${path}.building`;
    await rm(work, { recursive: true, force: true });
    await mkdir(work);
    const mounts = [imagePath(cache), work, join(cache, "blobs")];
    await run([...contained, "--net", "sh", "-ec", enter, "sh", ...mounts, script]);
    await run(["sync", "--file-system", work]);
    await rename(work, path);
  };
  if (!existsSync(path))
    await withLock(join(cache, "machines.lock"), new AbortController().signal, () => undefined, build).catch(
      () => undefined,
    );
  return existsSync(path) ? path : undefined;
}

/** Only the preload's databases are ever written to, so the rest is linked where the two are on one file system. */
export async function copyPreload(preload: string, target: string): Promise<void> {
  const work = join(dirname(target), `.${basename(target)}`);
  const copy = async (how: string): Promise<unknown> => {
    await rm(work, { recursive: true, force: true });
    await mkdir(dirname(work), { recursive: true });
    return run(["cp", "--archive", how, preload, work]);
  };
  await copy("--link").catch(() => copy("--reflink=auto"));
  for (const name of (await readdir(work, { recursive: true })).filter((each) => each.endsWith(".db"))) {
    await rm(join(work, name));
    await copyFile(join(preload, name), join(work, name));
  }
  await rename(work, target);
}
