/** Commands that only look. */

import { KeelsonError } from "../../basics/errors.ts";
import type { ClusterEvent } from "../../model/state/entities.ts";
import type { ClusterStatus } from "../../model/status/status.ts";
import { warningsIn } from "../../model/status/status.ts";
import { explain } from "../../model/status/why.ts";
import type { LogLine } from "../../rpc/methods.ts";
import { asFile } from "../../spec/export.ts";
import { pause, systemClock } from "../../system/clock.ts";
import { connect, connectFor, hasStore, type Link } from "../connect.ts";
import { noteForgotten } from "../forgotten.ts";
import {
  type Formatted,
  isTerminal,
  note,
  type Paint,
  painterFor,
  print,
  printable,
  printItem,
  table,
} from "../output/output.ts";
import { LiveLines } from "../output/progress.ts";
import { engineIn, renderCauses, renderStatus, renderWarnings, standing } from "../output/render.ts";
import { follow } from "../wait.ts";

type Following = Formatted & { follow?: boolean; lines: number };

export async function list(options: Formatted): Promise<void> {
  const { clusters } = hasStore() ? await (await connect()).client.call("Clusters.List", {}) : { clusters: [] };
  noteForgotten(clusters);
  const items = clusters.map(({ name, uuid, state, engine, version, provider, machines }) => ({
    name,
    uuid,
    state,
    engine,
    version,
    provider,
    machines: machines.length,
  }));
  const rows = items.map(({ name, state, engine, version, provider, machines }) => [
    name,
    state,
    engineIn({ engine, version }),
    provider,
    `${machines}`,
  ]);
  await print(options, items, () =>
    rows.length > 0
      ? table([["NAME", "STATE", "ENGINE", "PROVIDER", "MACHINES"], ...rows])
      : "There are no clusters.  Next: keelson init",
  );
}

async function statusOf({ client }: Link, cluster: string): Promise<ClusterStatus> {
  const { status } = await client.call("Clusters.Status", { cluster });
  if (!status) throw new KeelsonError("not-found", `${cluster} has been removed`);
  return status;
}

export async function status(cluster: string, options: Formatted & { watch?: boolean; all?: boolean }): Promise<void> {
  const link = await connectFor(cluster);
  let latest = await statusOf(link, cluster);
  const asText = (paint: Paint): string => renderStatus(latest, paint, options.all ?? false, Date.now());
  if (!options.watch) return print(options, latest, asText);
  const live = options.format === "text" && isTerminal(process.stdout) ? new LiveLines(process.stdout) : undefined;
  const draw = (): void => live?.draw(asText(painterFor(process.stdout)).split("\n"));
  const timer = setInterval(draw, 1000);
  for await (const next of follow(link, cluster, () => undefined)) {
    if (!next) break;
    latest = next;
    if (live) draw();
    else await printItem(options, latest, (paint) => `${asText(paint)}\n\n`);
  }
  clearInterval(timer);
  note(`${cluster} has been removed.`);
}

export async function why(cluster: string, options: Formatted): Promise<void> {
  const current = await statusOf(await connectFor(cluster), cluster);
  const { name, state } = current;
  const causes = explain(current);
  const calm =
    state === "ready"
      ? `${name} is ready. Nothing is waiting.`
      : `${name} is ${state}: its agents are working through the latest change.`;
  await print(options, { name, state, causes, warnings: warningsIn(current) }, (paint) => {
    const story = causes.length > 0 ? `${name} ${standing(state)}:\n${renderCauses(causes, paint, Date.now())}` : calm;
    return [story, ...renderWarnings(current, paint)].join("\n");
  });
}

function eventLine(
  { at, actor, level, subject, message }: Omit<ClusterEvent, "at"> & { at: string },
  paint: Paint,
): string {
  const text = printable(`${subject}: ${message}`);
  const by = actor.startsWith("user-") ? paint("dim", `  (${actor.slice("user-".length)})`) : "";
  return `${paint("dim", at)}  ${level === "info" ? text : paint(level === "error" ? "red" : "yellow", text)}${by}`;
}

export async function events(cluster: string, options: Following & { users?: boolean }): Promise<void> {
  const { client } = await connectFor(cluster);
  for (let after: number | undefined; ; ) {
    const limit = after === undefined ? Math.min(10_000, Math.max(1, options.lines)) : 1000;
    const wait = after !== undefined;
    const reply = await client.call("Clusters.Events", { cluster, after, limit, wait, users: options.users });
    const items =
      after === undefined && options.lines === 0
        ? []
        : reply.events.map((event) => ({ ...event, at: new Date(event.at).toISOString() }));
    if (!options.follow)
      return print(options, items, (paint) => items.map((item) => eventLine(item, paint)).join("\n"));
    if (after !== undefined && items.length === 0) return note(`${cluster} has been removed.`);
    for (const item of items) await printItem(options, item, (paint) => eventLine(item, paint));
    after = reply.events.at(-1)?.id ?? 0;
  }
}

const logLine = ({ at, machine, service, message }: LogLine, paint: Paint): string =>
  `${paint("dim", `${at} ${machine} ${service}`)}  ${printable(message)}`;

export async function logs(cluster: string, target: string | undefined, options: Following): Promise<void> {
  const { client } = await connectFor(cluster);
  const told = new Set<string>();
  for (let cursors = {}; ; await pause(systemClock, 1000)) {
    const reply = await client.call("Machines.Logs", {
      cluster,
      target,
      cursors,
      lines: Math.min(100_000, options.lines),
    });
    for (const reason of reply.unreachable.filter((each) => !told.has(each))) note(printable(`! ${reason}`));
    for (const reason of reply.unreachable) told.add(reason);
    if (!options.follow)
      return print(options, reply.lines, (paint) => reply.lines.map((line) => logLine(line, paint)).join("\n"));
    for (const line of reply.lines) await printItem(options, line, (paint) => logLine(line, paint));
    ({ cursors } = reply);
  }
}

export async function exportSpec(cluster: string, { format }: Formatted): Promise<void> {
  const { client } = await connectFor(cluster);
  const { spec } = await client.call("Clusters.Export", { cluster });
  await print({ format: format === "text" ? "yaml" : format }, asFile(spec), () => "");
}
