import { readdirSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { KeelsonError, messageOf } from "../../basics/errors.ts";
import { run } from "../../system/processes/run.ts";
import type { Program } from "../catalog.ts";
import type { Delivery } from "../delivery.ts";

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
  micromamba: string | undefined,
  programs: readonly Program[],
  { architecture, work, progress, keep }: Delivery,
): Promise<void> {
  const packages = [...new Set(programs.map(({ condaPackage, version }) => `${condaPackage}==${version}`))];
  const root = join(work, "conda");
  const prefix = join(work, "conda", "environment");
  const what = `${packages.join(", ").replaceAll("==", " ")} for ${architecture} from conda-forge`;
  if (!micromamba)
    throw new KeelsonError(
      "failed",
      `could not get ${what}: micromamba is not on PATH`,
      "Install it, or use the projects' own downloads with KEELSON_SOURCE=upstream or KEELSON_MIRROR.",
    );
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
      "Check the version and the network. conda-forge has few versions, and fewer for arm64. The projects' own downloads have them all: set KEELSON_SOURCE=upstream or KEELSON_MIRROR.",
    );
  } finally {
    clearInterval(meter);
  }
  for (const program of programs) {
    progress.report(`downloading ${what}: storing ${program.name}`);
    await keep(program.id, join(prefix, "bin", program.name));
  }
  // This also takes the environment off the list in the user's home.
  await run([micromamba, "env", "remove", "--yes", "--root-prefix", root, "--prefix", prefix], { mayFail: true });
  // The packages stay until now, so that a fetch that was interrupted finds those that it had finished.
  await rm(root, { recursive: true, force: true });
}
