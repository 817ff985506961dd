/** Whether the folders that a file mounts are there, and safe from all that Keelson deletes. */
import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join } from "node:path";
import { quote } from "../../../basics/suggest.ts";
import { liesIn, type Mount } from "../../../spec/sharing/mounts.ts";
import { fieldProblem, problem } from "../../preflight.ts";
import type { Finding } from "../../provider.ts";

export interface OwnFolders {
  readonly home: string;
  readonly cache: string;
}

const field = "provider.mounts";

/** Follows links as far as the path exists. A home is made only by its first cluster. */
const resolved = (path: string): string =>
  existsSync(path) ? realpathSync(path) : join(resolved(dirname(path)), basename(path));

function checkMount({ source }: Mount, own: OwnFolders): Finding[] {
  const refuse = (message: string, hint: string): Finding[] => [
    fieldProblem(field, `${quote(source)} ${message}`, hint),
  ];
  if (!isAbsolute(source)) return refuse("is not an absolute path", "Only a cluster file may have a relative one.");
  if (!existsSync(source))
    return refuse("does not exist", "Make it, or correct its path, which is from the cluster file's directory.");
  const stats = statSync(source);
  if (!stats.isDirectory() && !stats.isFile()) return refuse("is neither a folder nor a file", "Mount another path.");
  const path = resolved(source);
  const keeper = [own.home, own.cache].find((folder) => liesIn(path, resolved(folder)));
  if (keeper) return refuse(`lies in ${keeper}, where Keelson deletes files`, "Move it out of there.");
  if (!liesIn(resolved(own.home), path)) return [];
  const message = `the mount ${quote(source)} holds ${own.home}, so a pod can read the controller's keys`;
  return [problem(field, "warning", message, "Mount a folder further down.")];
}

export const checkMounts = (mounts: readonly Mount[], own: OwnFolders): Finding[] =>
  mounts.flatMap((mount) => checkMount(mount, own));
