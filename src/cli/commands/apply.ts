import { createProviders } from "../../providers/index.ts";
import { refuseUnfit } from "../../providers/preflight.ts";
import { cacheDirectory, homeAt } from "../../system/home.ts";
import { type ChangeOptions, commit, finish } from "../changing.ts";
import { connect, hasStore } from "../connect.ts";
import { type Formatted, print } from "../output.ts";
import { readSpec } from "../read-spec.ts";
import { renderPlan } from "../render.ts";

export async function plan(file: string, options: Formatted & { check?: boolean }): Promise<number> {
  const spec = await readSpec(file);
  const { client } = await connect();
  const result = await client.call("Clusters.Apply", { spec, dryRun: true });
  await print(options, result, (paint) => renderPlan(result, paint));
  return options.check && result.changes.length > 0 ? 4 : 0;
}

export async function up(file: string, options: ChangeOptions): Promise<void> {
  const spec = await readSpec(file);
  // The controller checks too, but a first `up` that is refused should not leave one behind.
  if (!hasStore()) refuseUnfit(await createProviders(homeAt(), cacheDirectory())[spec.provider.type].check({ spec }));
  const link = await connect();
  await finish(link, options, await commit(options, (terms) => link.client.call("Clusters.Apply", { spec, ...terms })));
}
