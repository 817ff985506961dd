/** What users' code prints. However much that is, the agent holds little of it and the journal gets a bounded share. */
import type { ChildProcess } from "node:child_process";
import type { Clock } from "../../system/clock.ts";

const longestLine = 8000;
const keptOutput = 64 * 1024;
/** journald drops all that a service prints past 10,000 lines in 30 s, and the agent's units share that service. */
const share = { lines: 3000, characters: 2 * 1024 * 1024, milliseconds: 30_000 } as const;

/** One unit's share of the agent's log. */
export class UnitLog {
  private periodEnd = 0;
  private lines = 0;
  private characters = 0;

  constructor(
    private readonly clock: Pick<Clock, "now">,
    private readonly print: (line: string) => void,
  ) {}

  get isFull(): boolean {
    return this.clock.now() < this.periodEnd && (this.lines >= share.lines || this.characters >= share.characters);
  }

  write(line: string): void {
    if (this.isFull) return;
    if (this.clock.now() >= this.periodEnd) {
      this.periodEnd = this.clock.now() + share.milliseconds;
      this.lines = 0;
      this.characters = 0;
    }
    const shown = line.length > longestLine ? `${line.slice(0, longestLine)}…` : line;
    this.lines++;
    this.characters += shown.length;
    this.print(shown);
    if (!this.isFull) return;
    const seconds = Math.ceil((this.periodEnd - this.clock.now()) / 1000);
    this.print(`it prints too much, so its output is left out for the next ${seconds} s`);
  }
}

/** Cuts a stream's text into lines. A line that is too long is logged as soon as that is known, and its rest dropped. */
export class LineSplitter {
  private line = "";
  private endedInReturn = false;

  constructor(private readonly log: Pick<UnitLog, "isFull" | "write">) {}

  add(chunk: string): void {
    if (this.log.isFull) {
      this.line = "";
      return;
    }
    // The two characters of one line end may come in different chunks.
    const text = this.endedInReturn ? chunk.replace(/^\n/, "") : chunk;
    this.endedInReturn = chunk.endsWith("\r");
    for (const [index, part] of text.split(/\r\n|[\r\n]/).entries()) {
      if (index > 0) this.endLine();
      if (this.line.length > longestLine) continue;
      this.line = (this.line + part).slice(0, longestLine + 1);
      if (this.line.length > longestLine) this.log.write(this.line);
    }
  }

  end(): void {
    if (this.line) this.endLine();
  }

  private endLine(): void {
    if (this.line.length <= longestLine) this.log.write(this.line);
    this.line = "";
  }
}

/** The last that a process printed on each stream. */
export interface Output {
  readonly stdout: string;
  readonly stderr: string;
}

/** Logs what the child prints, and keeps the returned object up to date. */
export function followOutput(child: ChildProcess, log: UnitLog): Output {
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    const lines = new LineSplitter(log);
    const stream = child[name]?.setEncoding("utf8");
    stream?.on("end", () => lines.end());
    stream?.on("data", (chunk: string) => {
      output[name] = (output[name] + chunk).slice(-keptOutput);
      lines.add(chunk);
    });
  }
  return output;
}
