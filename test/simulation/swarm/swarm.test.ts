import { afterEach, describe, expect, test, vi } from "vitest";
import * as guard from "../../../src/charms/swarm/manager/start-guard.ts";
import * as state from "../../../src/charms/swarm/node/state.ts";
import * as safety from "../../../src/model/safety.ts";
import { cluster } from "../world.ts";
import { simulateSwarm } from "./scenario.ts";
import { damages, fatalDamages, SwarmWorld } from "./world.ts";

let world: SwarmWorld;

async function up(managers, workers = 1, config = {}) {
  world = new SwarmWorld();
  const nodeGroups = {
    managers: { role: "control-plane", count: managers },
    workers: { role: "worker", count: workers, config },
  };
  await world.up({ engine: "swarm", nodeGroups });
  world.write();
}

/** Waits until a unit says this, and returns the unit. */
async function said(pattern) {
  const find = ({ applications }) =>
    applications.flatMap(({ units }) => units).find(({ message }) => pattern.test(message));
  return find(await world.until(find, 600_000));
}

afterEach(() => {
  vi.restoreAllMocks();
  const violations = world?.violations ?? [];
  world?.close();
  world = undefined;
  expect(violations).toEqual([]);
});

test("one manager of three joins afresh, whatever has happened to its directory, and keeps its labels", async () => {
  await up(3);
  const daemon = world.daemonOn("managers-0");
  world.swarm.nodes.get(daemon.nodeId).Spec.Labels.disk = "fast";
  for (const kind of Object.keys(damages)) {
    const before = daemon.nodeId;
    world.damage("managers-0", kind);
    await world.until(({ state }) => state === "ready" && daemon.isInQuorum && daemon.nodeId !== before);
    expect([kind, world.swarm.raft.size, world.swarm.nodes.size]).toEqual([kind, 3, 4]);
  }
  expect(world.swarm.nodes.get(daemon.nodeId).Spec.Labels.disk).toBe("fast");
});

test.each(fatalDamages)("the only manager says that the data is gone, and workers stay: %s", async (kind) => {
  await up(1);
  world.damage("managers-0", kind);
  expect(await said(/data is gone from managers-0/)).toMatchObject({
    status: "blocked",
    hint: expect.stringContaining("`keelson restore sim --in-place --snapshot latest`"),
  });
  await world.clock.advance(60_000);
  expect([world.swarms.length, world.daemonOn("workers-0").swarm]).toEqual([1, world.swarm]);
});

test.each(["no settings", "bad settings"])(
  "the only manager does not call a log that it still has gone: %s",
  async (kind) => {
    await up(1);
    world.damage("managers-0", kind);
    expect((await said(/cannot manage the swarm/)).hint).toMatch(/still has the swarm's log.*--force-new-cluster/);
  },
);

test("an empty swarm with the old one's id is not taken for it, and is not served", async () => {
  await up(1);
  world.promises.excused = true;
  const daemon = world.daemonOn("managers-0");
  daemon.leave();
  daemon.found(world.swarm.id);
  await said(/data is gone from managers-0, as its Docker manages another swarm/);
  await world.clock.advance(60_000);
  expect([daemon.machine.runs("keelson-docker-api"), world.daemonOn("workers-0").swarm]).toEqual([false, world.swarm]);
});

test("the only manager, whose log is deleted while it runs, hands the swarm on to new managers", async () => {
  await up(1);
  world.damage("managers-0", "no log", true);
  await said(/data is gone/);
  await world.change("Clusters.Scale", { cluster, group: "managers", count: 3 });
  await world.ready();
  expect([world.swarms.length, world.swarm.raft.size]).toEqual([1, 3]);
});

test("with two managers of three wiped, all name the third as the one to go on from", async () => {
  await up(3);
  world.damage("managers-0", "emptied");
  world.damage("managers-2", "emptied");
  const { hint } = await said(/lost its quorum, without managers-\d and managers-\d/);
  expect(hint).toContain("`keelson restore sim --in-place --snapshot managers-1`");
  // Docker's own way works too.
  world.swarm.shrinkTo(world.daemonOn("managers-1").nodeId);
  await world.until(({ state }) => state === "ready" && world.swarm.raft.size === 3);
});

test("a manager that is cut off says that the others carry on, and what to check", async () => {
  await up(3);
  world.daemonOn("managers-2").isCutOff = true;
  await world.clock.advance(60_000);
  expect((await said(/waiting for the swarm to answer/)).hint).toMatch(/quorum without it.*port 2377/);
});

test("new flags for Docker roll through the managers, each drained in its turn", async () => {
  await up(3, 0);
  const spec = structuredClone(world.state.cluster.spec);
  spec.nodeGroups.managers.config["docker-extra-args"] = "label=a=b";
  await world.up(spec);
  for (const { machine } of world.daemons)
    expect(machine.system.systemd.running("docker").command).toContain("--label=a=b");
});

test.each([1, 2])("nodes are drained %i at a time, though permits come out of turn", async (limit) => {
  await up(1, 4);
  world.swarm.services.set("web", { replicas: 8, stopsIn: 5000 });
  await world.clock.advance(2000);
  const { assess } = safety;
  vi.spyOn(safety, "assess").mockImplementation((question) => assess({ ...question, group: undefined }));
  const spec = structuredClone(world.state.cluster.spec);
  spec.nodeGroups.workers.maxUnavailable = limit;
  spec.nodeGroups.workers.config["docker-extra-args"] = "label=a=b";
  await world.change("Clusters.Apply", { spec });

  const drained = () => [...world.swarm.nodes.values()].filter(({ Spec }) => Spec.Availability === "drain");
  const most = { permits: 0, drained: 0 };
  for (let elapsed = 0; elapsed < 60_000; elapsed += 100) {
    await world.clock.advance(100);
    most.permits = Math.max(most.permits, world.state.all("permit").length);
    most.drained = Math.max(most.drained, drained().length);
  }
  expect(most.permits).toBeGreaterThan(limit);
  expect(most.drained).toBe(limit);
  await world.ready();
  const commands = [0, 1, 2, 3].map((n) => world.daemonOn(`workers-${n}`).machine.system.systemd.running("docker"));
  for (const { command } of commands) expect(command).toContain("--label=a=b");
});

test("a plan says so when it cannot list the containers that a restart would stop", async () => {
  await up(1);
  const { agent } = world.machines.get("workers-0");
  agent.held = true;
  agent.kill();
  const spec = structuredClone(world.state.cluster.spec);
  spec.nodeGroups.workers.config["docker-extra-args"] = "label=a=b";
  const { changes } = await world.call("Clusters.Apply", { spec, dryRun: true });
  expect(changes).toContainEqual(
    expect.objectContaining({ kind: "pod", detail: "on workers, which could not be listed" }),
  );
});

test("a drain that cannot end gives Swarm's reason", async () => {
  await up(1, 1, { "drain-timeout": "30s" });
  world.swarm.services.set("slow", { replicas: 2, stopsIn: 3_600_000 });
  await world.clock.advance(2000);
  await world.change("Clusters.Scale", { cluster, group: "workers", count: 0 });
  expect((await said(/was not drained/)).message).toMatch(
    /one of slow, which was told to stop.*grace period of 60 min/,
  );
});

test.each([
  [
    "for new flags",
    "Clusters.SetConfig",
    { application: "managers", set: { "docker-extra-args": "log-driver=local" } },
  ],
  ["to leave", "Clusters.RemoveMachine", { machine: "managers-0", replace: true }],
])("a manager that is being drained %s refuses a certificate that is revoked meanwhile", async (_, method, params) => {
  await up(3, 0);
  world.swarm.services.set("slow", { replicas: 3, stopsIn: 3_600_000 });
  await world.clock.advance(2000);
  await world.change(method, { cluster, ...params });
  await said(/the drain of managers-\d:/);
  await world.call("Clusters.Credentials", { cluster, command: "docker-env", publicKey: "key" });
  expect(await world.call("Credentials.Revoke", { cluster, ids: [1] })).toMatchObject({ lagging: [] });
  for (const name of ["managers-0", "managers-1", "managers-2"]) {
    const { files } = world.machines.get(name).system.systemd.running("keelson-docker-api");
    expect(files.get("/etc/keelson/docker/ended-credentials"), name).toContain("1:1");
  }
});

describe("it catches a planted bug", () => {
  test("a dockerd that is let start with no log", async () => {
    vi.spyOn(guard, "guardStart").mockResolvedValue();
    await up(1);
    world.damage("managers-0", "no log");
    expect(world.violations.splice(0)).toEqual(["a second swarm was founded"]);
  });

  test("a node that does not look at its own state", async () => {
    vi.spyOn(state, "faultOf").mockResolvedValue(undefined);
    const hurry = (planted) => {
      planted.until = (isReached) => SwarmWorld.prototype.until.call(planted, isReached, 30_000);
    };
    await expect(simulateSwarm(1, hurry, ["damage"])).rejects.toThrow(/damage: never got there/);
  });

  test("a manager that presumes the others to be healthy", async () => {
    const plant = (planted) => {
      const survey = async () => ({
        quorum: [0, 1, 2].map((number) => ({ node: `managers-${number}`, healthy: true })),
      });
      const manager = { ...planted.charms.get("swarm-manager"), survey };
      planted.charms = new Map([...planted.charms, [manager.name, manager]]);
    };
    await expect(simulateSwarm(1, plant, ["partition"])).rejects.toThrow(/was let go while|lost the quorum/);
  });

  test("a node that keeps quiet about its volumes", async () => {
    const plant = (planted) => {
      const docker = { ...planted.charms.get("docker"), survey: async () => ({ holdings: [] }) };
      planted.charms = new Map([...planted.charms, [docker.name, docker]]);
    };
    await expect(simulateSwarm(1, plant, ["force out"])).rejects.toThrow(/unlisted/);
  });
});
