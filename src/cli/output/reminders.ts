import type { Cause } from "../../model/status/why.ts";

/** A wait is mentioned once the output has been silent for this long. */
const silenceMs = 10_000;
/** What has been said is said again, with how far it has got, only after this long. */
const repeatMs = 60_000;

/** An activity reads "topic: how far it has got", and several are joined by semicolons. */
export const activitiesIn = (text: string): string[] => text.split("; ").filter(Boolean);
export const topicOf = (activity: string): string => activity.split(": ")[0] ?? "";

/** A line that may be printed. Lines with the same key say the same thing. */
export interface Reminder {
  readonly key: string;
  readonly text: string;
}

export const keyOfCause = ({ subject, state, message }: Cause): string => `${subject} ${state} ${message}`;

/** Decides which lines a long wait prints where they cannot be redrawn, so that a log does not fill with copies. */
export class Reminders {
  private readonly saidAt = new Map<string, number>();

  constructor(private lastLineAt: number) {}

  hasSaid(key: string): boolean {
    return this.saidAt.has(key);
  }

  noteLine(now: number, key?: string): void {
    this.lastLineAt = now;
    if (key) this.saidAt.set(key, now);
  }

  due(candidates: readonly Reminder[], now: number): Reminder[] {
    if (now - this.lastLineAt < silenceMs) return [];
    return candidates.filter(({ key }) => now - (this.saidAt.get(key) ?? -repeatMs) >= repeatMs);
  }
}
