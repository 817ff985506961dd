import { createHash } from "node:crypto";
import { Resolver } from "node:dns/promises";
import {
  createWriteStream,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  renameSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { chmod, copyFile, mkdir, open, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Readable } from "node:stream";
import { request, stream } from "../host/http.ts";
import { missingParts } from "../host/network-state.ts";
import { machinePaths } from "../host/paths.ts";
import type { System } from "../host/system.ts";
import type { Blob } from "../model/state/entities.ts";
import { generateKey } from "../pki/keys.ts";
import { systemClock } from "../system/clock.ts";
import { pipeToFile, readIfPresent, temporaryFor, writeAtomically } from "../system/files.ts";
import { run } from "../system/processes/run.ts";
import { conditionOf, seal } from "../system/seal.ts";

async function link(path: string, target: string): Promise<void> {
  if (lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() && readlinkSync(path) === target) return;
  mkdirSync(dirname(path), { recursive: true });
  const temporary = temporaryFor(path);
  symlinkSync(target, temporary);
  renameSync(temporary, path);
}

export async function save(source: Readable, { sha256 }: Blob, path: string, mode = 0o700): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const temporary = temporaryFor(path);
  const hash = createHash("sha256");
  try {
    source.on("data", (chunk: Buffer) => hash.update(chunk));
    await pipeToFile(source, createWriteStream(temporary, { mode: 0o700, flush: true }));
    if (hash.digest("hex") !== sha256) {
      const name = path.split("/").pop();
      throw new Error(`the controller's copy of ${name} is damaged; run \`keelson fetch\` on its machine`);
    }
    await chmod(temporary, mode);
    await rename(temporary, path);
  } finally {
    await rm(temporary, { force: true });
  }
}

const publicMode = 0o755;

/** The kernel copies the file. Its source is known to be intact, so it is not read through again. */
async function copyForAll(source: string, path: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const temporary = temporaryFor(path);
  try {
    await copyFile(source, temporary);
    const file = await open(temporary);
    await file.datasync().finally(() => file.close());
    await chmod(temporary, publicMode);
    await rename(temporary, path);
  } finally {
    await rm(temporary, { force: true });
  }
}

/** A link leads into the controller's cache, which other users may have no way into. */
const isPublicFile = (path: string): boolean => (lstatSync(path).mode & 0o777) === publicMode;

async function lookup(name: string, server: string): Promise<string[]> {
  const resolver = new Resolver({ timeout: 300, tries: 2 });
  resolver.setServers([server]);
  return resolver.resolve4(name).catch(() => []);
}

/** The `System` of the machine that this program runs on. `download` gets a blob from the controller. */
export function realSystem(download: (blob: Blob) => Promise<Readable>): System {
  return {
    clock: systemClock,
    read: readIfPresent,
    list: (directory) => (existsSync(directory) ? readdirSync(directory) : []),
    modeOf(path) {
      const stats = statSync(path, { throwIfNoEntry: false });
      return stats && stats.mode & 0o7777;
    },
    ownerOf: (path) => statSync(path, { throwIfNoEntry: false })?.uid,
    write: writeAtomically,
    remove: (path) => rm(path, { recursive: true, force: true }),
    async install(blob, path, { thorough, isPublic } = {}) {
      const found = conditionOf(path, blob, thorough);
      if (found === "intact" && (!isPublic || isPublicFile(path))) return found;
      const shared = join(machinePaths.sharedBlobs, blob.sha256);
      const isShared = conditionOf(shared, blob, thorough) === "intact";
      if (isShared && !isPublic) await link(path, shared);
      else {
        if (isShared) await copyForAll(shared, path);
        else await save(await download(blob), blob, path, isPublic ? publicMode : 0o700);
        seal(path, blob);
      }
      return found;
    },
    missing: (parts) => missingParts(run, parts),
    link,
    run,
    request: (spec) => request(spec),
    stream,
    lookup,
    generateKey,
  };
}
