import { KeelsonError } from "../../../basics/errors.ts";
import { homeAt } from "../../../system/home.ts";
import { connect, hasStore } from "../../connect.ts";
import { type Formatted, printable, printItem } from "../../output/output.ts";

/** Prints the trail a part at a time, so that its length costs no memory. */
export async function audit(options: Formatted & { after: number }): Promise<void> {
  if (!hasStore()) throw new KeelsonError("not-found", `nothing has been done in ${homeAt().directory}`);
  const { client } = await connect();
  for (let { after } = options; ; ) {
    const { events } = await client.call("Users.Trail", { after });
    if (events.length === 0) return;
    for (const { id, at, actor, level, cluster = null, subject, message } of events) {
      const user = actor.startsWith("user-") ? actor.slice("user-".length) : null;
      const item = { id, at: new Date(at).toISOString(), user, level, cluster, subject, message };
      const about = cluster && cluster !== subject ? `${cluster} ${subject}` : subject;
      const text = printable(`${user ?? "-"}  ${about}: ${message}`).replaceAll("\n", " ");
      await printItem(options, item, (paint) => `${paint("dim", `${id} ${item.at}`)}  ${text}`);
      after = id;
    }
  }
}
