/** Times the deployment of users' charms, and a hook tool's call. Each run has a new cluster, with no operator image yet. */
import { table } from "../src/cli/output/output.ts";
import { keelsonAt, runCount, spread } from "./figures.ts";

async function measure(run: number): Promise<Map<string, number>> {
  const keelson = keelsonAt(`charms-${run}`);
  const figures = new Map<string, number>();
  await keelson("up", "examples/kubernetes.yaml");
  const charms = {
    "the first Kubernetes charm, until its pod is ready": "examples/charms/web",
    "a second, with operator storage": "examples/charms/cache",
    "a TypeScript machine charm": "examples/charms/motd",
    "a Juju shell charm": "test/charms/journal",
  };
  for (const [name, charm] of Object.entries(charms)) {
    const start = Date.now();
    await keelson("deploy", "demo", charm);
    figures.set(`deploy ${name} (s)`, (Date.now() - start) / 1000);
  }
  const { results } = await keelson<{ results: { microseconds: string } }>(
    "run",
    "demo",
    "journal/leader",
    "time-tool",
  );
  figures.set("a hook tool's call (ms)", Number(results.microseconds) / 1000);
  await keelson("down", "demo", "--yes");
  return figures;
}

const runs: Map<string, number>[] = [];
for (let index = 0; index < runCount; index++) runs.push(await measure(index));
console.log(table(spread(runs)));
