import { type ReactNode, useEffect, useState } from "react";
import { formatDuration } from "../src/basics/duration.ts";
import { isAway } from "../src/model/status/status.ts";
import { useLink } from "./link.ts";

export type Tone = "good" | "busy" | "bad" | "unknown" | "none";

export function toneOf(state: string): Tone {
  if (["ready", "active", "running", "healthy"].includes(state)) return "good";
  if (state === "unknown") return state;
  return isAway(state) || ["failed", "blocked", "error", "degraded"].includes(state) ? "bad" : "busy";
}

/** The tone is `none` where there is nothing to judge, as in a group of no machines. */
export const worstOf = (tones: readonly Tone[]): Tone =>
  (["bad", "unknown", "busy", "good"] as const).find((tone) => tones.includes(tone)) ?? "none";

/** Each tone has a sign, so that no state is told by its colour alone. */
export const signs: Readonly<Record<Tone, string>> = { good: "✓", busy: "…", bad: "✕", unknown: "?", none: "–" };

/** While the controller does not answer, every state is only what it last was. */
export function Badge({ state, isMeant }: { state: string; isMeant?: boolean }): ReactNode {
  const isLive = useLink().state === "live";
  // What a user has asked for, such as a stopped cluster, is not judged.
  const judged = isMeant ? "none" : toneOf(state);
  const tone = isLive ? judged : "unknown";
  return (
    <span className={`badge ${tone}`}>
      <span aria-hidden>{signs[tone]}</span> {isLive ? state : `was ${state}`}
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
