import type { Readable } from "node:stream";
import { formatDuration } from "../../basics/duration.ts";
import { describeError, KeelsonError } from "../../basics/errors.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import { agentService } from "../../host/paths.ts";
import { referenceMask } from "../../model/access/referenced-values.ts";
import type { Unit } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { namespaceOf, operatedAt } from "../../model/views/placement.ts";
import { readPodLogs } from "../../operators/logs.ts";
import type { LogLine } from "../../rpc/cluster-methods.ts";
import type { ResultOf } from "../../rpc/methods.ts";
import { type RemoteNeeds, spawnOn, succeeded } from "../machines/remote.ts";
import { OperatorSite, type SiteNeeds } from "../operators/site.ts";
import { type Excerpt, newestWithin, type Reading, readBackwards, readJournal } from "./journal.ts";

/** Machines' journals are read through their provider, and operators' logs through the Kubernetes API. */
export type LogNeeds = RemoteNeeds & SiteNeeds;

const machinesAtOnce = 8;
/** How long a machine has to print its part. */
const journalDeadline = 30_000;
/** Budgets are in characters. A follower's answers are small, since it asks again; a single look holds what was asked for, within reason. */
const followerBudget = 2 * 1024 * 1024;
const lookBudget = 16 * 1024 * 1024;

/** The units that a name stands for. Unless it names units alone, all that their agents say is wanted too. */
function resolve(state: State, target: string | undefined): { units: readonly Unit[]; wholeMachines: boolean } {
  if (target === undefined) return { units: state.all("unit"), wholeMachines: true };
  if (state.get("machine", target)) return { units: state.unitsOn(target), wholeMachines: true };
  if (state.get("application", target)) return { units: state.unitsOf(target), wholeMachines: false };
  const unit = state.get("unit", target);
  if (unit) return { units: [unit], wholeMachines: false };
  const known = (["unit", "application", "machine"] as const).flatMap((kind) =>
    state.all(kind).map(({ name }) => name),
  );
  throw new KeelsonError(
    "not-found",
    `no unit, application or machine is named ${quote(target)}`,
    suggestion(target, known),
  );
}

/** This says which part of a machine's journal is asked for, and how it is read. */
interface Scan {
  readonly machine: string;
  readonly range: readonly string[];
  read(output: Readable): Promise<Excerpt>;
}

/** Units share their agent's journal, so one unit's last lines are sought backwards through this many of all. */
const deepestSearch = 100_000;

function scanOf(reading: Omit<Reading, "keep">, count: number, isWhole: boolean, after?: string): Scan {
  const { machine } = reading;
  if (!after && !isWhole) {
    const range = ["--reverse", `--lines=${Math.max(deepestSearch, count)}`];
    return { machine, range, read: (output) => readBackwards(output, reading, count) };
  }
  const range = [after ? `--after-cursor=${after}` : `--lines=${count + 1}`];
  return { machine, range, read: (output) => readJournal(output, { ...reading, keep: after ? "oldest" : "newest" }) };
}

/** The lines of these units' services on one machine. */
async function readMachine(
  services: LogNeeds,
  state: State,
  units: readonly Unit[],
  { machine, range, read }: Scan,
): Promise<Excerpt> {
  const journals = [agentService, ...units.flatMap(({ name }) => state.get("report", name)?.services ?? [])];
  const flags = ["--quiet", "--all", "--output=json", "--output-fields=MESSAGE,UNIT,_SYSTEMD_UNIT", ...range];
  const child = await spawnOn(services, state, machine, [
    "journalctl",
    ...flags,
    ...journals.map((name) => `--unit=${name}.service`),
  ]);
  child.stdin.end();
  const doing = `reading the journal of ${machine}`;
  const ended = succeeded(child, doing);
  // `journalctl` fails when its output is cut off here, which is no fault.
  ended.catch(() => undefined);
  const cancel = services.deps.clock.after(journalDeadline, () => {
    const late = new KeelsonError("timeout", `${doing} took more than ${formatDuration(journalDeadline)}`);
    child.stdout.destroy(late);
    child.stderr.destroy(late);
    child.kill();
  });
  try {
    const excerpt = await read(child.stdout);
    if (!excerpt.isCut) await ended;
    return excerpt;
  } finally {
    cancel();
    child.kill();
  }
}

const byTime = (a: LogLine, b: LogLine): number => (a.at < b.at ? -1 : a.at > b.at ? 1 : 0);

/** The journals of some units' services, merged by time. With a machine's cursor, only what has come since, a part at a time. */
export async function readLogs(
  services: LogNeeds,
  state: State,
  query: { target?: string; lines: number; cursors: Readonly<Record<string, string>> },
): Promise<ResultOf<"Machines.Logs">> {
  const { units, wholeMachines } = resolve(state, query.target);
  const queue = [...new Set(units.map(({ machine }) => machine))];
  const isFollowing = Object.keys(query.cursors).length > 0;
  const budget = isFollowing ? followerBudget / queue.length : lookBudget;
  const result = { lines: [] as LogLine[], cursors: { ...query.cursors }, unreachable: [] as string[] };

  const read = async (machine: string): Promise<readonly LogLine[]> => {
    const application = operatedAt(machine);
    if (application) {
      const api = await new OperatorSite(services, state).api();
      return readPodLogs(api, { namespace: namespaceOf(state), application }, query.lines, result.cursors);
    }
    const own = units.filter((unit) => unit.machine === machine);
    const isWanted = ({ service, message }: LogLine): boolean =>
      wholeMachines || service !== agentService || own.some(({ name }) => message.startsWith(`${name}: `));
    const scan = scanOf({ machine, budget, isWanted }, query.lines, wholeMachines, query.cursors[machine]);
    const { lines, cursor } = await readMachine(services, state, own, scan);
    if (cursor) result.cursors[machine] = cursor;
    return lines;
  };
  const add = (more: readonly LogLine[]): void => {
    const lines = result.lines.concat(more).sort(byTime);
    result.lines = isFollowing ? lines : newestWithin(lines.slice(Math.max(0, lines.length - query.lines)), budget);
  };
  const drain = async (): Promise<void> => {
    for (let machine = queue.shift(); machine; machine = queue.shift())
      await read(machine).then(add, (error: unknown) => result.unreachable.push(describeError(error)));
  };
  await Promise.all(Array.from({ length: machinesAtOnce }, drain));
  const mask = referenceMask(state);
  return { ...result, lines: result.lines.map((line) => ({ ...line, message: mask(line.message) })) };
}
