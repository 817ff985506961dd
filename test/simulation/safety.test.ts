/** Plans, permits and the controller's workers, in the situations where they could lose something or never end. */
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { Provisioner } from "../../src/controller/provisioner/provisioner.ts";
import { explain } from "../../src/model/status/why.ts";
import { use } from "./mishaps.ts";
import { cluster, World } from "./world.ts";

const specOf = (workers = {}, more = {}, control = 1) => ({
  name: cluster,
  nodeGroups: { control: { role: "control-plane", count: control }, workers: { role: "worker", count: 2, ...workers } },
  ...more,
});
let world: World;

beforeEach(() => {
  world = new World();
});

afterEach(() => {
  vi.restoreAllMocks();
  expect(world.violations).toEqual([]);
  world.close();
});

const plan = async (method, params) => (await world.call(method, { cluster, ...params, dryRun: true })).changes;
const listed = (changes, ...kinds) => changes.filter(({ kind }) => kinds.includes(kind)).map(({ name }) => name);
const causeOf = async (subject) => explain(await world.status()).find((cause) => cause.subject === subject);

describe("a plan lists what it destroys", () => {
  test("a machine's claims and pods, whichever command removes it, and a cluster's claims", async () => {
    await world.up(specOf());
    await use(world, "workers-0");
    await use(world, "workers-1");
    const own = ["default/data-1", "default/bare-1", "default/scratch-1"];
    for (const changes of [
      await plan("Clusters.RemoveMachine", { machine: "workers-1", replace: true }),
      await plan("Clusters.RemoveMachine", { machine: "workers-1", force: true }),
      await plan("Clusters.Scale", { group: "workers", count: 1 }),
      await plan("Clusters.Apply", { spec: specOf({ count: 1 }) }),
    ])
      expect(listed(changes, "volume", "pod")).toEqual(own);
    expect(listed(await plan("Clusters.Destroy", {}), "volume", "pod")).toEqual(["default/data-0", "default/data-1"]);
  });

  test("the claims of a cluster whose control plane is off, from what its nodes last reported", async () => {
    await world.up(specOf());
    await use(world, "workers-1");
    await world.call("Machines.Power", { cluster, machine: "control-0", on: false });
    expect(listed(await plan("Clusters.Destroy", {}), "volume")).toEqual(["default/data-0"]);
    expect(await plan("Clusters.Scale", { group: "workers", count: 1 })).toContainEqual(
      expect.objectContaining({ kind: "pod", detail: "on workers, which could not be listed" }),
    );
  });

  test("an upgrade's pods, which need confirming, and what it restarts", async () => {
    await world.up(specOf({}, { version: "1.33" }));
    await use(world, "workers-0");
    const spec = specOf({}, { version: "1.34" });
    expect((await plan("Clusters.Apply", { spec })).filter(({ kind }) => kind === "restart")[1]).toMatchObject({
      name: "workers",
      detail: "containerd, kubelet, kube-proxy, on each machine in turn, with a drain",
    });
    await expect(world.call("Clusters.Apply", { spec })).rejects.toMatchObject({
      code: "needs-confirmation",
      message: expect.stringMatching(/default\/bare-0.*default\/scratch-0/),
    });
    expect(world.state.cluster.spec.version).toBe("1.33.4");
  });

  test("no pod where nothing is drained", async () => {
    await world.up(specOf({ count: 0 }, { version: "1.33" }));
    await use(world, "control-0");
    const upgrade = await plan("Clusters.Apply", { spec: specOf({ count: 0 }, { version: "1.34" }) });
    const flag = await plan("Clusters.SetConfig", { application: "control", set: { "api-extra-args": "v=2" } });
    expect(listed([...upgrade, ...flag], "pod")).toEqual([]);
    expect(flag.at(-1)).toMatchObject({ kind: "restart", detail: "kube-apiserver, on each machine in turn" });
  });

  test("a claim that comes to a machine after its removal was confirmed keeps the machine, until that is confirmed too", async () => {
    await world.up(specOf());
    world.kubernetes.pods.add("guarded", "workers-1", { budget: "web" });
    await world.change("Clusters.Scale", { cluster, group: "workers", count: 1 });
    const holdings = [{ kind: "claim", name: "default/late", node: "workers-1" }];
    const agent = await world.clock.settle(world.dial(world.machines.get("workers-1").credentials));
    const [{ name: unit }] = world.state.unitsOn("workers-1").filter(({ principal }) => principal);
    await world.clock.settle(agent.call("MachineAgent.Commit", { unit, holdings }));
    world.kubernetes.pods.delete("guarded");
    await world.until(({ state }) => state === "failed");
    expect(await causeOf("workers-1")).toMatchObject({
      message: expect.stringContaining("the plan did not list: default/late"),
      hint: expect.stringContaining("`keelson remove-machine sim workers-1`"),
    });
    expect(listed(await world.change("Clusters.RemoveMachine", { cluster, machine: "workers-1" }), "volume")).toEqual([
      "default/late",
    ]);
    expect((await world.ready()).machines).toHaveLength(2);
  });
});

describe("the quorum", () => {
  test("a forced removal is judged by healthy members, not by connected agents", async () => {
    await world.up(specOf({}, {}, 3));
    world.etcd.partition(world.machines.get("control-0"));
    const removal = { cluster, force: true, replace: true };
    await expect(world.change("Clusters.RemoveMachine", { ...removal, machine: "control-1" })).rejects.toThrow(
      "no quorum (not healthy: control-0)",
    );
    world.promises.excused = true;
    await world.change("Clusters.RemoveMachine", { ...removal, machine: "control-0" });
    await world.ready();
    expect(world.etcd.members.map(({ name }) => name)).toEqual(["control-1", "control-2", "control-3"]);
  });

  test("of two forced removals in a row, the second is refused", async () => {
    await world.up(specOf({}, {}, 3));
    world.promises.excused = true;
    const remove = (machine) =>
      world.change("Clusters.RemoveMachine", { cluster, machine, force: true, replace: true });
    // Once the first one's replacement has joined, the second removal is safe.
    world.provider.start = () => Promise.reject(new Error("the cloud is busy"));
    await remove("control-0");
    await expect(remove("control-1")).rejects.toThrow("no quorum");
  });

  test("autoRepair leaves a dead control plane while another is cut off", async () => {
    const spec = specOf({}, {}, 3);
    spec.nodeGroups.control.autoRepair = true;
    await world.up(spec);
    world.etcd.partition(world.machines.get("control-0"));
    await world.call("Machines.Power", { cluster, machine: "control-1", on: false });
    await world.clock.advance(240_000);
    expect((await causeOf("control-1")).message).toContain("autoRepair leaves it");
    const controlPlanes = [...world.machines.keys()].filter((name) => name.startsWith("control"));
    expect(controlPlanes.sort()).toEqual(["control-0", "control-1", "control-2"]);
  });
});

test("a healthy SSH worker is replaced on its own host", async () => {
  const nodeGroups = {
    control: { role: "control-plane", hosts: ["a"] },
    workers: { role: "worker", hosts: ["b", "c"] },
  };
  await world.up({ provider: "ssh", nodeGroups });
  await world.change("Clusters.RemoveMachine", { cluster, machine: "workers-0", replace: true });
  const { machines } = await world.until(({ state }) => state === "ready", 120_000);
  expect(machines.at(-1)).toMatchObject({ name: "workers-2", host: "b" });
});

test("a group that shrinks loses the machine whose power has just been cut", async () => {
  await world.up(specOf());
  world.provider.start = () => new Promise(() => undefined);
  world.machines.get("workers-0").powerOff();
  expect(listed(await plan("Clusters.Scale", { group: "workers", count: 1 }), "machine")).toEqual(["workers-0"]);
});

test("the checklist ticks nothing that runs on a machine that is off", async () => {
  await world.up(specOf());
  await world.call("Machines.Power", { cluster, machine: "control-0", on: false });
  const { checklist } = await world.until(({ machines }) => machines[0].state === "stopped");
  expect(checklist.filter(({ label }) => ["etcd", "control plane", "DNS"].includes(label))).toMatchObject([
    { done: false },
    { done: false },
    { done: false },
  ]);
  expect((await causeOf("control-0")).hint).not.toContain("remove-machine");
});

test("once an upgrade is ready, the store has no program of the old version", async () => {
  await world.up(specOf({}, { version: "1.33" }));
  await world.up(specOf({}, { version: "1.34" }));
  const ids = world.state.entries("artifact").map(([id]) => id);
  expect(ids.filter((id) => id.startsWith("kubelet@"))).toEqual(["kubelet@1.34.3"]);
});

test("a host that does not answer its check holds up no other cluster's plan or up", async () => {
  world.provider.check = ({ spec }) => (spec.name === "slow" ? new Promise(() => undefined) : Promise.resolve([]));
  await world.clock.advance(1);
  const client = await world.clock.settle(
    world.dial({ tag: "user-admin", password: world.controller.logins.ownerPassword }),
  );
  client.call("Clusters.Apply", { spec: { ...specOf(), name: "slow" } }).catch(() => undefined);
  await world.clock.advance(1000);
  expect(await world.up(specOf())).toContainEqual(expect.objectContaining({ kind: "cluster", name: cluster }));
  client.close();
});

test("a worker that throws is started again, and the controller goes on", async () => {
  vi.spyOn(Provisioner.prototype, "run").mockRejectedValueOnce(new Error("a bug"));
  await world.change("Clusters.Apply", { spec: specOf() });
  await world.clock.advance(100);
  expect(world.violations.splice(0)).toEqual([expect.stringContaining("the controller logged an error: a bug")]);
  expect((await world.ready()).machines).toHaveLength(3);
});
