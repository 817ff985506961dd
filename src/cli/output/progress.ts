import { formatDuration } from "../../basics/duration.ts";
import { type ClusterStatus, isUnderWay } from "../../model/status/status.ts";
import { explain } from "../../model/status/why.ts";
import { isTerminal, note, painterFor, printable } from "./output.ts";
import { activitiesIn, keyOfCause, type Reminder, Reminders, topicOf } from "./reminders.ts";
import { describeCause, renderChecklist } from "./render.ts";

const spinner = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const mostCauses = 4;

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
  private readonly reminders = new Reminders(Date.now());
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
    this.activity = activity;
    if (this.live) return;
    for (const topic of activitiesIn(activity).map(topicOf))
      if (!this.reminders.hasSaid(topic)) this.line(printable(topic), topic);
  }

  /** Prints a line that is not redrawn. With a key, no reminder of the same thing follows soon. */
  line(text: string, key?: string): void {
    this.live?.draw([]);
    note(text);
    this.reminders.noteLine(Date.now(), key);
  }

  stop(): void {
    clearInterval(this.timer);
    this.live?.draw([]);
  }

  private elapsed(): string {
    return formatDuration(Date.now() - this.startedAt);
  }

  /** Lists what is being done, and then what else is waited for. */
  private pending(now: number): Reminder[] {
    const activities = activitiesIn(this.activity).map((each) => ({ key: topicOf(each), text: printable(each) }));
    const causes = (this.status ? explain(this.status) : [])
      .filter(({ message }) => !this.activity || message !== this.activity)
      .slice(0, mostCauses)
      .map((cause) => ({ key: keyOfCause(cause), text: describeCause(cause, now) }));
    return [...activities, ...causes].map(({ key, text }) => ({ key, text: text.replaceAll("\n", " ") }));
  }

  private tick(): void {
    const now = Date.now();
    const pending = this.pending(now);
    if (!this.live) {
      for (const { key, text } of this.reminders.due(pending, now)) this.line(`… ${text}`, key);
      return;
    }
    const frame = spinner[Math.floor(now / 100) % spinner.length];
    const head =
      this.status && this.status.state !== "dying" ? renderChecklist(this.status.checklist, this.paint, frame) : frame;
    this.live.draw([
      `${head}  ${this.paint("dim", this.elapsed())}`,
      ...pending.map(({ text }) => this.paint("dim", `  ${text}`)),
    ]);
  }
}
