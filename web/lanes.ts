/** The last change to a cluster, read from its events. */
import type { ClusterEvent } from "../src/model/entities.ts";

export interface Span {
  readonly id: number;
  readonly from: number;
  readonly to: number;
  readonly message: string;
}

export interface Lane {
  readonly name: string;
  /** Those of its unit that took longest. */
  readonly spans: readonly Span[];
  readonly end: number;
  readonly isDone: boolean;
}

export interface Change {
  readonly start: number;
  readonly end: number;
  readonly actor: string;
  readonly plan: readonly string[];
  readonly lanes: readonly Lane[];
}

const isPlanned = ({ actor, message }: ClusterEvent): boolean =>
  actor.startsWith("user-") && /^(add|change|remove) /.test(message);
const isStatus = ({ subject, message }: ClusterEvent): boolean =>
  subject.includes("/") && /^(active|waiting|maintenance|blocked|error|terminated)\b/.test(message);
const isFinal = (message: string): boolean => /^(active|terminated|created|installed|destroyed|left)\b/.test(message);
/** After everything has finished, what comes this much later is no part of the change. */
const lull = 10_000;

function duringChange(events: readonly ClusterEvent[], start: number): ClusterEvent[] {
  const [unfinished, taken] = [new Set<string>(), [] as ClusterEvent[]];
  for (const event of events.filter(
    (each) => isStatus(each) || (!each.subject.includes("/") && isFinal(each.message)),
  )) {
    const isQuiet = unfinished.size === 0 && event.at > (taken.at(-1)?.at ?? start) + lull;
    if (isQuiet && taken.some(isStatus)) break;
    if (isFinal(event.message)) unfinished.delete(event.subject);
    else unfinished.add(event.subject);
    taken.push(event);
  }
  return taken;
}

export function lastChange(events: readonly ClusterEvent[]): Change | undefined {
  // A large cluster's plan may have been trimmed from its events already.
  const first = events.findLast(isPlanned) ?? events[0];
  if (!first) return;
  const bySubject = new Map<string, ClusterEvent[]>();
  for (const event of duringChange(
    events.filter(({ id }) => id >= first.id),
    first.at,
  ))
    bySubject.set(event.subject, [...(bySubject.get(event.subject) ?? []), event]);
  const lanes = new Map<string, Lane>();
  for (const [subject, own] of bySubject) {
    const { at: end = 0, message = "" } = own.at(-1) ?? {};
    const name = subject.includes("/") ? (subject.split("/")[0] ?? "") : "machines";
    const opening = name === "machines" ? `${subject} ${message}` : `waiting for the first word of ${subject}`;
    const steps = [{ id: 0, at: first.at, message: opening }, ...own];
    const spans = steps
      .slice(0, -1)
      .map(({ id, at, message }, index) => ({ id, from: at, to: steps[index + 1]?.at ?? at, message }));
    const other = lanes.get(name);
    const isDone = isFinal(message) && (other?.isDone ?? true);
    lanes.set(name, other && other.end > end ? { ...other, isDone } : { name, spans, end, isDone });
  }
  const sorted = [...lanes.values()].sort((a, b) => a.end - b.end);
  const plan = events.filter((event) => event.at === first.at && isPlanned(event)).map(({ message }) => message);
  return {
    start: first.at,
    end: sorted.at(-1)?.end ?? first.at,
    actor: isPlanned(first) ? first.actor.slice("user-".length) : "",
    plan,
    lanes: sorted,
  };
}
