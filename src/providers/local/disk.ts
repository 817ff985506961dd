/** A machine's directory: its overlay's layers, and the files that must be there when it boots. */
import { randomUUID } from "node:crypto";
import { existsSync, lstatSync } from "node:fs";
import { chmod, mkdir, rm, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { agentService, machinePaths } from "../../host/paths.ts";
import { readIfPresent, writeAtomically } from "../../system/files.ts";
import { agentUnit } from "../agent-unit.ts";
import type { AgentInstall } from "../provider.ts";
import { machineRecipe, type Recipe, unrecordedRecipe } from "./recipe.ts";
import { resolvConfHeading } from "./resolvers.ts";
import { plainDirectories } from "./runtime-config.ts";

export interface DiskContents {
  readonly hostname: string;
  readonly address: string;
  readonly resolvConf: string;
  readonly agent: AgentInstall;
}

async function relink(target: string, path: string): Promise<void> {
  await rm(path, { force: true });
  await symlink(target, path);
}

/**
 * A machine keeps the image that it was made from, since its own files make sense only on top of that one. If the cache
 * has lost the image, `imageFrom` is asked for it by the machine's recipe, whichever one new machines get by then.
 */
export async function attachImage(directory: string, imageFrom: (recipe: Recipe) => Promise<string>): Promise<void> {
  const lower = join(directory, "lower");
  if (existsSync(lower)) return;
  const record = join(directory, "recipe.json");
  const hasHadImage = lstatSync(lower, { throwIfNoEntry: false }) !== undefined;
  const recorded = readIfPresent(record);
  const assumed = hasHadImage ? unrecordedRecipe : machineRecipe;
  const recipe = recorded ? (JSON.parse(recorded) as Recipe) : assumed;
  await writeAtomically(record, JSON.stringify(recipe));
  await relink(await imageFrom(recipe), lower);
}

/** The machine must be off, since the layers of a mounted overlay must not be touched. */
export async function prepareDisk(
  directory: string,
  { hostname, address, resolvConf, agent }: DiskContents,
): Promise<void> {
  for (const name of ["upper", "work", "root", ...Object.keys(plainDirectories)])
    await mkdir(join(directory, name), { recursive: true });

  const upper = join(directory, "upper");
  const place = async (path: string): Promise<string> => {
    await mkdir(dirname(join(upper, path)), { recursive: true });
    // These hide the image's directories of the same names, so they need the same modes, whatever the umask.
    for (let parent = dirname(join(upper, path)); parent.length >= upper.length; parent = dirname(parent))
      await chmod(parent, 0o755);
    return join(upper, path);
  };
  const write = async (path: string, content: string, mode = 0o644): Promise<void> =>
    writeAtomically(await place(path), content, mode);
  const link = async (path: string, target: string): Promise<void> => relink(target, await place(path));

  if (!existsSync(join(upper, "etc/machine-id"))) {
    await write("/etc/hostname", `${hostname}\n`);
    await write("/etc/hosts", `127.0.0.1 localhost\n::1 localhost\n${address} ${hostname}\n`);
    await write("/etc/machine-id", `${randomUUID().replaceAll("-", "")}\n`);
  }
  const resolvers = join(upper, "etc/resolv.conf");
  // The machine may have made it a link, which leads somewhere else when it is followed from here.
  const isLink = lstatSync(resolvers, { throwIfNoEntry: false })?.isFile() === false;
  const present = isLink ? undefined : (readIfPresent(resolvers) ?? "");
  if (present === "" || present?.startsWith(resolvConfHeading)) await write("/etc/resolv.conf", resolvConf);
  const unit = `${machinePaths.units}/${agentService}.service`;
  await write(unit, agentUnit);
  await write(machinePaths.agentConfig, JSON.stringify(agent.credentials), 0o600);
  await link(`${machinePaths.units}/multi-user.target.wants/${agentService}.service`, unit);
  await link(machinePaths.agentRuntime, `${machinePaths.sharedBlobs}/${agent.runtime.sha256}`);
  await link(machinePaths.agentBundle, `${machinePaths.sharedBlobs}/${agent.bundle.sha256}`);
}
