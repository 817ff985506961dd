/** The cluster file's `provider.mounts`: folders of this machine that every local machine sees. */
import { quote } from "../../basics/suggest.ts";

export interface Mount {
  /** The path on the controller's machine. */
  readonly source: string;
  /** The path on each of the cluster's machines. */
  readonly target: string;
  readonly isReadOnly: boolean;
}

/**
 * The system, the container runtime and Keelson write and delete files in these. Under a mount, that would be done to
 * the user's own files.
 */
const reserved = [
  ...["bin", "dev", "etc", "lib", "lib64", "proc", "root", "run", "sbin", "sys", "tmp", "usr", "var"],
  ...["opt/cni", "opt/containerd", "opt/keelson"],
].map((name) => `/${name}`);

const adjustedAtBoot = ["/home", "/srv"];

/** Tells whether a path is this folder, or lies in it. Both must be absolute and plain. */
export const liesIn = (path: string, folder: string): boolean =>
  path === folder || path.startsWith(folder === "/" ? folder : `${folder}/`);

export const overlap = (one: string, other: string): boolean => liesIn(one, other) || liesIn(other, one);

/** Returns the mount, or what is wrong with it. It is read from the right, since only the source may hold a colon. */
export function parseMount(text: string): Mount | string {
  const [, source, path, mode] = (!/\p{Cc}/u.test(text) && /^(.+):(\/[^:]*)(?::(ro|rw))?$/.exec(text)) || [];
  if (!source || !path)
    return `${quote(text)} is not a mount. Write it as ./src:/src, or as ./src:/src:ro to make it read-only.`;
  const parts = path.split("/").filter(Boolean);
  if (parts.includes("..") || parts.includes("."))
    return `${quote(path)} is not a plain path. Write it with no . or .. in it.`;
  const target = `/${parts.join("/")}`;
  const clash = reserved.find((folder) => overlap(target, folder));
  if (clash)
    return `a machine keeps its own files in ${clash}, so nothing can be mounted at ${quote(target)}. Choose a path such as /src or /mnt/data. A pod can still show it anywhere.`;
  if (adjustedAtBoot.includes(target))
    return `a machine sets the mode of ${target} as it boots, which would change your folder's. Choose a path inside it.`;
  return { source, target, isReadOnly: mode === "ro" };
}

export const formatMount = ({ source, target, isReadOnly }: Mount): string =>
  `${source}:${target}${isReadOnly ? ":ro" : ""}`;

/** Reads a list that the schema has checked. */
export function mountsIn(texts: readonly string[] = []): Mount[] {
  return texts.map(parseMount).filter((mount) => typeof mount !== "string");
}
