import { type LogNeeds, readLogs } from "../../../controller/diagnostics/logs.ts";
import type { State } from "../../../model/state/state.ts";
import { pause } from "../../../system/clock.ts";
import { timeOf, unitTag } from "../model-status.ts";
import { type LogQuery, type LogRecord, recordOf } from "./records.ts";

/** Journals may be gigabytes long, so only this many lines of the past are looked at. */
const furthestBack = 10_000;
const interval = 1000;

/** Where the query is for one unit or one application, only its machines are asked. */
function targetOf(state: State, { entities }: LogQuery): string | undefined {
  const [only, another] = entities;
  if (only === undefined || another !== undefined) return;
  const unit = state.all("unit").find(({ name }) => only === unitTag(name));
  return (unit ?? state.all("application").find(({ name }) => only === `unit-${name}-*`))?.name;
}

/** Yields the past's records, and then those that come. Nothing more is read until the last have been taken. */
export async function* followLog(
  services: LogNeeds,
  state: State,
  query: LogQuery,
  signal: AbortSignal,
): AsyncGenerator<LogRecord> {
  const { clock } = services.deps;
  const lines = query.isFiltered ? furthestBack : Math.min(query.backlog || furthestBack, furthestBack);
  let cursors = {};
  let reported: readonly string[] = [];
  for (let isFirst = true; !signal.aborted && state.exists; isFirst = false) {
    const part = await readLogs(services, state, { target: targetOf(state, query), lines, cursors });
    if (!state.exists) return;
    const records = part.lines.map((line) => recordOf(state, line)).filter(query.accepts);
    yield* isFirst && query.backlog > 0 ? records.slice(-query.backlog) : records;
    // A machine that cannot be read would otherwise look like one that has nothing to say.
    const trouble = { tag: "controller-0", ts: timeOf(clock.now()), sev: "WARNING", mod: "keelson.log", loc: "" };
    yield* part.unreachable.filter((msg) => !reported.includes(msg)).map((msg) => ({ ...trouble, msg }));
    ({ cursors, unreachable: reported } = part);
    if (!query.follows) return;
    await pause(clock, interval, signal);
  }
}
