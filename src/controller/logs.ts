import { text } from "node:stream/consumers";
import { agentService } from "../host/paths.ts";
import type { Unit } from "../model/entities.ts";
import { KeelsonError, messageOf } from "../model/errors.ts";
import { namespaceOf, operatedAt } from "../model/seats.ts";
import type { State } from "../model/state.ts";
import { quote, suggestion } from "../model/suggest.ts";
import type { LogLine, ResultOf } from "../rpc/methods.ts";
import type { Controller } from "./controller.ts";
import { readPodLogs } from "./operators/logs.ts";
import { Operators } from "./operators/operators.ts";
import { spawnOn, succeeded } from "./remote.ts";

const machinesAtOnce = 8;

interface JournalEntry {
  readonly __CURSOR: string;
  readonly __REALTIME_TIMESTAMP: string;
  /** An array of bytes where it is not plain text. */
  readonly MESSAGE?: string | number[] | null;
  readonly UNIT?: string;
  readonly _SYSTEMD_UNIT?: string;
}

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

function toLine(machine: string, entry: JournalEntry): LogLine {
  const { MESSAGE: message } = entry;
  return {
    at: new Date(Number(entry.__REALTIME_TIMESTAMP) / 1000).toISOString(),
    machine,
    service: (entry.UNIT ?? entry._SYSTEMD_UNIT ?? "").replace(/\.service$/, ""),
    message: Array.isArray(message) ? Buffer.from(message).toString() : (message ?? ""),
  };
}

/** The journals of some units' services, merged by time. With a machine's cursor, only what has come since. */
export async function readLogs(
  controller: Controller,
  state: State,
  query: { target?: string; lines: number; cursors: Readonly<Record<string, string>> },
): Promise<ResultOf<"Machines.Logs">> {
  const { units, wholeMachines } = resolve(state, query.target);
  const result = { lines: [] as LogLine[], cursors: { ...query.cursors }, unreachable: [] as string[] };
  const read = async (machine: string): Promise<void> => {
    const application = operatedAt(machine);
    if (application) {
      const api = await new Operators(controller, state).api();
      return void result.lines.push(
        ...(await readPodLogs(api, { namespace: namespaceOf(state), application }, query.lines, result.cursors)),
      );
    }
    const own = units.filter((unit) => unit.machine === machine);
    const services = [agentService, ...own.flatMap(({ name }) => state.get("report", name)?.services ?? [])];
    const cursor = query.cursors[machine];
    const range = cursor ? `--after-cursor=${cursor}` : `--lines=${query.lines + (wholeMachines ? 1 : 200)}`;
    const flags = ["--quiet", "--all", "--output=json", "--output-fields=MESSAGE,UNIT,_SYSTEMD_UNIT", range];
    const child = await spawnOn(controller, state, machine, [
      "journalctl",
      ...flags,
      ...services.map((name) => `--unit=${name}.service`),
    ]);
    child.stdin.end();
    const [output] = await Promise.all([text(child.stdout), succeeded(child, `reading the journal of ${machine}`)]);
    for (const json of output.split("\n").filter(Boolean)) {
      const entry = JSON.parse(json) as JournalEntry;
      const line = toLine(machine, entry);
      result.cursors[machine] = entry.__CURSOR;
      if (
        wholeMachines ||
        line.service !== agentService ||
        own.some(({ name }) => line.message.startsWith(`${name}: `))
      )
        result.lines.push(line);
    }
  };
  const queue = [...new Set(units.map(({ machine }) => machine))];
  const drain = async (): Promise<void> => {
    for (let machine = queue.shift(); machine; machine = queue.shift())
      await read(machine).catch((error: unknown) => result.unreachable.push(messageOf(error)));
  };
  await Promise.all(Array.from({ length: machinesAtOnce }, drain));
  result.lines.sort((a, b) => (a.at < b.at ? -1 : a.at > b.at ? 1 : 0));
  if (Object.keys(query.cursors).length === 0) result.lines.splice(0, Math.max(0, result.lines.length - query.lines));
  return result;
}
