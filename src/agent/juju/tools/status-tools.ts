/** The hook tools for the unit's own status, its application's, and those of the units that it expects. */
import type { Life } from "../../../model/state/entities.ts";
import type { HookContext } from "../hook-context.ts";
import { applicationStatusOf, workloadStates } from "../record.ts";
import { ToolError } from "./arguments.ts";
import { type Call, mustLead, type Tools } from "./tool.ts";

async function getStatus(context: HookContext, { flags }: Call): Promise<unknown> {
  const record = context.now.record();
  const ofApplication = flags.has("application");
  if (ofApplication) mustLead(context, "get the application's status");
  const own = record.workload && { kind: record.workload.status, message: record.workload.message };
  const wanted = ofApplication ? applicationStatusOf(record, context.unit) : own;
  if (!flags.has("include-data") && (flags.get("format") ?? "smart") === "smart") return wanted?.kind ?? "unknown";
  const details = ({ kind = "unknown", message = "" } = {}): object =>
    flags.has("include-data") ? { status: kind, message, "status-data": {} } : { status: kind };
  if (!ofApplication) return details(own);
  const statuses = await context.statuses();
  const units = Object.keys(context.guest.units).map((name) => [
    name,
    details(name === context.unit.name ? own : statuses[name]),
  ]);
  return { "application-status": { ...details(wanted), units: Object.fromEntries(units) } };
}

const inJujuForm = (time: number): string => new Date(time).toISOString().replace("T", " ").replace(/\.\d+/, "");

/** A unit that has yet to report is `waiting`. */
async function goalState(context: HookContext): Promise<unknown> {
  const { unit, guest } = context;
  const statuses = await context.statuses();
  const now = context.now.time();
  const entries = (units: Readonly<Record<string, Life>>): object =>
    Object.fromEntries(
      Object.entries(units)
        .filter(([, life]) => life !== "dead")
        .map(([name, life]) => {
          const { kind = "waiting", since = now } = statuses[name] ?? {};
          return [name, { status: life === "dying" ? life : kind, since: inJujuForm(since) }];
        }),
    );
  const relations = new Map<string, object>();
  for (const { endpoint, application, goal, members } of Object.values(unit.relations)) {
    if (application === unit.application) continue;
    const whole = { status: Object.keys(members).length > 0 ? "joined" : "joining", since: inJujuForm(now) };
    relations.set(endpoint, { ...relations.get(endpoint), [application]: whole, ...entries(goal) });
  }
  return { units: entries(guest.units), relations: Object.fromEntries(relations) };
}

export const statusTools: Tools = {
  "status-set": {
    flags: ["application"],
    mostWords: 2,
    run(context, { words: [word, message = ""], flags }) {
      const status = workloadStates.find((each) => each === word);
      if (!status) throw new ToolError(`invalid status "${word}", expected one of [${workloadStates.join(" ")}]`, 2);
      if (flags.has("application")) mustLead(context, "set the application's status");
      return context.now.setStatus({ status, message }, flags.has("application"));
    },
  },
  "status-get": { flags: ["application", "include-data"], mostWords: 0, prints: "smart", run: getStatus },
  "goal-state": { mostWords: 0, prints: "yaml", run: goalState },
};
