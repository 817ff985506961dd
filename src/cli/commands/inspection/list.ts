import { connect, hasStore } from "../../connect.ts";
import { noteForgotten } from "../../forgotten-clusters.ts";
import { type Formatted, print, table } from "../../output/output.ts";
import { engineIn } from "../../output/render.ts";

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
