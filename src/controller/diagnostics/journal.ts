/** Reads what `journalctl --output=json` prints. A journal may be gigabytes long, so only a bounded part is ever held. */
import type { Readable } from "node:stream";
import type { LogLine } from "../../rpc/cluster-methods.ts";

/** journald cuts a service's lines at 48 KiB, so only a program that writes to it directly makes a longer entry. */
const longestEntry = 1024 * 1024;
/** Roughly what a line's time, machine and service add to its message. */
const lineOverhead = 120;

interface JournalEntry {
  readonly __CURSOR: string;
  readonly __REALTIME_TIMESTAMP: string;
  /** A message that is not plain text comes as an array of bytes. */
  readonly MESSAGE?: string | number[] | null;
  readonly UNIT?: string;
  readonly _SYSTEMD_UNIT?: string;
}

/** Each line of the output, but for those that are too long. */
async function* entriesOf(output: Readable): AsyncGenerator<string> {
  let begun: string | undefined = "";
  for await (const chunk of output.setEncoding("utf8") as AsyncIterable<string>) {
    for (const [index, piece] of chunk.split("\n").entries()) {
      if (index > 0) {
        if (begun) yield begun;
        begun = "";
      }
      begun = begun !== undefined && begun.length + piece.length <= longestEntry ? begun + piece : undefined;
    }
  }
}

function toLine(machine: string, entry: JournalEntry): LogLine {
  const { MESSAGE: message } = entry;
  return {
    at: new Date(Number(entry.__REALTIME_TIMESTAMP) / 1000).toISOString(),
    machine,
    service: (entry.UNIT ?? entry._SYSTEMD_UNIT ?? "").replace(/\.service$/, ""),
    message: Array.isArray(message) ? Buffer.from(message).toString() : (message ?? ""),
  };
}

const sizeOf = ({ message }: LogLine): number => message.length + lineOverhead;

/** The last lines that fit in `budget` characters. */
export function newestWithin(lines: readonly LogLine[], budget: number): LogLine[] {
  let size = 0;
  const firstLeftOut = lines.findLastIndex((line) => {
    size += sizeOf(line);
    return size > budget;
  });
  return lines.slice(firstLeftOut + 1);
}

export interface Reading {
  readonly machine: string;
  /** The most characters to keep. */
  readonly budget: number;
  /** A reader who follows a cursor gets the `oldest` lines, and the rest on later calls. */
  readonly keep: "oldest" | "newest";
  isWanted(line: LogLine): boolean;
}

export interface Excerpt {
  readonly lines: readonly LogLine[];
  /** The cursor of the last entry read, wanted or not. */
  readonly cursor?: string;
  /** The reading stopped before the end of the output. */
  readonly isCut: boolean;
}

export async function readJournal(output: Readable, { machine, budget, keep, isWanted }: Reading): Promise<Excerpt> {
  let lines: LogLine[] = [];
  let cursor: string | undefined;
  let size = 0;
  for await (const json of entriesOf(output)) {
    const entry = JSON.parse(json) as JournalEntry;
    const line = toLine(machine, entry);
    cursor = entry.__CURSOR;
    if (isWanted(line)) lines.push(line);
    size += sizeOf(line);
    if (size < budget) continue;
    if (keep === "oldest") return { lines, cursor, isCut: true };
    lines = newestWithin(lines, budget);
    size = 0;
  }
  return { lines: keep === "oldest" ? lines : newestWithin(lines, budget), cursor, isCut: false };
}

/** Reads the output of `journalctl --reverse` until it has `count` wanted lines, and returns them oldest first. */
export async function readBackwards(output: Readable, reading: Omit<Reading, "keep">, count: number): Promise<Excerpt> {
  const lines: LogLine[] = [];
  let cursor: string | undefined;
  let size = 0;
  for await (const json of entriesOf(output)) {
    const entry = JSON.parse(json) as JournalEntry;
    const line = toLine(reading.machine, entry);
    cursor ??= entry.__CURSOR;
    if (reading.isWanted(line)) {
      lines.push(line);
      size += sizeOf(line);
    }
    if (lines.length >= count || size >= reading.budget) return { lines: lines.reverse(), cursor, isCut: true };
  }
  return { lines: lines.reverse(), cursor, isCut: false };
}
