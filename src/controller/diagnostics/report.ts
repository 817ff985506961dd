import { toYaml } from "../../basics/yaml/to-yaml.ts";
import { redactor, secretsIn } from "../../model/access/redact.ts";
import type { State } from "../../model/state/state.ts";
import { explain } from "../../model/status/why.ts";
import { operatedAt } from "../../model/views/placement.ts";
import { asFile } from "../../spec/export.ts";
import { withoutSecrets } from "../../spec/policy/secrets.ts";
import type { Dependencies } from "../dependencies.ts";
import type { Logins } from "../identity/logins.ts";
import type { Statuses } from "../status/statuses.ts";
import { type LogNeeds, readLogs } from "./logs.ts";

type ReportNeeds = LogNeeds & {
  readonly deps: Pick<Dependencies, "store" | "identity">;
  readonly logins: Pick<Logins, "ownerPassword" | "passwordsOf">;
  readonly statuses: Pick<Statuses, "look">;
};

const mostJournals = 10;
const linesEach = 2000;

/** The files of a bug report, by name. The journals are those of the machines with the most wrong. */
export async function makeReport(services: ReportNeeds, state: State): Promise<Record<string, string>> {
  const { deps, logins, statuses } = services;
  const { uuid, spec } = state.cluster;
  await statuses.awaitAgents(state);
  const status = statuses.look(state);
  const events = await deps.store.events(uuid, 10_000);
  const passwords = [
    logins.ownerPassword,
    ...state.all("machine").flatMap((machine) => logins.passwordsOf(uuid, machine)),
  ];
  const redact = redactor([...secretsIn(state), ...passwords]);
  const clean = <T>(value: T): T =>
    JSON.parse(JSON.stringify(value), (_, each) => (typeof each === "string" ? redact(each) : each));
  const json = (value: unknown): string => `${JSON.stringify(clean(value), null, 2)}\n`;
  const files: Record<string, string> = {
    "versions.json": json({
      keelson: deps.identity.version,
      node: process.version,
      platform: `${process.platform} ${process.arch}`,
    }),
    "cluster.yaml": toYaml(clean(asFile(withoutSecrets(spec)))),
    "status.json": json(status),
    "why.json": json(explain(status)),
    "events.log": redact(
      events
        .map(
          ({ at, level, actor, subject, message }) =>
            `${new Date(at).toISOString()} ${level} ${actor} ${subject}: ${message}\n`,
        )
        .join(""),
    ),
  };
  const units = status.applications.flatMap((application) => application.units);
  const troubled = [
    ...status.machines.filter((machine) => machine.state !== "running").map(({ name }) => name),
    ...units.filter((unit) => unit.status !== "active").map(({ machine }) => machine),
  ];
  const placements = [...new Set([...troubled, ...units.map(({ machine }) => machine)])].slice(0, mostJournals);
  const read = async (placement: string): Promise<void> => {
    const { lines, unreachable } = await readLogs(services, state, {
      target: operatedAt(placement) ?? placement,
      lines: linesEach,
      cursors: {},
    });
    files[`logs/${placement}.log`] = redact(
      [...unreachable, ...lines.map(({ at, service, message }) => `${at} ${service}: ${message}`), ""].join("\n"),
    );
  };
  await Promise.all(placements.map(read));
  return files;
}
