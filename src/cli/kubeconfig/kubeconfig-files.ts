/** Finds the user's kubeconfig files as `kubectl` does, and changes one under the lock that `kubectl` takes. */
import { existsSync, lstatSync, readFileSync, readlinkSync, realpathSync, rmSync, statSync } from "node:fs";
import { chown, mkdir, open, rename, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { decodeText, refuseReplaced } from "../../basics/decode.ts";
import { errnoOf, KeelsonError } from "../../basics/errors.ts";
import { pause, systemClock } from "../../system/clock.ts";
import { syncDirectory, temporaryFor } from "../../system/files.ts";
import { fileError } from "../input/file.ts";
import { inspectOutput } from "../output/file.ts";
import { type Account, sudoCaller } from "../sudo.ts";
import { KubeconfigText } from "./kubeconfig-text.ts";

const mostBytes = 16 * 1024 * 1024;
const lockPatience = 5000;
const emptyKubeconfig = "apiVersion: v1\nkind: Config\n";

type Owner = Pick<Account, "uid" | "gid">;

/** Under sudo the default is the file of the user who ran that, since it is their `kubectl` that will read it. */
export async function kubeconfigPaths(): Promise<string[]> {
  const listed = (process.env.KUBECONFIG ?? "").split(delimiter).filter(Boolean);
  if (listed.length > 0) return [...new Set(listed.map((path) => resolve(path)))];
  return [join((await sudoCaller())?.home ?? homedir(), ".kube/config")];
}

function bytesOf(path: string): Buffer | undefined {
  try {
    return existsSync(path) ? readFileSync(path) : undefined;
  } catch (error) {
    throw fileError("read", path, error);
  }
}

function parse(path: string, bytes: Buffer | undefined): KubeconfigText {
  const text = bytes ? decodeText(bytes, path, mostBytes) : "";
  refuseReplaced(text, path);
  return new KubeconfigText(text.trim() ? text : emptyKubeconfig, path);
}

export const readKubeconfig = (path: string): KubeconfigText => parse(path, bytesOf(path));

/** The file keeps its line ends and its encoding, with its byte order mark. */
function encodeLike(original: Buffer | undefined, text: string): Buffer {
  const mark = /^(efbbbf|fffe|feff)/.exec(original?.toString("hex", 0, 3) ?? "")?.[0];
  const whole = (mark ? "\uFEFF" : "") + (original?.includes("\r") ? text.replaceAll("\n", "\r\n") : text);
  if (mark === "feff") return Buffer.from(whole, "utf16le").swap16();
  return Buffer.from(whole, mark === "fffe" ? "utf16le" : "utf8");
}

/** A link stays a link, even one that leads to no file yet. */
function targetOf(path: string): string {
  if (existsSync(path)) return realpathSync(path);
  const isLink = lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();
  return isLink ? resolve(dirname(path), readlinkSync(path)) : path;
}

/** What root makes for the user who ran sudo is theirs, unless it is in a folder that only another may write to. */
async function ownerOfNewIn(directory: string): Promise<Owner | undefined> {
  const caller = await sudoCaller();
  const { uid, mode } = statSync(directory);
  return caller && (uid === caller.uid || (mode & 0o002) !== 0) ? caller : undefined;
}

async function makeDirectory(path: string): Promise<void> {
  if (existsSync(path)) return;
  await makeDirectory(dirname(path));
  await mkdir(path, { mode: 0o700, recursive: true });
  const owner = await ownerOfNewIn(dirname(path));
  if (owner) await chown(path, owner.uid, owner.gid);
}

async function replace(path: string, content: Buffer): Promise<void> {
  const standing = inspectOutput(path);
  const owner = standing ?? (await ownerOfNewIn(dirname(path)));
  const temporary = temporaryFor(path);
  try {
    const file = await open(temporary, "wx", 0o600);
    try {
      if (owner) await file.chown(owner.uid, owner.gid);
      await file.chmod(standing ? standing.mode & 0o777 : 0o600);
      await file.writeFile(content);
      await file.datasync();
    } finally {
      await file.close();
    }
    await rename(temporary, path);
    await syncDirectory(dirname(path));
  } finally {
    await rm(temporary, { force: true });
  }
}

async function withLock(path: string, task: () => Promise<void>): Promise<void> {
  const lock = `${path}.lock`;
  for (const deadline = Date.now() + lockPatience; ; await pause(systemClock, 50)) {
    try {
      await writeFile(lock, "", { flag: "wx", mode: 0 });
      break;
    } catch (error) {
      if (errnoOf(error) !== "EEXIST") throw error;
      if (Date.now() > deadline)
        throw new KeelsonError("locked", `another program is changing ${path}`, `If none is, delete ${lock}.`);
    }
  }
  // A lock that was left behind would stop `kubectl config` too.
  const interrupt = (): void => {
    rmSync(lock, { force: true });
    process.kill(process.pid, "SIGINT");
  };
  process.once("SIGINT", interrupt);
  try {
    await task();
  } finally {
    await rm(lock, { force: true });
    process.off("SIGINT", interrupt);
  }
}

/** The file is changed whole or not at all, and keeps its mode and its owner. It is made if there is none. */
export async function editKubeconfig(path: string, edit: (kubeconfig: KubeconfigText) => void): Promise<void> {
  try {
    await makeDirectory(dirname(path));
    inspectOutput(path);
    await withLock(path, async () => {
      const bytes = bytesOf(path);
      const kubeconfig = parse(path, bytes);
      const before = kubeconfig.text;
      edit(kubeconfig);
      if (kubeconfig.text !== before) await replace(targetOf(path), encodeLike(bytes, kubeconfig.text));
    });
  } catch (error) {
    throw fileError("write", path, error);
  }
}
