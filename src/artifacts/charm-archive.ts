/** A charm travels as a zip file, as Juju's `.charm` does. Nothing in one is trusted until it has been checked. */
import { createWriteStream } from "node:fs";
import { mkdir, rm, symlink } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import yauzl from "yauzl";
import { KeelsonError, messageOf } from "../basics/errors.ts";
import { quote } from "../basics/suggest.ts";
import { pipeToFile } from "../system/files.ts";

const mebibyte = 1024 * 1024;
export const charmLimits = { packed: 256 * mebibyte, unpacked: 1024 * mebibyte, entries: 50_000 } as const;
/** The archive of a charm that is written with the SDK holds the charm's metadata, and its code as one module. */
export const sdkFiles = { meta: "keelson.json", code: "keelson.cjs" } as const;

export interface CharmEntry {
  readonly path: string;
  readonly size: number;
  readonly executable: boolean;
  /** Where the entry leads, if it is a symbolic link. */
  readonly target?: string;
  open(): Promise<Readable>;
}

export const tooLarge = (limit: keyof typeof charmLimits): KeelsonError =>
  new KeelsonError(
    "invalid",
    limit === "entries"
      ? `a charm may hold at most ${charmLimits.entries} files`
      : `a charm may be at most ${charmLimits[limit] / mebibyte} MiB, ${limit}`,
  );

/** Follows links as the kernel would, since one may lead out through another. */
function leavesCharm(links: ReadonlyMap<string, string>, path: string): boolean {
  const done: string[] = [];
  const ahead = path.split("/");
  let hops = 0;
  for (let part = ahead.shift(); part !== undefined; part = ahead.shift()) {
    if (part === ".." && done.pop() === undefined) return true;
    if (["", ".", ".."].includes(part)) continue;
    const target = links.get([...done, part].join("/"));
    if (target === undefined) done.push(part);
    else if (target.startsWith("/") || ++hops > 40) return true;
    else ahead.unshift(...target.split("/"));
  }
  return false;
}

export function refuseEscapes(entries: readonly Pick<CharmEntry, "path" | "target">[]): void {
  const links = new Map<string, string>();
  for (const { path, target } of entries) if (target !== undefined) links.set(path, target);
  const paths = new Set(entries.map(({ path }) => path));
  if (paths.size < entries.length) throw new KeelsonError("invalid", "the charm holds two files of one name");
  for (const { path } of entries) {
    const parts = path.split("/");
    const isUnderFile = parts.some((_, index) => paths.has(parts.slice(0, index).join("/")));
    if (isUnderFile || leavesCharm(links, path))
      throw new KeelsonError("invalid", `${quote(path)} leads outside the charm, or through a link`);
  }
}

async function entriesOf(zip: yauzl.ZipFile): Promise<CharmEntry[]> {
  if (zip.entryCount > charmLimits.entries) throw tooLarge("entries");
  const listed: yauzl.Entry[] = [];
  // yauzl refuses absolute paths and `..`, and a file that is longer than it claims.
  await new Promise((resolve, reject) =>
    zip
      .on("entry", (entry: yauzl.Entry) => listed.push(entry))
      .once("end", resolve)
      .on("error", reject),
  );
  if (listed.reduce((sum, entry) => sum + entry.uncompressedSize, 0) > charmLimits.unpacked) throw tooLarge("unpacked");
  const entries: CharmEntry[] = [];
  for (const entry of listed.filter(({ fileName }) => !fileName.endsWith("/"))) {
    const mode = entry.externalFileAttributes >>> 16;
    const size = entry.uncompressedSize;
    const open = (): Promise<Readable> =>
      new Promise((resolve, reject) =>
        zip.openReadStream(entry, (error, data) => (error ? reject(error) : resolve(data))),
      );
    const isLink = (mode & 0o170000) === 0o120000;
    if (isLink && size > 4096) throw new Error(`the link ${quote(entry.fileName)} is too long`);
    const target = isLink ? await text(await open()) : undefined;
    entries.push({ path: posix.normalize(entry.fileName), size, executable: (mode & 0o111) !== 0, target, open });
  }
  refuseEscapes(entries);
  return entries;
}

export async function withCharm<T>(archive: string, use: (entries: readonly CharmEntry[]) => Promise<T>): Promise<T> {
  const unreadable = (error: unknown): never => {
    throw error instanceof KeelsonError ? error : new KeelsonError("invalid", `bad charm archive: ${messageOf(error)}`);
  };
  const zip = await new Promise<yauzl.ZipFile>((resolve, reject) =>
    yauzl.open(archive, { autoClose: false }, (error, file) => (error ? reject(error) : resolve(file))),
  ).catch(unreadable);
  try {
    return await use(await entriesOf(zip).catch(unreadable));
  } finally {
    zip.close();
  }
}

/** Unpacks into a directory whose other files stay. Hooks are made executable, as Juju makes them. */
export async function unpack(entries: readonly CharmEntry[], directory: string): Promise<void> {
  for (const { path, target, executable, open } of entries) {
    const destination = join(directory, path);
    await mkdir(dirname(destination), { recursive: true });
    await rm(destination, { recursive: true, force: true });
    const mode = executable || /^(dispatch|(hooks|actions)\/[^/.]+)$/.test(path) ? 0o755 : 0o644;
    if (target === undefined) await pipeToFile(await open(), createWriteStream(destination, { mode }));
    else await symlink(target, destination);
  }
}
