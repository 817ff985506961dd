/** Gets programs out of Debian's packages. apt checks each package against the archive's signed index. */
import { lstat, mkdir, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { KeelsonError, messageOf } from "../../basics/errors.ts";
import { run } from "../../system/processes/run.ts";
import type { DebianPackage } from "../catalog.ts";
import type { Delivery } from "../delivery.ts";
import { type AptSettings, withApt } from "./apt.ts";

export interface Packaged {
  readonly id: string;
  readonly version: string;
  readonly debianPackage: DebianPackage;
}

/** Debian puts an epoch before the project's own version, and marks such as `~ds1-6` after it. */
export function projectVersionOf(debianVersion: string): string {
  return debianVersion.replace(/^\d+:/, "").replace(/([+~](ds|dfsg)[\w.]*)?-[^-]*$/, "");
}

export async function debianAnswers(settings: AptSettings): Promise<boolean> {
  try {
    await withApt(settings, undefined, (apt) => apt(["update", "-o", "Acquire::Retries=0"], { timeout: 15_000 }));
    return true;
  } catch {
    return false;
  }
}

async function unpack(
  file: string,
  root: string,
  programs: readonly Packaged[],
  { progress, keep }: Delivery,
): Promise<void> {
  const { signal } = progress;
  const found = (await run(["dpkg-deb", "--field", file, "Version"], { signal })).stdout.trim();
  await run(["dpkg-deb", "--extract", file, root], { signal, timeout: 600_000 });
  for (const { id, version, debianPackage } of programs) {
    const { name, member } = debianPackage;
    if (projectVersionOf(found) !== version)
      throw new KeelsonError(
        "failed",
        `Debian has ${name} ${found}, and not ${version}`,
        "Use a newer Keelson, or supply the program in KEELSON_ARTIFACTS.",
      );
    const path = join(root, member);
    if (!(await lstat(path).catch(() => undefined))?.isFile())
      throw new KeelsonError("failed", `Debian's ${name} ${found} does not hold /${member}`);
    await keep(id, path);
  }
}

export async function fromDebian(
  settings: AptSettings,
  programs: readonly Packaged[],
  delivery: Delivery,
): Promise<void> {
  const { architecture, work, progress } = delivery;
  const names = [...new Set(programs.map(({ debianPackage }) => debianPackage.name))];
  const what = `${names.join(", ")} for ${architecture} from Debian`;
  const unpacked = join(work, "debian");
  const clear = (): Promise<void> => rm(unpacked, { recursive: true, force: true });
  progress.report(`downloading ${what}`);
  await mkdir(work, { recursive: true });
  await clear();
  await withApt(settings, architecture, async (apt, directory) => {
    const limits = { signal: progress.signal, timeout: 3_600_000 };
    try {
      await apt(["update"], limits);
      await apt(["download", ...names], limits);
    } catch (error) {
      progress.signal.throwIfAborted();
      throw new KeelsonError(
        "failed",
        `could not get ${what}: ${messageOf(error)}`,
        "Check the network and apt's proxy, or supply the programs in KEELSON_ARTIFACTS.",
      );
    }
    for (const file of (await readdir(directory)).filter((each) => each.endsWith(".deb"))) {
      const inside = programs.filter(({ debianPackage }) => file.startsWith(`${debianPackage.name}_`));
      await unpack(join(directory, file), unpacked, inside, delivery).finally(clear);
    }
  });
}
