/**
 * A real cluster meets one fault after another for an hour, and is then left alone. It fails if a process of Keelson's
 * keeps growing, or if the settled cluster writes anything but heartbeats. `MINUTES=10` makes it shorter.
 */
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { table } from "../src/cli/output/output.ts";
import type { ClusterStatus } from "../src/model/status/status.ts";
import type { ControllerInfo } from "../src/rpc/session-methods.ts";
import { directoryOf, hardware, keelsonAt } from "./figures.ts";
import { SoakedCluster } from "./soak/cluster.ts";
import { faults } from "./soak/faults.ts";
import { Growth } from "./soak/growth.ts";
import { writesDuring } from "./soak/quiet.ts";

const minutes = Number(process.env.MINUTES ?? 60);
const quietMinutes = Math.min(5, minutes / 4);
/** After each round of faults, the agents get this long to close the connections that they keep for reuse. */
const restMs = 5000;

const nodeGroups = { control: { role: "control-plane", count: 3 }, workers: { role: "worker", count: 2 } };
const file = join(directoryOf("soak"), "cluster.json");
await mkdir(directoryOf("soak"), { recursive: true });
await writeFile(file, JSON.stringify({ name: "soak", nodeGroups }));

const keelson = keelsonAt("soak");
await keelson("up", file);
const cluster = new SoakedCluster("soak", keelson, file);
const { pid } = await keelson<ControllerInfo>("controller", "status");
const { uuid } = await keelson<ClusterStatus>("status", "soak");
const growth = new Growth(uuid, pid);

let count = 0;
for (const end = Date.now() + minutes * 60_000; Date.now() < end; ) {
  for (const [name, fault] of Object.entries(faults)) {
    if (Date.now() >= end) break;
    const began = Date.now();
    await fault(cluster);
    await cluster.settle();
    growth.sample();
    console.error(`${++count}: ${name}, ready again after ${Math.round((Date.now() - began) / 1000)} s`);
  }
  await sleep(restMs);
  growth.sample();
}

const { rows, growing } = growth.verdict();
const { heartbeats, others } = await writesDuring(cluster, quietMinutes * 60_000);
console.log(`${hardware()}, ${count} faults in ${minutes} minutes\n\n${table(rows)}\n`);
console.log(`In ${quietMinutes} quiet minutes there were ${heartbeats} heartbeats, and ${others.length} other writes.`);
for (const write of others) console.log(`  ${write}`);
for (const name of growing) console.log(`${name} kept growing.`);
if (growing.length > 0 || others.length > 0) process.exitCode = 1;
