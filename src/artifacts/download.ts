import { createWriteStream } from "node:fs";
import { mkdir, rm, stat } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { errnoOf, KeelsonError, messageOf } from "../basics/errors.ts";
import { backoff, pause, systemClock } from "../system/clock.ts";
import { pipeToFile, sha256OfFile } from "../system/files.ts";
import { fetchOutside } from "./http.ts";

const attempts = 4;
const stallLimit = 60_000;

export interface Progress {
  readonly signal: AbortSignal;
  /** Says what is going on, in one line that replaces the last. */
  report(activity: string): void;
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
      if (errnoOf(error) === "ENOSPC")
        throw new KeelsonError("failed", "the disk that holds KEELSON_CACHE is full", "Free some space.");
      if (error instanceof KeelsonError && error.code !== "unavailable") throw error;
      if (failures >= attempts) {
        const reason = messageOf(error instanceof Error && error.cause ? error.cause : error);
        throw new KeelsonError(
          "failed",
          `could not download ${url}: ${reason}`,
          "Check the network, or set KEELSON_MIRROR or KEELSON_ARTIFACTS.",
        );
      }
      await pause(systemClock, backoff(failures, 250, 5000), signal);
    }
  }
}

/** The SHA-256 that the project publishes for the file at `url`. */
export async function publishedDigest(checksums: string, url: string, signal: AbortSignal): Promise<string> {
  const text = await persist(checksums, signal, async () => {
    const response = await fetchOutside(checksums, {
      signal: AbortSignal.any([signal, AbortSignal.timeout(stallLimit)]),
    });
    if (!response.ok) throw refusal(checksums, response.status);
    return response.text();
  });
  const lines = text.matchAll(/^([0-9a-f]{64})(?:[ \t]+\*?(\S+))?[ \t\r]*$/gim);
  const entries = Array.from(lines, ([, digest, file]) => ({ digest, file }));
  const digest = entries.find(({ file }) => (file ? basename(file) === basename(url) : entries.length === 1))?.digest;
  if (!digest) throw new KeelsonError("failed", `${checksums} has no SHA-256 for ${basename(url)}`);
  return digest.toLowerCase();
}

const sizeOf = async (path: string): Promise<number> => (await stat(path).catch(() => undefined))?.size ?? 0;
const megabytes = (bytes: number): string => (bytes / 1e6).toFixed(0);

async function resume(url: string, path: string, progress: Progress, onProgress: () => void): Promise<void> {
  const had = await sizeOf(path);
  const stalled = new AbortController();
  const timer = setTimeout(() => stalled.abort(new Error("the server stopped sending")), stallLimit);
  try {
    const headers = { "accept-encoding": "identity", ...(had > 0 ? { range: `bytes=${had}-` } : {}) };
    const response = await fetchOutside(url, { headers, signal: AbortSignal.any([progress.signal, stalled.signal]) });
    // Nothing is left to send: the checksum will say whether what is here is right.
    if (response.status === 416) return;
    if (!response.ok || !response.body) throw refusal(url, response.status);
    const resumed = response.status === 206;
    let done = resumed ? had : 0;
    const total = done + Number(response.headers.get("content-length") ?? Number.NaN);
    const count = async function* (chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
      for await (const chunk of chunks) {
        timer.refresh();
        done += chunk.length;
        if (resumed) onProgress();
        progress.report(`downloading ${basename(url)}: ${megabytes(done)}${total ? ` of ${megabytes(total)}` : ""} MB`);
        yield chunk;
      }
    };
    await pipeToFile(count(response.body), createWriteStream(path, { flags: resumed ? "a" : "w" }));
  } finally {
    clearTimeout(timer);
  }
}

/** Downloads to `path`, carrying on from whatever an earlier try left there. What fails its checksum is not kept. */
export async function download(url: string, sha256: string, path: string, progress: Progress): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const leftOver = (await sizeOf(path)) > 0;
  await persist(url, progress.signal, (onProgress) => resume(url, path, progress, onProgress));
  const actual = await sha256OfFile(path);
  if (actual === sha256) return;
  await rm(path);
  if (leftOver) return download(url, sha256, path, progress);
  throw new KeelsonError(
    "failed",
    `${url} has SHA-256 ${actual}, but its project publishes ${sha256}`,
    "It was not kept. Check the mirror or proxy in between.",
  );
}
