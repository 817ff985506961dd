import type { LogLine } from "../../../rpc/cluster-methods.ts";
import { pause, systemClock } from "../../../system/clock.ts";
import { connectFor } from "../../connect.ts";
import type { Following } from "../../output/output.ts";
import { note, type Paint, print, printable, printItem } from "../../output/output.ts";

const logLine = ({ at, machine, service, message }: LogLine, paint: Paint): string =>
  `${paint("dim", `${at} ${machine} ${service}`)}  ${printable(message)}`;

export async function logs(
  cluster: string,
  target: string | undefined,
  options: Following & { audit?: boolean },
): Promise<void> {
  const { client } = await connectFor(cluster);
  const told = new Set<string>();
  for (let cursors = {}; ; await pause(systemClock, 1000)) {
    const reply = await client.call(options.audit ? "Machines.AuditLog" : "Machines.Logs", {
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
