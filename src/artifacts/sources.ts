/** The two ways to get programs that are not in the cache. Each hands every program to `keep` as a file. */

import { readdirSync, statSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { KeelsonError, messageOf } from "../basics/errors.ts";
import type { Architecture } from "../model/state/entities.ts";
import { run } from "../system/processes/run.ts";
import type { Program } from "./catalog.ts";
import { download, type Progress, publishedDigest } from "./download.ts";

export type Keep = (program: Program, path: string) => Promise<void>;

/** micromamba shows its progress only on a terminal, so it is read off the packages as they grow. */
function downloadedIn(directory: string): string {
  try {
    const packages = readdirSync(directory, { recursive: true, encoding: "utf8" }).filter((name) =>
      /\.(conda|bz2)$/.test(name),
    );
    return `: ${Math.round(packages.reduce((sum, name) => sum + statSync(join(directory, name)).size, 0) / 1e6)} MB`;
  } catch {
    // Its files come and go while it works.
    return "";
  }
}

/** micromamba checks each package against the SHA-256 in the channel's index. */
export async function fromCondaForge(
  micromamba: string,
  architecture: Architecture,
  programs: readonly Program[],
  work: string,
  progress: Progress,
  keep: Keep,
): Promise<void> {
  const packages = [...new Set(programs.map(({ condaPackage, version }) => `${condaPackage}==${version}`))];
  const root = join(work, "conda");
  const prefix = join(work, "conda", "environment");
  const what = `${packages.join(", ").replaceAll("==", " ")} for ${architecture} from conda-forge`;
  await rm(prefix, { recursive: true, force: true });
  progress.report(`downloading ${what}`);
  const flags = ["--yes", "--no-deps", "--override-channels", "--channel", "conda-forge"];
  flags.push("--platform", architecture === "amd64" ? "linux-64" : "linux-aarch64");
  const downloads = join(root, "packages");
  const meter = setInterval(() => progress.report(`downloading ${what}${downloadedIn(downloads)}`), 500);
  try {
    const env = { CONDA_PKGS_DIRS: downloads };
    await run([micromamba, "create", "--root-prefix", root, "--prefix", prefix, ...flags, ...packages], {
      env,
      signal: progress.signal,
      timeout: 3_600_000,
    });
  } catch (error) {
    progress.signal.throwIfAborted();
    throw new KeelsonError(
      "failed",
      `could not get ${what}: ${messageOf(error)}`,
      "Check the version and the network. Without micromamba on PATH, Keelson uses the projects' own downloads.",
    );
  } finally {
    clearInterval(meter);
  }
  for (const program of programs) {
    progress.report(`storing ${program.name} ${program.version}`);
    await keep(program, join(prefix, "bin", program.name));
  }
  // This also takes the environment off the list in the user's home.
  await run([micromamba, "env", "remove", "--yes", "--root-prefix", root, "--prefix", prefix], { mayFail: true });
  // The packages stay until now, so that a fetch that was interrupted finds those that it had finished.
  await rm(root, { recursive: true, force: true });
}

/** With a mirror, `https://host/path` is fetched as `<mirror>/host/path`. */
export async function fromReleases(
  mirror: string | undefined,
  programs: readonly Program[],
  work: string,
  progress: Progress,
  keep: Keep,
): Promise<void> {
  const locate = (url: string): string => (mirror ? url.replace("https:/", () => mirror.replace(/\/+$/, "")) : url);
  for (const url of new Set(programs.map(({ release }) => release.url))) {
    const inside = programs.filter(({ release }) => release.url === url);
    const digest = await publishedDigest(locate(inside[0]?.release.checksums ?? ""), url, progress.signal);
    const path = join(work, `${digest}.part`);
    const unpacked = join(work, "unpacked");
    await download(locate(url), digest, path, progress);
    for (const program of inside) {
      const { member } = program.release;
      if (member) {
        await mkdir(unpacked, { recursive: true });
        await run(["tar", "--no-same-owner", "-xzf", path, "-C", unpacked, member], { signal: progress.signal });
      }
      await keep(program, member ? join(unpacked, member) : path);
    }
    await rm(unpacked, { recursive: true, force: true });
    await rm(path);
  }
}
