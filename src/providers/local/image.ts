import { existsSync } from "node:fs";
import { chmod, mkdir, rename, rm, symlink } from "node:fs/promises";
import { join } from "node:path";
import { hostArchitecture } from "../../artifacts/catalog.ts";
import { debianArchive } from "../../artifacts/debian-archive.ts";
import type { Progress } from "../../artifacts/download.ts";
import { KeelsonError, messageOf } from "../../basics/errors.ts";
import { sha256 } from "../../system/digest.ts";
import { withLock } from "../../system/file-lock.ts";
import { writeAtomically } from "../../system/files.ts";
import { run } from "../../system/processes/run.ts";
import { type Bootstrapper, bootstrap, bootstrapperFor } from "./bootstrap.ts";
import { machineRecipe, type Recipe } from "./recipe.ts";

export function imagePath(cache: string, recipe = machineRecipe): string {
  return join(
    cache,
    "machines",
    `${recipe.suite}-${hostArchitecture()}-${sha256(JSON.stringify(recipe)).slice(0, 12)}`,
  );
}

const building = "building the machine image, which is done only once";

async function install(recipe: Recipe, bootstrapper: Bootstrapper, work: string, progress: Progress): Promise<void> {
  const { signal } = progress;
  try {
    await bootstrap(recipe, bootstrapper, work, { signal, report: (step) => progress.report(`${building}: ${step}`) });
  } catch (error) {
    signal.throwIfAborted();
    throw new KeelsonError(
      "failed",
      `could not build the machine image: ${messageOf(error)}`,
      `It needs ${debianArchive.url}, directly or through \`http_proxy\`, 1 GB of memory, and 1 GB in KEELSON_CACHE.`,
    );
  }
}

async function customize(recipe: Recipe, root: string): Promise<void> {
  const units = join(root, "etc/systemd/system");
  for (const name of recipe.masked) {
    await rm(join(units, name), { force: true });
    await symlink("/dev/null", join(units, name));
  }
  for (const name of recipe.disabled) await rm(join(units, name), { force: true });
  for (const [path, content] of Object.entries(recipe.files)) await writeAtomically(join(root, path), content, 0o644);
  await rm(join(root, "var/lib/dbus/machine-id"), { force: true });
  await chmod(root, 0o755);
}

/** Builds the image once for a cache. */
export async function ensureImage(
  cache: string,
  progress: Progress,
  recipe = machineRecipe,
  bootstrapper = bootstrapperFor(recipe),
): Promise<void> {
  const image = imagePath(cache, recipe);
  if (existsSync(image)) return;
  const onWait = (): void => progress.report("waiting for another build of the machine image");
  await withLock(join(cache, "machines.lock"), progress.signal, onWait, async () => {
    if (existsSync(image)) return;
    const work = join(cache, "machines", "building");
    const root = join(work, "root");
    progress.report(building);
    await rm(root, { recursive: true, force: true });
    // The image holds setuid programs, which other users of this machine must not reach.
    await mkdir(join(cache, "machines"), { recursive: true, mode: 0o700 });
    await mkdir(work, { recursive: true });
    await install(recipe, bootstrapper, work, progress);
    await customize(recipe, root);
    await run(["sync", "--file-system", root]);
    await rename(root, image);
    await rm(work, { recursive: true });
  });
}
