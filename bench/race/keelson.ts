/** `keelson up` from no controller and no machines, and then the commands of a running cluster. */
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { addressIn } from "../../src/basics/cidr.ts";
import type { Blob } from "../../src/model/state/entities.ts";
import { readIfPresent } from "../../src/system/files.ts";
import { run } from "../../src/system/processes/run.ts";
import { directoryOf, keelsonAt, memoryOf, proportionalMemoryOf, secondsOf } from "../figures.ts";
import { processesOf, processorTimeOf, programOf } from "../processes.ts";
import { crossFinishLine, type Find, type Result, timeJoin } from "./finish-line.ts";

/** Each ends with the last event that matches. */
const criticalPath: Readonly<Record<string, RegExp>> = {
  "controller started, plan stored": /^demo add cluster/,
  "machines started": /^\S+ created, at/,
  "API server started, beside etcd": /^control\S+ maintenance: starting kube-apiserver/,
  "agents connected": /^containerd\S+ maintenance: starting containerd/,
  "kubelets started": /^workers\S+ maintenance: starting kubelet/,
  "API server serving, managers started": /^control\S+ maintenance: starting kube-controller-manager/,
  "CoreDNS's Deployment made": /^coredns\S+ waiting for the CoreDNS pods/,
  "workers have reached DNS": /^workers\S+ active/,
  "every DNS pod Ready": /^coredns\S+ active/,
};
/** Long enough for every charm to have made one of its periodic passes. */
const idleTime = 35_000;
const file = "examples/kubernetes.yaml";

const memoryMeasures: Readonly<Record<string, (pid: string) => number>> = {
  RSS: (pid) => memoryOf(pid),
  PSS: proportionalMemoryOf,
  "anonymous memory": (pid) => memoryOf(pid, "RssAnon"),
};

const agentsOf = (uuid: string): string[] => processesOf(uuid).filter((pid) => programOf(pid) === "agent");

/** Read off the machine's disk, as kubeadm's is, so that looking costs both the same. */
export function kubeconfigIn(home: string): { path: string; address: string } | undefined {
  const [uuid = ""] = existsSync(join(home, "clusters")) ? readdirSync(join(home, "clusters")) : [];
  const local = join(home, "clusters", uuid, "local");
  const subnet = readIfPresent(join(local, "subnet"));
  const host = readIfPresent(join(local, "machines/control-0/host"));
  const path = join(local, "machines/control-0/upper/etc/keelson/kubernetes/client.kubeconfig");
  return subnet && host ? { path, address: addressIn(subnet, Number(host)) } : undefined;
}

/** Each as a multiple of Node's own start. That is measured with no extra certificates to load, which would flatter them. */
async function timeCommands(home: string, figures: Map<string, number>): Promise<void> {
  const env = { KEELSON_HOME: home, NODE_EXTRA_CA_CERTS: "" };
  const commands = {
    node: ["-e", "0"],
    "--version": ["bin/keelson", "--version"],
    validate: ["bin/keelson", "validate", file],
    status: ["bin/keelson", "status", "demo"],
  };
  const times = new Map<string, number[]>();
  for (let round = 0; round < 7; round++) {
    for (const [name, args] of Object.entries(commands))
      times.set(name, [...(times.get(name) ?? []), await secondsOf(() => run([process.execPath, ...args], { env }))]);
  }
  const median = (name: string): number => times.get(name)?.sort((a, b) => a - b)[3] ?? 0;
  figures.set("node -e 0 (ms)", 1000 * median("node"));
  for (const name of Object.keys(commands).slice(1))
    figures.set(`keelson ${name} (times that)`, median(name) / median("node"));
}

export async function runKeelson(index: number, busybox: Blob, figures: Map<string, number>): Promise<Result> {
  const keelson = keelsonAt(`run-${index}`);
  const home = join(directoryOf(`run-${index}`), "home");
  const time = async (name: string, ...args: string[]): Promise<unknown> =>
    figures.set(`${name} (s)`, await secondsOf(() => keelson(...args)));
  const find: Find = () => kubeconfigIn(home);
  const startedAt = Date.now();
  const [times] = await Promise.all([crossFinishLine(find, busybox, startedAt), time("up", "up", file)]);
  const { pid } = await keelson<{ pid: number }>("controller", "status");
  const { uuid } = await keelson<{ uuid: string }>("status", "demo");
  for (const [program, seconds] of processorTimeOf(uuid, pid).slice(0, 14))
    figures.set(`  processor time of ${program} (s)`, seconds);

  const events = await keelson<{ at: string; subject: string; message: string }[]>(
    "events",
    "demo",
    "--lines",
    "10000",
  );
  for (const [name, pattern] of Object.entries(criticalPath)) {
    const end = events.findLast(({ subject, message }) => pattern.test(`${subject} ${message}`));
    if (end) figures.set(`  ${name}, at (s)`, (Date.parse(end.at) - startedAt) / 1000);
  }
  await time("a second up", "up", file);
  if (index === 0) {
    await sleep(idleTime);
    figures.set("idle controller, RSS (MiB)", memoryOf(pid));
    for (const [name, measure] of Object.entries(memoryMeasures))
      figures.set(`largest idle agent, ${name} (MiB)`, Math.max(...agentsOf(uuid).map(measure)));
  }
  await timeCommands(home, figures);
  await time("stop", "stop", "demo");
  await time("start", "start", "demo");
  const joined = await timeJoin(find, () => time("one more worker", "scale", "demo", "workers", "3"));
  await keelson("scale", "demo", "workers", "2", "--yes");
  await time("stop --power-off", "stop", "demo", "--power-off");
  await time("start after --power-off", "start", "demo");
  await time("down", "down", "demo", "--yes");
  await time("Swarm: up", "up", "examples/swarm.yaml");
  await time("Swarm: one more worker", "scale", "swarm", "workers", "3");
  await time("Swarm: down", "down", "swarm", "--yes");
  return { ...times, joined };
}
