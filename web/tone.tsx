import { type ReactNode, useEffect, useState } from "react";
import { formatDuration } from "../src/model/duration.ts";
import { isAway } from "../src/model/status.ts";

export type Tone = "good" | "busy" | "bad" | "unknown";

export function toneOf(state: string): Tone {
  if (["ready", "active", "running"].includes(state)) return "good";
  if (state === "unknown") return state;
  return isAway(state) || ["failed", "blocked", "error", "degraded"].includes(state) ? "bad" : "busy";
}

export const worstOf = (tones: readonly Tone[]): Tone =>
  (["bad", "unknown", "busy", "good"] as const).find((tone) => tones.includes(tone)) ?? "unknown";

/** So that no state is told by its colour alone. */
export const signs: Readonly<Record<Tone, string>> = { good: "✓", busy: "…", bad: "✕", unknown: "?" };

export function Badge({ state }: { state: string }): ReactNode {
  const tone = toneOf(state);
  return (
    <span className={`badge ${tone}`}>
      <span aria-hidden>{signs[tone]}</span> {state}
    </span>
  );
}

export function Since({ time }: { time: string }): ReactNode {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return <time dateTime={time}>for {formatDuration(Math.max(0, now - Date.parse(time)))}</time>;
}
