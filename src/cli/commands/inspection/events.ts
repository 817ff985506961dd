import type { ClusterEvent } from "../../../model/state/entities.ts";
import { connectFor } from "../../connect.ts";
import type { Following } from "../../output/output.ts";
import { note, type Paint, print, printable, printItem } from "../../output/output.ts";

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
