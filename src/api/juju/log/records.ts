/** The machines' journals as Juju's log records, and the query by which a client chooses among them. */
import { KeelsonError } from "../../../basics/errors.ts";
import { quote } from "../../../basics/suggest.ts";
import { agentService } from "../../../host/paths.ts";
import type { State } from "../../../model/state/state.ts";
import type { LogLine } from "../../../rpc/cluster-methods.ts";
import { matchesGlob } from "../full-status.ts";
import { unitTag } from "../model-status.ts";

const levels = ["TRACE", "DEBUG", "INFO", "WARNING", "ERROR"];
/** Python's logging has these besides, and Juju's clients know neither. */
const otherLevels: Readonly<Record<string, string>> = { WARN: "WARNING", CRITICAL: "ERROR" };
const mostFilters = 100;

export interface LogRecord {
  /** This is the tag of a unit or a machine. */
  readonly tag: string;
  readonly ts: string;
  readonly sev: string;
  readonly mod: string;
  readonly loc: string;
  readonly msg: string;
}

export interface LogQuery {
  /** This many records from the past are wanted. 0 is all of them. */
  readonly backlog: number;
  /** The stream ends after this many records, unless it is 0. */
  readonly maxLines: number;
  readonly follows: boolean;
  readonly entities: readonly string[];
  /** Some records may be left out. */
  readonly isFiltered: boolean;
  accepts(record: LogRecord): boolean;
}

function unitOfLine(state: State, { machine, service }: LogLine): string | undefined {
  if (state.get("machine", machine))
    return state.unitsOn(machine).find(({ name }) => state.get("report", name)?.services.includes(service))?.name;
  // The line is from a pod, whose name begins with its application's.
  const owners = state.all("application").filter(({ name, operated }) => operated && machine.startsWith(`${name}-`));
  const [owner] = owners.sort((a, b) => b.name.length - a.name.length);
  return owner && state.unitsOf(owner.name)[0]?.name;
}

export function recordOf(state: State, line: LogLine): LogRecord {
  const { at: ts, machine, service, message } = line;
  const record = { ts, sev: "INFO", loc: "", msg: message };
  const machineTag = `machine-${state.get("machine", machine)?.number ?? machine}`;
  if (service !== agentService) {
    const unit = unitOfLine(state, line);
    return { ...record, tag: unit ? unitTag(unit) : machineTag, mod: `service.${service}` };
  }
  const [, unit, said = ""] = /^([a-z][a-z0-9-]*\/\d+): (.*)$/s.exec(message) ?? [];
  if (!unit) return { ...record, tag: machineTag, mod: "keelson.agent" };
  const [, word = "", logged = ""] = /^([A-Z]+) (.*)$/s.exec(said) ?? [];
  const sev = otherLevels[word] ?? word;
  return levels.includes(sev)
    ? { ...record, tag: unitTag(unit), sev, mod: `unit.${unit}.juju-log`, msg: logged }
    : { ...record, tag: unitTag(unit), mod: `unit.${unit}`, msg: said };
}

export function parseLogQuery(query: URLSearchParams): LogQuery {
  const bad = (name: string, what: string): KeelsonError =>
    new KeelsonError("invalid", `${name} value ${quote(query.get(name) ?? "")} is not ${what}`);
  const count = (name: string): number => {
    if (!/^\d{0,19}$/.test(query.get(name) ?? "")) throw bad(name, "a whole number");
    return Number(query.get(name));
  };
  const flag = (name: string): boolean => {
    if (!/^(|[01tf]|true|false)$/i.test(query.get(name) ?? "")) throw bad(name, "true or false");
    return /^[1t]/i.test(query.get(name) ?? "");
  };
  const list = (name: string): string[] => {
    if (query.getAll(name).length > mostFilters)
      throw new KeelsonError("invalid", `${name} is given over ${mostFilters} times`);
    return query.getAll(name);
  };
  const word = (query.get("level") || "TRACE").toUpperCase();
  const level = levels.indexOf(word === "WARN" ? "WARNING" : word);
  if (level < 0) throw bad("level", `one of ${levels.join(", ")}`);
  const start = query.get("startTime") ? Date.parse(query.get("startTime") ?? "") : 0;
  if (Number.isNaN(start)) throw bad("startTime", "a time in RFC 3339's format");

  const filterOf = (kind: string, matches: (value: string, pattern: string) => boolean) => {
    const [included, excluded] = [list(`include${kind}`), list(`exclude${kind}`)];
    return (value: string): boolean =>
      (included.length === 0 || included.some((pattern) => matches(value, pattern))) &&
      !excluded.some((pattern) => matches(value, pattern));
  };
  const acceptsEntity = filterOf("Entity", matchesGlob);
  const acceptsModule = filterOf("Module", (module, parent) => module === parent || module.startsWith(`${parent}.`));
  // No record has a label.
  const acceptsLabels = filterOf("Label", () => false);
  const backlog = count("backlog");
  return {
    backlog: flag("replay") ? 0 : backlog,
    maxLines: count("maxLines"),
    follows: !flag("noTail"),
    entities: list("includeEntity"),
    isFiltered: level > 0 || [...query.keys()].some((name) => /^(in|ex)clude/.test(name)),
    accepts: ({ tag, mod, sev, ts }) =>
      levels.indexOf(sev) >= level &&
      Date.parse(ts) >= start &&
      acceptsEntity(tag) &&
      acceptsModule(mod) &&
      acceptsLabels(""),
  };
}
