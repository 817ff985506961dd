/**
 * What Keelson adds to Heat's own time, on the tests' cloud, before it starts on the machines. Heat's time is that in which
 * some stack is in progress. Run it with `npm run bench:openstack`.
 */
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DatabaseSync } from "@photostructure/sqlite";
import { table } from "../src/cli/output/output.ts";
import { writeAtomically } from "../src/system/files.ts";
import { run } from "../src/system/processes/run.ts";
import { spread } from "./figures.ts";

interface TestCloud {
  readonly environment: Record<string, string>;
  readonly lan: { readonly directory: string };
  fails(call: string): boolean;
  open(): Promise<unknown>;
  close(): Promise<void>;
}

// The tests have no types, so they are kept from the compiler.
const { Cloud } = (await import("../test/openstack/cloud.ts" as string)) as { Cloud: new () => TestCloud };
const cloud = new Cloud();
const shape = { flavor: "small", image: "debian" };
const spec = {
  name: "bench",
  engine: "swarm",
  provider: { type: "openstack", cloud: "test", externalNetwork: "public" },
  nodeGroups: { managers: { role: "manager", ...shape }, workers: { role: "worker", count: 2, ...shape } },
};

async function until(isTrue: () => boolean | Promise<boolean>): Promise<number> {
  for (const deadline = Date.now() + 300_000; !(await isTrue()); await sleep(25))
    if (Date.now() > deadline) throw new Error("the run did not get there");
  return Date.now();
}

async function measure(directory: string): Promise<Map<string, number>> {
  const file = join(directory, "cluster.yaml");
  const home = join(directory, "home");
  const keelson = (...args: string[]): Promise<unknown> =>
    run(["bin/keelson", ...args], { env: { ...cloud.environment, KEELSON_HOME: home }, timeout: 600_000 });
  await writeAtomically(file, JSON.stringify(spec));
  let asked = 0;
  cloud.fails = (call) => {
    if (call === "POST /stacks") asked ||= Date.now();
    return false;
  };
  const heat = new DatabaseSync(join(cloud.lan.directory, "services/heat.db"), { readOnly: true, timeout: 5000 });
  const inProgress = heat.prepare("select 1 from stack where owner_id is null and status = 'IN_PROGRESS'");

  const started = Date.now();
  const up = keelson("up", file);
  let [busy, looked] = [0, started];
  const contacted = await until(() => {
    const now = Date.now();
    if (inProgress.get()) busy += now - looked;
    looked = now;
    // The key is written for the first login.
    return (
      busy > 0 && readdirSync(home, { recursive: true, encoding: "utf8" }).some((path) => path.endsWith("/ssh-key"))
    );
  });
  await up;
  heat.close();
  await keelson("down", "bench", "--yes");
  const times = {
    "before the first stack is asked for": asked - started,
    "Heat's own, until the first login": busy,
    "added by Keelson": contacted - started - busy,
  };
  return new Map(Object.entries(times).map(([name, time]) => [`${name} (s)`, time / 1000]));
}

const root = process.env.KEELSON_TEST_ROOT;
if (!root) throw new Error("run this with `npm run bench:openstack`");
try {
  await cloud.open();
  const runs: Map<string, number>[] = [];
  for (let index = 0; index < Number(process.env.RUNS ?? 5); index++)
    runs.push(await measure(join(root, `run-${index}`)));
  console.log(table(spread(runs)));
} finally {
  await cloud.close();
}
