import { formatDuration } from "../../basics/duration.ts";
import { type ClusterStatus, isUnderWay } from "../../model/status/status.ts";
import { explain } from "../../model/status/why.ts";
import { isTerminal, note, painterFor, printable } from "./output.ts";
import { describeCause, renderChecklist } from "./render.ts";

const spinner = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
/** Away from a terminal, how often a long wait says what it is waiting for. */
const reminderInterval = 10_000;

/** Lines at the bottom of a terminal that are redrawn in place. */
export class LiveLines {
  private drawn = 0;

  constructor(private readonly stream: NodeJS.WriteStream) {}

  /** Wrapping is off while it draws, so that each line takes exactly one row. */
  draw(lines: readonly string[]): void {
    const shown = lines.slice(0, Math.max(1, (this.stream.rows || 24) - 1));
    const up = this.drawn > 0 ? `\x1b[${this.drawn}A` : "";
    this.stream.write(`\r${up}\x1b[?7l${shown.map((line) => `\x1b[2K${line}\n`).join("")}\x1b[?7h\x1b[J`);
    this.drawn = shown.length;
  }
}

/** Shows a wait on standard error: as a live checklist on a terminal, and as plain lines elsewhere. */
export class Progress {
  private readonly live = isTerminal(process.stderr) ? new LiveLines(process.stderr) : undefined;
  private readonly paint = painterFor(process.stderr);
  private readonly timer = setInterval(() => this.tick(), this.live ? 100 : 1000).unref();
  private status?: ClusterStatus;
  private activity = "";
  private lastLineAt = Date.now();
  private readonly told = new Set<string>();

  constructor(private readonly startedAt: number = Date.now()) {}

  show(status: ClusterStatus): void {
    // What was already done at the first look is no news.
    const items = status.checklist.filter(({ done, label }) => done && !this.told.has(label));
    for (const { label } of items) this.told.add(label);
    if (this.status && !this.live) for (const { label } of items) this.line(`✔ ${label} (${this.elapsed()})`);
    this.status = status;
    const change = status.upgrade?.stage === "moving" ? status.upgrade.message : status.rotation?.message;
    const step = isUnderWay(status.restore) ? status.restore?.message : change;
    if (step && !this.told.has(step)) {
      this.told.add(step);
      this.line(printable(step));
    }
    this.report(status.message);
  }

  report(activity: string): void {
    const topics = activity
      .split("; ")
      .map((part) => part.split(": ")[0] ?? "")
      .filter((topic) => topic && !this.told.has(topic));
    this.activity = activity;
    for (const topic of topics) {
      this.told.add(topic);
      if (!this.live) this.line(printable(topic));
    }
  }

  /** Prints a line that is not redrawn. */
  line(text: string): void {
    this.live?.draw([]);
    note(text);
    this.lastLineAt = Date.now();
  }

  stop(): void {
    clearInterval(this.timer);
    this.live?.draw([]);
  }

  private elapsed(): string {
    return formatDuration(Date.now() - this.startedAt);
  }

  private tick(): void {
    const now = Date.now();
    const causes = this.status
      ? explain(this.status)
          .slice(0, 4)
          .map((cause) => describeCause(cause, now).replaceAll("\n", " "))
      : [printable(this.activity)].filter(Boolean);
    if (!this.live) {
      if (now - this.lastLineAt >= reminderInterval) for (const cause of causes) this.line(`… ${cause}`);
      return;
    }
    const frame = spinner[Math.floor(now / 100) % spinner.length];
    const head =
      this.status && this.status.state !== "dying" ? renderChecklist(this.status.checklist, this.paint, frame) : frame;
    this.live.draw([
      `${head}  ${this.paint("dim", this.elapsed())}`,
      ...causes.map((cause) => this.paint("dim", `  ${cause}`)),
    ]);
  }
}
