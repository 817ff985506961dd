/** What a new cluster does while its first API server starts. */
import { afterEach, beforeEach, expect, test } from "vitest";
import { readyCondition } from "./api-answers.ts";
import { cluster, World } from "./world.ts";

const specWith = (controlPlanes) => ({
  name: cluster,
  nodeGroups: {
    control: { role: "control-plane", count: controlPlanes },
    workers: { role: "worker", count: 2, taints: ["team=web:NoSchedule"] },
  },
});
let world: World;

const systemdOf = (machine) => world.machines.get(machine).system.systemd;
const taintsOf = (node) => world.kubernetes.nodes.get(node).spec.taints.map(({ key }) => key);
const runs = (machine, service) => !!systemdOf(machine).running(service);

/** No API server answers until the function that this returns is called. */
function holdApiServers() {
  const { start } = world.provider;
  world.provider.start = async (...args) => {
    const made = await start(...args);
    systemdOf(args[1].name).crashing.set("kube-apiserver", "not yet");
    return made;
  };
  return () => {
    for (const name of world.machines.keys()) systemdOf(name).crashing.clear();
  };
}

beforeEach(() => {
  world = new World();
});

afterEach(() => {
  world.close();
  expect(world.violations).toEqual([]);
});

test("kubelets start ahead of the API server, and the scheduler only once their Nodes have their taints", async () => {
  const release = holdApiServers();
  await world.call("Clusters.Apply", { spec: specWith(1) });
  await world.clock.advance(30_000);
  expect([runs("workers-0", "kubelet"), runs("workers-0", "kube-proxy")]).toEqual([true, false]);

  const systemd = systemdOf("control-0");
  const { onChange } = systemd;
  let taints;
  systemd.onChange = (name) => {
    if (name === "kube-scheduler") taints ??= ["workers-0", "workers-1"].map((node) => taintsOf(node));
    onChange(name);
  };
  release();
  await world.ready();
  expect(taints).toEqual([["team"], ["team"]]);
});

test("with several control planes, any of which could start a scheduler, no kubelet starts ahead of its Node", async () => {
  const release = holdApiServers();
  await world.call("Clusters.Apply", { spec: specWith(3) });
  await world.clock.advance(30_000);
  expect(runs("workers-0", "kubelet")).toBe(false);
  release();
  await world.ready();
});

test("the DNS Service waits for no probe only until its first pod is Ready", async () => {
  const podFault = { reason: "BackOff", message: "it keeps crashing" };
  world.kubernetes.podFault = podFault;
  await world.call("Clusters.Apply", { spec: specWith(1) });
  await world.clock.advance(60_000);
  expect(world.kubernetes.publishesUnreadyDns).toBe(true);

  world.kubernetes.podFault = undefined;
  for (const { status } of world.kubernetes.pods.dns) status.conditions = readyCondition(true);
  world.kubernetes.changed("pods");
  await world.ready();
  expect(world.kubernetes.publishesUnreadyDns).toBe(false);

  world.kubernetes.podFault = podFault;
  for (const { status } of world.kubernetes.pods.dns) status.conditions = readyCondition(false);
  await world.clock.advance(60_000);
  expect(world.kubernetes.publishesUnreadyDns).toBe(false);
});
