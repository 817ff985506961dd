/** The home remembers which files `kubeconfig --merge` has written to, since `down` may run with another KUBECONFIG. */
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { describeError } from "../../basics/errors.ts";
import { readIfPresent, writeAtomically } from "../../system/files.ts";
import { homeAt } from "../../system/home.ts";
import { note, printable } from "../output/output.ts";

const recordOf = (cluster: string): string =>
  join(homeAt().directory, "kubeconfigs", `${encodeURIComponent(cluster)}.json`);

const pathsIn = (cluster: string): string[] => JSON.parse(readIfPresent(recordOf(cluster)) ?? "[]");

export function rememberMerge(cluster: string, path: string): Promise<void> {
  return writeAtomically(recordOf(cluster), JSON.stringify([...new Set([...pathsIn(cluster), path])]));
}

/** A kubeconfig that cannot be edited is no reason for `down` to fail. */
export async function forgetMerges(cluster: string): Promise<void> {
  try {
    const paths = pathsIn(cluster);
    if (paths.length === 0) return;
    const { removeEntries } = await import("./own-entries.ts");
    for (const context of await removeEntries(paths, { home: homeAt().directory, cluster }))
      note(printable(`  - context ${context}`));
    await rm(recordOf(cluster), { force: true });
  } catch (error) {
    const again = `\`keelson down ${cluster} --if-exists\` tries again.`;
    note(printable(`! its context is still in your kubeconfig: ${describeError(error)} ${again}`));
  }
}
