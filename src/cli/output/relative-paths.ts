/** Paths for files that users keep and share, in which an absolute one would be right on this machine alone. */
import { readlinkSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, relative } from "node:path";

const leadsUp = (path: string): boolean => path === ".." || path.startsWith("../");

export function pathFrom(directory: string, path: string): string {
  const way = relative(directory, path);
  return way === "" ? "." : leadsUp(way) ? way : `./${way}`;
}

/** What a user keeps in a hidden folder of their home, such as an SSH key, does not move with the cluster file. */
export function clusterFilePath(directory: string, path: string, home = homedir()): string {
  if (!isAbsolute(path)) return path;
  const fromFile = pathFrom(directory, path);
  const fromHome = relative(home, path);
  const isInHome = fromHome !== "" && !leadsUp(fromHome);
  const staysWithHome = fromHome.startsWith(".") || leadsUp(relative(home, directory));
  return leadsUp(fromFile) && isInHome && staysWithHome ? `~/${fromHome}` : fromFile;
}

/** Returns the directory of the file that standard output goes to. With a pipe or a terminal, it is the working one. */
export function outputDirectory(): string {
  try {
    const target = readlinkSync("/proc/self/fd/1");
    if (isAbsolute(target) && statSync(target).isFile()) return dirname(target);
  } catch {
    // Only Linux can tell.
  }
  return process.cwd();
}
