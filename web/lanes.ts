/** The last change to a cluster, read from its events. */
import type { ClusterEvent } from "../src/model/state/entities.ts";

export interface Span {
  readonly id: number;
  readonly from: number;
  readonly to: number;
  readonly message: string;
}

export interface Lane {
  readonly name: string;
  /** The spans of the lane's unit that took longest. */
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
  subject.includes("/") && /^(active|unknown|waiting|maintenance|blocked|error|terminated)\b/.test(message);
const isFinal = (message: string): boolean =>
  /^(active|unknown|terminated|created|installed|destroyed|left)\b/.test(message);
/** Something that happened to the cluster, and that no plan asked for. */
const isIncident = ({ message }: ClusterEvent): boolean =>
  /^(to be powered|its agent is lost|its address has changed|is dead|renewing every)/.test(message);
/** Once a change has settled, what comes this much later is no part of it. */
const lull = 10_000;

/** The machines and applications that a plan adds or removes. It has not settled until they have been heard of. */
function promisedBy(plan: readonly string[]): Set<string> {
  return new Set(plan.flatMap((line) => /^(?:add|remove) (?:machine|application) (\S+)/.exec(line)?.[1] ?? []));
}

/** A change has settled when no unit is at work and all that it promised has come. */
function duringChange(events: readonly ClusterEvent[], start: number, plan: readonly string[]): ClusterEvent[] {
  // This maps each unit that is at work to its machine.
  const atWork = new Map<string, string>();
  const promised = promisedBy(plan);
  const taken: ClusterEvent[] = [];
  for (const event of events) {
    const { at, actor, subject, message } = event;
    const isOverdue = promised.size === 0 && at > (taken.at(-1)?.at ?? start) + lull;
    if (atWork.size === 0 && (isOverdue || isIncident(event))) break;
    if (isStatus(event)) {
      // A unit's status comes from its machine's agent.
      promised.delete(actor);
      promised.delete(subject.split("/")[0] ?? "");
      // A unit that is blocked has gone as far as it can.
      if (isFinal(message) || message.startsWith("blocked")) atWork.delete(subject);
      else atWork.set(subject, actor);
    } else if (/^(destroyed|left|application removed)\b/.test(message)) {
      promised.delete(subject);
      // A unit whose machine was removed by force never gives its last word.
      for (const [unit, machine] of atWork) if (machine === subject) atWork.delete(unit);
    }
    if (isStatus(event) || (!subject.includes("/") && isFinal(message))) taken.push(event);
  }
  return taken;
}

export function lastChange(events: readonly ClusterEvent[]): Change | undefined {
  // A large cluster's plan may have been trimmed from its events already.
  const first = events.findLast(isPlanned) ?? events[0];
  if (!first) return;
  const plan = events.filter((event) => event.at === first.at && isPlanned(event)).map(({ message }) => message);
  const since = events.filter(({ id }) => id >= first.id);
  const bySubject = new Map<string, ClusterEvent[]>();
  for (const event of duringChange(since, first.at, plan))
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
  return {
    start: first.at,
    end: sorted.at(-1)?.end ?? first.at,
    actor: isPlanned(first) ? first.actor.slice("user-".length) : "",
    plan,
    lanes: sorted,
  };
}
