/** `SEED` chooses the faults and edits, and `STEPS` says how many there are. */
import { afterAll, expect, test } from "vitest";
import { seeded } from "../simulation/faults.ts";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { eventually, Site } from "../support/site.ts";
import { steps } from "./steps.ts";
import { Writer } from "./writer.ts";

const seed = Number(process.env.SEED ?? 1);
const count = Number(process.env.STEPS ?? 30);
if (!Number.isInteger(seed) || !Number.isInteger(count) || count < 1)
  throw new Error("SEED and STEPS must be whole numbers, and STEPS at least 1");

const patience = 300_000;
const site = new Site();
const cluster = new Cluster(site, specOf("chaos", { control: 3, workers: 0 }));
const writer = new Writer(cluster);
afterAll(async () => {
  await writer.stop();
  await site.close();
});

/** `ready` may be older than the fault, so each member is also asked. Returns the machines. */
async function settle() {
  const machines = await eventually(async () => {
    const { state, machines } = await cluster.status();
    expect(state).toBe("ready");
    for (const { name } of machines)
      await cluster.on(name, "sh", "-ec", "ls /var/lib/etcd/data/member/wal/*.wal; etcdctl endpoint health");
    expect(await cluster.etcdMembers(machines[0].name)).toEqual(machines.map(({ name }) => name).sort());
    expect((await cluster.status()).state).toBe("ready");
    return machines;
  }, patience);
  expect(machines).toHaveLength(3);
  await writer.refresh();
  for (const { name, address } of machines) {
    const before = writer.countAt(address);
    await eventually(() => expect(writer.countAt(address), `writes through ${name}`).toBeGreaterThan(before), patience);
    expect(await eventually(() => writer.missingAt(address)), `acknowledged, and not on ${name}`).toEqual([]);
  }
  return machines;
}

/** Every kind of step comes once, in the seed's order, before any comes again. */
function* script(pick) {
  for (;;) {
    const left = Object.keys(steps);
    while (left.length > 0) yield left.splice(left.indexOf(pick(left)), 1)[0];
  }
}

test(`no acknowledged write is lost in ${count} faults and edits from seed ${seed}`, {
  timeout: (count + 1) * 3 * patience,
}, async ({ onTestFailed }) => {
  onTestFailed(async () => console.error(await cluster.keelson("why"), (await cluster.events()).slice(-80).join("\n")));
  const random = seeded(seed);
  const pick = (items) => items[Math.floor(random() * items.length)];
  await cluster.up();
  let machines = await settle();
  const names = script(pick);
  for (let done = 1; done <= count; done++) {
    const name = names.next().value;
    const began = Date.now();
    const victim = pick(machines).name;
    console.log(`${done}/${count}: ${name} (${victim})`);
    const others = machines.filter((machine) => machine.name !== victim);
    await steps[name]({ cluster, writer, machines, victim, others, pick });
    machines = await settle();
    const seconds = Math.round((Date.now() - began) / 1000);
    console.log(`  ready after ${seconds} s, with all ${writer.acknowledged.size} acknowledged writes`);
  }

  // An API server answers from its cache, so each member's own copy is read as well.
  await writer.stop();
  for (const { name } of machines) {
    const listing = await cluster.on(
      name,
      "etcdctl",
      "get",
      "/registry/configmaps/default/",
      "--prefix",
      "--keys-only",
    );
    const stored = new Set(listing.split("\n").map((key) => key.split("/").at(-1)));
    expect([...writer.acknowledged].filter((write) => !stored.has(write))).toEqual([]);
  }
});
