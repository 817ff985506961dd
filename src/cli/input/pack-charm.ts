/** Turns a charm's directory into its archive. The same files always give the same bytes, so that `up` sees only real changes. */
import { existsSync } from "node:fs";
import { lstat, mkdtemp, readdir, readFile, readlink, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { ZipFile } from "yazl";
import { charmLimits, refuseEscapes, sdkFiles, tooLarge } from "../../artifacts/charm-archive.ts";
import { KeelsonError } from "../../basics/errors.ts";
import type { StoredCharm } from "../../model/state/entities.ts";
import { transfer } from "../../rpc/dial.ts";
import { storeNameOf } from "../../spec/settings/charmhub.ts";
import { run } from "../../system/processes/run.ts";
import type { Link } from "../connect.ts";
import { bundleDirectory } from "../installation.ts";
import { fileError, readInput } from "./file.ts";

const ignored = [".git", ".tox", "__pycache__"];
const stamp = { mtime: new Date(2000, 0, 1), forceDosTimestamp: true } as const;

async function addBundle(zip: ZipFile, directory: string): Promise<void> {
  const { build } = await import("esbuild");
  const scratch = await mkdtemp(join(tmpdir(), "keelson-charm-"));
  const outfile = join(scratch, sdkFiles.code);
  try {
    await build({
      absWorkingDir: directory,
      entryPoints: ["charm.ts"],
      outfile,
      bundle: true,
      external: ["keelson/sdk"],
      platform: "node",
      format: "cjs",
      target: "node20",
      logLevel: "silent",
    }).catch((error: Error) => {
      throw new KeelsonError("invalid", error.message.replace(/^Build failed.*\n/, ""));
    });
    // The charm's own code describes it, so that runs in a process of its own.
    const describe = [process.execPath, join(bundleDirectory, "keelson-agent.cjs"), "describe-charm", outfile];
    const { code, stderr } = await run(describe, { mayFail: true, timeout: 30_000 });
    if (code !== 0 || !existsSync(`${outfile}.json`))
      throw new KeelsonError("invalid", `charm.ts could not be loaded: ${stderr.trim() || "it exited or hung"}`);
    zip.addBuffer(await readFile(`${outfile}.json`), sdkFiles.meta, stamp);
    zip.addBuffer(await readFile(outfile), sdkFiles.code, stamp);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function addFiles(zip: ZipFile, directory: string): Promise<void> {
  const found: { path: string; mode: number; target?: string }[] = [];
  let total = 0;
  const walk = async (below: string): Promise<void> => {
    for (const name of (await readdir(join(directory, below))).sort().filter((each) => !ignored.includes(each))) {
      const path = join(below, name);
      const stats = await lstat(join(directory, path));
      total += stats.size;
      if (stats.isDirectory()) await walk(path);
      else if (stats.isSymbolicLink())
        found.push({ path, mode: 0o120777, target: await readlink(join(directory, path)) });
      else if (stats.isFile()) found.push({ path, mode: stats.mode & 0o111 ? 0o100755 : 0o100644 });
      if (found.length > charmLimits.entries) throw tooLarge("entries");
      if (total > charmLimits.unpacked) throw tooLarge("unpacked");
    }
  };
  await walk("");
  refuseEscapes(found);
  for (const { path, mode, target } of found) {
    if (target === undefined) zip.addFile(join(directory, path), path, { ...stamp, mode });
    else zip.addBuffer(Buffer.from(target), path, { ...stamp, mode });
  }
}

async function pack(path: string): Promise<Readable> {
  const stats = await stat(path).catch((error: unknown) => {
    throw fileError("read", path, error, "A charm on Charmhub is written ch:NAME, or is given a channel.");
  });
  if (!stats.isDirectory()) {
    if (stats.size > charmLimits.packed) throw tooLarge("packed");
    return Readable.from(readInput(path));
  }
  const zip = new ZipFile();
  const archive = new PassThrough();
  zip.on("error", (error) => archive.destroy(fileError("read", path, error)));
  if (existsSync(join(path, "charm.ts"))) await addBundle(zip, path);
  else if (existsSync(join(path, "metadata.yaml"))) await addFiles(zip, path);
  zip.end();
  return zip.outputStream.pipe(archive);
}

/** `path` is a directory or a `.charm` file, and absolute. */
export async function uploadCharm({ credentials }: Link, path: string): Promise<StoredCharm> {
  try {
    return (await json(await transfer(credentials, "/charms", await pack(path)))) as StoredCharm;
  } catch (error) {
    if (!(error instanceof KeelsonError) || error.message.includes(path)) throw error;
    throw new KeelsonError(error.code, `${path}: ${error.message}`, error.hint);
  }
}

/** Returns the digest of each application's charm, but for those on Charmhub, which the controller fetches. */
export async function uploadCharms(
  link: Link,
  applications: Readonly<Record<string, { charm: string }>>,
): Promise<Record<string, string>> {
  const local = Object.entries(applications).filter(([, { charm }]) => storeNameOf({ charm }) === undefined);
  const uploaded = new Map<string, string>();
  for (const path of new Set(local.map(([, { charm }]) => charm)))
    uploaded.set(path, (await uploadCharm(link, path)).blob.sha256);
  return Object.fromEntries(local.map(([name, { charm }]) => [name, uploaded.get(charm) ?? ""]));
}
