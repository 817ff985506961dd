import { createWriteStream } from "node:fs";
import { mkdir, rm, stat } from "node:fs/promises";
import { basename, dirname } from "node:path";
import type { RequestInit, Response } from "undici";
import { errnoOf, KeelsonError, messageOf } from "../basics/errors.ts";
import { backoff, pause, systemClock } from "../system/clock.ts";
import { pipeToFile, sha256OfFile } from "../system/files.ts";
import { fetchOutside } from "./http.ts";

const attempts = 4;
const stallLimit = 60_000;
/** Checksum files, manifests and tokens are read into memory. Registries need take no larger manifest than this. */
const largestDocument = 4 * 1024 * 1024;
/** No program's download comes near this size, which keeps a server that never stops from filling the disk. */
const largestFile = 2 * 1024 ** 3;

export interface Progress {
  readonly signal: AbortSignal;
  /** Says what is going on, in one line that replaces the last. */
  report(activity: string): void;
}

export type Send = (url: string, init: RequestInit & { headers: Record<string, string> }) => Promise<Response>;

export interface RemoteFile {
  readonly url: string;
  readonly sha256: string;
  /** This is what the user is told is being downloaded. */
  readonly title: string;
  readonly size?: number;
  /** This makes the requests, where they need more than a URL. */
  readonly send?: Send;
}

export interface Document {
  readonly content: Buffer;
  readonly headers: Response["headers"];
}

/** `fetch` says only that it failed, and keeps the reason in the error's cause. */
export function reasonOf(error: unknown): string {
  if (error instanceof Error && error.cause) return reasonOf(error.cause);
  return error instanceof AggregateError ? reasonOf(error.errors[0]) : messageOf(error);
}

export const diskFull = (): KeelsonError =>
  new KeelsonError("failed", "the disk that holds KEELSON_CACHE is full", "Free some space.");

class TooLarge extends KeelsonError {
  constructor(url: string, limit: number) {
    super("failed", `${url} is larger than ${limit} bytes`, "Check the mirror or proxy in between.");
  }
}

function refusal(url: string, status: number): KeelsonError {
  const passing = status >= 500 || status === 408 || status === 429;
  const hint = status === 404 ? "Check that this version exists." : "";
  return new KeelsonError(passing ? "unavailable" : "failed", `${url} answered ${status}`, hint);
}

/** Tries again after failures that may pass, for as long as the tries get somewhere. */
async function persist<T>(
  url: string,
  signal: AbortSignal,
  attempt: (onProgress: () => void) => Promise<T>,
): Promise<T> {
  for (let failures = 1; ; failures++) {
    try {
      return await attempt(() => {
        failures = 1;
      });
    } catch (error) {
      signal.throwIfAborted();
      if (errnoOf(error) === "ENOSPC") throw diskFull();
      if (error instanceof KeelsonError && error.code !== "unavailable") throw error;
      if (failures >= attempts) {
        throw new KeelsonError(
          "failed",
          `could not download ${url}: ${reasonOf(error)}`,
          "Check the network, or set KEELSON_MIRROR or KEELSON_ARTIFACTS.",
        );
      }
      await pause(systemClock, backoff(failures, 250, 5000), signal);
    }
  }
}

/** Returns a small file whole. */
export function readDocument(
  url: string,
  signal: AbortSignal,
  headers: Record<string, string> = {},
  send: Send = fetchOutside,
): Promise<Document> {
  return persist(url, signal, async () => {
    const response = await send(url, { headers, signal: AbortSignal.any([signal, AbortSignal.timeout(stallLimit)]) });
    if (!response.ok) {
      await response.body?.cancel();
      throw refusal(url, response.status);
    }
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of response.body ?? []) {
      size += chunk.length;
      if (size > largestDocument) throw new TooLarge(url, largestDocument);
      chunks.push(chunk);
    }
    return { content: Buffer.concat(chunks), headers: response.headers };
  });
}

/** The SHA-256 that the project publishes for the file at `url`. */
export async function publishedDigest(checksums: string, url: string, signal: AbortSignal): Promise<string> {
  const text = (await readDocument(checksums, signal)).content.toString();
  const lines = text.matchAll(/^([0-9a-f]{64})(?:[ \t]+\*?(\S+))?[ \t\r]*$/gim);
  const entries = Array.from(lines, ([, digest, file]) => ({ digest, file }));
  const digest = entries.find(({ file }) => (file ? basename(file) === basename(url) : entries.length === 1))?.digest;
  if (!digest) throw new KeelsonError("failed", `${checksums} has no SHA-256 for ${basename(url)}`);
  return digest.toLowerCase();
}

const sizeOf = async (path: string): Promise<number> => (await stat(path).catch(() => undefined))?.size ?? 0;
const megabytes = (bytes: number): string => (bytes / 1e6).toFixed(0);

async function resume(file: RemoteFile, path: string, progress: Progress, onProgress: () => void): Promise<void> {
  const { url, title, size, send = fetchOutside } = file;
  const limit = size ?? largestFile;
  const had = await sizeOf(path);
  if (had > 0 && had === size) return;
  const stalled = new AbortController();
  const timer = setTimeout(() => stalled.abort(new Error("the server stopped sending")), stallLimit);
  try {
    const headers = { "accept-encoding": "identity", ...(had > 0 ? { range: `bytes=${had}-` } : {}) };
    const response = await send(url, { headers, signal: AbortSignal.any([progress.signal, stalled.signal]) });
    if (!response.ok) await response.body?.cancel();
    // Nothing is left to send: the checksum will say whether what is here is right.
    if (response.status === 416 && had > 0) return;
    if (!response.ok || !response.body) throw refusal(url, response.status);
    const resumed = response.status === 206;
    let done = resumed ? had : 0;
    const total = done + Number(response.headers.get("content-length") ?? Number.NaN);
    const count = async function* (chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
      for await (const chunk of chunks) {
        timer.refresh();
        done += chunk.length;
        if (done > limit) throw new TooLarge(url, limit);
        if (resumed) onProgress();
        progress.report(`downloading ${title}: ${megabytes(done)}${total ? ` of ${megabytes(total)}` : ""} MB`);
        yield chunk;
      }
    };
    await pipeToFile(count(response.body), createWriteStream(path, { flags: resumed ? "a" : "w" }));
  } catch (error) {
    if (error instanceof TooLarge) await rm(path, { force: true });
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

/** Downloads to `path`, carrying on from whatever an earlier try left there. What fails its checksum is not kept. */
export async function download(file: RemoteFile, path: string, progress: Progress): Promise<void> {
  const { url, sha256 } = file;
  await mkdir(dirname(path), { recursive: true });
  const leftOver = (await sizeOf(path)) > 0;
  await persist(url, progress.signal, (onProgress) => resume(file, path, progress, onProgress));
  const actual = await sha256OfFile(path);
  const size = await sizeOf(path);
  if (actual === sha256 && size === (file.size ?? size)) return;
  await rm(path);
  if (leftOver) return download(file, path, progress);
  throw new KeelsonError(
    "failed",
    actual === sha256
      ? `${url} has ${size} bytes, but should have ${file.size}`
      : `${url} has SHA-256 ${actual}, but its project publishes ${sha256}`,
    "It was not kept. Check the mirror or proxy in between.",
  );
}
