import { KeelsonError } from "../../../basics/errors.ts";
import { unpackReply } from "../../../model/status/packing.ts";
import type { ClusterStatus } from "../../../model/status/status.ts";
import { warningsIn } from "../../../model/status/status.ts";
import { explain } from "../../../model/status/why.ts";
import { connectFor, type Link } from "../../connect.ts";
import { type Formatted, isTerminal, note, type Paint, painterFor, print, printItem } from "../../output/output.ts";
import { LiveLines } from "../../output/progress.ts";
import { describeStop, renderCauses, renderStatus, renderWarnings, standing } from "../../output/render.ts";
import { follow } from "../../wait.ts";

async function statusOf({ client }: Link, cluster: string): Promise<ClusterStatus> {
  const { status } = await client.call("Clusters.Status", { cluster, packed: true }).then(unpackReply);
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
    if (state === "stopped") return `${name} is stopped. ${describeStop(current, Date.now())}`;
    const story = causes.length > 0 ? `${name} ${standing(state)}:\n${renderCauses(causes, paint, Date.now())}` : calm;
    return [story, ...renderWarnings(current, paint)].join("\n");
  });
}
