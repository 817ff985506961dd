/** Particular situations, played through the real controller, agents and charms. */
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { KeelsonError } from "../../src/basics/errors.ts";
import { renderCauses, renderStatus } from "../../src/cli/output/render.ts";
import { explain } from "../../src/model/status/why.ts";
import { cluster, World } from "./world.ts";

const specOf = (workers = {}, more = {}, control = 1) => ({
  name: cluster,
  nodeGroups: { control: { role: "control-plane", count: control }, workers: { role: "worker", count: 2, ...workers } },
  ...more,
});
const plain = (_, text) => text;
let world: World;

const apply = (spec) => world.change("Clusters.Apply", { spec });
const unit = (status, name) => status.applications.flatMap(({ units }) => units).find((each) => each.name === name);
const why = async () => renderCauses(explain(await world.status()), plain, world.clock.now());
const labelsOf = (name) => world.kubernetes.nodes.get(name).metadata.labels;
const disk = (name) => world.machines.get(name).system;

beforeEach(() => {
  world = new World();
});

afterEach(() => {
  expect(world.violations).toEqual([]);
  world.close();
});

describe("kube-control", () => {
  test("a worker finds its own GPU, and the flag clears when the last such worker leaves", async () => {
    await world.up(specOf());
    disk("workers-1").files.set("/dev/nvidia0", "");
    expect(unit(await world.until(() => labelsOf("workers-1").gpu), "control/0").flags).toContain(
      "kube-control.gpu.available",
    );
    expect(labelsOf("workers-0")).not.toHaveProperty("gpu");
    await world.up(specOf({ config: { gpu: "false" } }));
    expect(labelsOf("workers-1")).not.toHaveProperty("gpu");
    await world.up(specOf());
    await apply(specOf({ count: 1 }));
    expect(unit(await world.ready(), "control/0").flags).not.toContain("kube-control.gpu.available");
  });

  test("the kubelet's DNS settings are those that the control plane sends", async () => {
    await world.up(specOf({}, { network: { serviceCidr: "10.50.0.0/20", dnsDomain: "example.test" } }));
    expect(JSON.parse(disk("workers-0").read("/etc/keelson/kubernetes/kubelet.yaml"))).toMatchObject({
      clusterDNS: ["10.50.0.10"],
      clusterDomain: "example.test",
    });
  });

  test("a departure shows until the Node is gone, and then its subnet is the next node's", async () => {
    await world.up(specOf());
    const { podCIDR } = world.kubernetes.nodes.get("workers-0").spec;
    world.kubernetes.intercept = (method) => (method === "DELETE" ? { status: 500, body: "no" } : undefined);
    await world.change("Clusters.RemoveMachine", { cluster, machine: "workers-0", force: true });
    await world.clock.advance(10_000);
    expect(unit(await world.status(), "control/0").flags).toContain("kube-control.departed");
    expect(Object.keys(world.machines.get("control-0").tokenHashes)).toHaveLength(4);
    world.kubernetes.intercept = () => undefined;
    expect(unit(await world.ready(), "control/0").flags).not.toContain("kube-control.departed");
    await world.change("Clusters.Scale", { cluster, group: "workers", count: 2 });
    await world.ready();
    expect(world.kubernetes.nodes.get("workers-2").spec.podCIDR).toBe(podCIDR);
  });
});

describe("networks", () => {
  test("the runtime's directory holds the one in force alone, with an MTU from the underlay's", async () => {
    world.mtu = 1450;
    await world.up(specOf({}, { network: { cni: ["bridge", "vxlan"], defaultCni: "vxlan" } }));
    expect(disk("workers-0").list("/etc/keelson/cni")).toEqual(["in-force.conflist"]);
    expect(JSON.parse(disk("workers-0").read("/etc/keelson/cni/in-force.conflist")).plugins[0].mtu).toBe(1400);
    expect(["keelson-bridge", "keelson-vxlan"].map((name) => world.machines.get("workers-0").runs(name))).toEqual([
      false,
      true,
    ]);
  });

  test("a plug-in reloads when the node's kubeconfig changes", async () => {
    await world.up(specOf());
    const service = disk("workers-0").systemd.services.get("keelson-bridge");
    const { reloads } = service;
    await world.call("Clusters.Rotate", { cluster });
    await world.ready();
    expect(service).toMatchObject({ starts: 1, reloads: reloads + 1 });
  });

  test.each([
    [undefined, "cgroupfs", "false"],
    ["cpu memory", "systemd", "true"],
  ])("the kubelet and the runtime agree on the cgroup driver: %j", async (controllers, driver, systemd) => {
    await world.up(specOf());
    if (controllers) disk("workers-0").files.set("/sys/fs/cgroup/cgroup.controllers", controllers);
    await world.up(specOf());
    expect(JSON.parse(disk("workers-0").read("/etc/keelson/kubernetes/kubelet.yaml")).cgroupDriver).toBe(driver);
    expect(disk("workers-0").read("/etc/keelson/containerd/config.toml")).toContain(`SystemdCgroup = ${systemd}`);
  });
});

describe("labels", () => {
  const failPatches = (status) => {
    const calls = [];
    world.kubernetes.intercept = (method, path) =>
      method === "PATCH" && path.includes("nodes/workers-0") && calls.push(path)
        ? { status, body: '{"message":"denied by policy"}' }
        : undefined;
    return calls;
  };

  test("many changes are one patch for each node", async () => {
    await world.up(specOf({ labels: { a: "1", b: "2" } }));
    world.kubernetes.nodeWrites = [];
    await world.up(specOf({ labels: { b: "3", c: "4" }, taints: ["d:NoSchedule"] }));
    expect(world.kubernetes.nodeWrites).toEqual(["PATCH workers-0", "PATCH workers-1"]);
  });

  test("a failing call is tried for 180 s, and is then an error that names the label and the cause", async () => {
    await world.up(specOf());
    const calls = failPatches(500);
    await apply(specOf({ labels: { tier: "web" } }));
    await world.clock.advance(175_000);
    expect([(await world.status()).state, calls.length > 10, labelsOf("workers-1").tier]).toEqual([
      "degraded",
      true,
      "web",
    ]);
    await world.clock.advance(10_000);
    const status = await world.status();
    expect([status.state, unit(status, "control/0").message]).toEqual([
      "failed",
      "could not set label tier on node workers-0: denied by policy",
    ]);
  });

  test("an error that cannot heal fails at once, and is not tried again until the labels change", async () => {
    await world.up(specOf());
    const calls = failPatches(422);
    await apply(specOf({ labels: { tier: "web" } }));
    await world.until(({ state }) => state === "failed", 2000);
    await world.clock.advance(300_000);
    expect(calls).toHaveLength(1);
    await world.up(specOf());
  });
});

describe("every wait explains itself", () => {
  test("a crash loop is the root, with its journal, and all that waits on it hangs below", async () => {
    const { start } = world.provider;
    world.provider.start = async (...args) => {
      const made = await start(...args);
      disk(args[1].name).systemd.crashing.set("etcd", "listen tcp :2379: address already in use");
      return made;
    };
    await apply(specOf({ count: 1 }));
    await world.until(({ state }) => state === "failed", 20_000);
    const lines = (await why()).replace(/ \(\d+ s\)/g, "").split("\n");
    expect(lines.slice(0, 4)).toEqual([
      "✘ etcd/0: blocked: etcd keeps failing",
      "    │ listen tcp :2379: address already in use",
      "    See `keelson logs sim etcd/0`.",
      "  └ control/0: waiting for etcd",
    ]);
    expect(
      lines
        .slice(4)
        .map((line) => line.replace(/: .*/, ""))
        .sort(),
    ).toEqual(["    └ coredns/0", "    └ workers/0"]);
  });

  test("a system pod that cannot start is named, with its last event and how long it has waited", async () => {
    world.kubernetes.podFault = { reason: "FailedCreatePodSandBox", message: "no address left" };
    await apply(specOf());
    await world.clock.advance(305_000);
    expect(await why()).toMatch(
      /^… coredns\/0: waiting for pod \S+\/coredns-\d+ \(FailedCreatePodSandBox: no address left\) \(5 min\)/,
    );
  });

  test("a download that fails is final, makes no machine, and is cleared by the next up", async () => {
    const { fetch } = world.artifacts;
    world.artifacts.fetch = async (ids) => {
      if (ids.includes("kubelet@1.34.99")) throw new KeelsonError("failed", "404", "Check the version.");
      return fetch(ids);
    };
    await apply(specOf({}, { version: "1.34.99" }));
    expect((await world.until(({ state }) => state === "failed", 2000)).message).toBe("404. Check the version.");
    expect(world.machines.size).toBe(0);
    await world.up(specOf({}, { version: "1.34" }));
  });

  test("a machine that the provider refuses shows the provider's own error", async () => {
    const { start } = world.provider;
    world.provider.start = (...args) =>
      args[1].name === "workers-1" ? Promise.reject(new Error("no space left")) : start(...args);
    await apply(specOf());
    await world.until(({ state }) => state === "failed", 10_000);
    expect(await why()).toContain("✘ workers-1: failed: no space left");
  });

  test("status tells a silent agent from a missing machine from an unready node, and folds the rest", async () => {
    await world.up(specOf({ count: 9 }));
    Object.assign(world.machines.get("workers-0").agent, { held: true }).kill();
    world.machines.get("workers-1").powerOff();
    world.machines.delete("workers-1");
    disk("workers-2").systemd.crashing.set("containerd", "broken");
    await world.clock.advance(40_000);
    const text = renderStatus(await world.status(), plain, false, world.clock.now());
    expect(text).toMatch(/workers-0 .* silent: its agent is not connected/);
    expect(text).toMatch(/workers-1 .* missing: the provider no longer has it/);
    expect(text).toMatch(/workers\/2.* waiting for node workers-2 to be Ready/);
    expect(text).toContain("6/9 active  workers/3 … workers/8");
    expect(text).not.toContain("workers-5");
  });
});

describe("day two", () => {
  const powerOff = (machine) => world.call("Machines.Power", { cluster, machine, on: false });

  test("an upgrade stops at the first node that is not healthy, and carries on once it is", async () => {
    await world.up(specOf({ count: 3 }, { version: "1.33" }));
    const upgraded = () =>
      [...world.machines.values()].filter(
        (machine) => !machine.isControlPlane && machine.versionOf("kubelet") === "1.34.3",
      );
    await apply(specOf({ count: 3 }, { version: "1.34" }));
    await world.clock.runUntil(() => upgraded().length > 0, 60_000);
    const { systemd } = upgraded()[0].system;
    systemd.crashing.set("kubelet", "panic");
    await world.clock.advance(600_000);
    expect([upgraded().length, (await world.status()).state]).toEqual([1, "failed"]);
    systemd.crashing.clear();
    await world.up(specOf({ count: 3 }, { version: "1.34" }));
    expect(upgraded()).toHaveLength(3);
  });

  test("after the controller manager restarts, no pod is evicted and nothing is ready until it is at work", async () => {
    await world.up(specOf({}, { version: "1.33" }));
    const idleTime = () => world.clock.now() - world.kubernetes.leases.get("kube-controller-manager").renewTime;
    const idleAtEviction = [];
    world.kubernetes.intercept = (_, path) => void (path.endsWith("/eviction") && idleAtEviction.push(idleTime()));
    await world.up(specOf({}, { version: "1.34" }));
    expect(idleAtEviction.length).toBeGreaterThan(0);
    expect(Math.max(...idleAtEviction)).toBeLessThan(1000);
    await world.call("Clusters.Rotate", { cluster });
    await world.ready();
    expect(idleTime()).toBeLessThan(1000);
  });

  test("autoRepair replaces a dead machine, but not while more than 40% of its group is down", async () => {
    await world.up(specOf({ count: 5, autoRepair: true }));
    for (const machine of ["workers-0", "workers-1", "workers-2"]) await powerOff(machine);
    await world.clock.advance(600_000);
    expect(world.machines.has("workers-5")).toBe(false);
    await world.call("Machines.Power", { cluster, machine: "workers-2", on: true });
    const { machines } = await world.ready();
    expect(machines.map(({ name }) => name)).toEqual([
      "control-0",
      "workers-2",
      "workers-3",
      "workers-4",
      "workers-5",
      "workers-6",
    ]);
  });

  test("a machine that stops by itself is powered on again, and a controller that was away replaces nothing", async () => {
    await world.up(specOf({ count: 3, autoRepair: true }));
    Object.assign(world.controllerProcess, { held: true }).kill();
    world.machines.get("workers-0").powerOff();
    await world.clock.advance(3_600_000);
    await world.startController();
    expect((await world.ready()).machines.map(({ name }) => name)).toContain("workers-0");
  });

  test("a leader whose API server is down still admits a worker", async () => {
    await world.up(specOf({}, {}, 3));
    const { machine } = (await world.status()).applications
      .find(({ name }) => name === "control")
      .units.find(({ leader }) => leader);
    disk(machine).systemd.crashing.set("kube-apiserver", "panic");
    await world.change("Clusters.Scale", { cluster, group: "workers", count: 3 });
    expect(
      unit(await world.until((status) => unit(status, "workers/2").status === "active", 60_000), "workers/2").flags,
    ).toContain("kube-control.auth.available");
  });

  test("renewal follows the life of the certificates that were issued, whatever the setting is now", async () => {
    world.certificateLifetime = 300_000;
    await world.up(specOf());
    world.certificateLifetime = 86_400_000;
    world.controllerProcess.kill();
    await world.clock.advance(150_000);
    expect(world.state.cluster.epoch).toBe(0);
    await world.clock.advance(140_000);
    expect(Date.parse((await world.ready()).nearestExpiry.at) - world.clock.now()).toBeGreaterThan(86_000_000);
  });

  test("when a group shrinks, a lost machine goes first", async () => {
    await world.up(specOf({ count: 3 }));
    await powerOff("workers-0");
    await world.clock.advance(30_000);
    expect(await world.change("Clusters.Scale", { cluster, group: "workers", count: 2 })).toContainEqual(
      expect.objectContaining({ action: "remove", name: "workers-0" }),
    );
    expect(await why()).toContain("keelson remove-machine sim workers-0 --force`");
  });

  test("the first status after a restart waits for the agents", async () => {
    await world.up(specOf());
    Object.assign(world.controllerProcess, { held: true }).kill();
    await world.clock.advance(60_000);
    await world.startController();
    expect((await world.status()).state).toBe("ready");
  });

  test("the only control plane can be replaced gently, and not by force", async () => {
    await world.up(specOf());
    const removal = { cluster, machine: "control-0", replace: true };
    await expect(world.change("Clusters.RemoveMachine", { ...removal, force: true })).rejects.toThrow("no quorum");
    await world.change("Clusters.RemoveMachine", removal);
    await world.ready();
    expect(world.etcd.members.map(({ name }) => name)).toEqual(["control-1"]);
  });

  test("a plan that has changed since it was confirmed is refused", async () => {
    await world.up(specOf({ count: 3 }));
    const stale = world.call("Clusters.Scale", {
      cluster,
      group: "workers",
      count: 1,
      confirmed: ["remove machine workers-1"],
    });
    await expect(stale).rejects.toMatchObject({
      code: "needs-confirmation",
      message: expect.stringContaining("workers-2"),
    });
  });
});
