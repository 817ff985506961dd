/** The controller's side of SSH hosts, proxies and architectures. The provider here is a fake; the real one is in test/slow. */
import fc from "fast-check";
import { afterEach, beforeEach, expect, test } from "vitest";
import { KeelsonError } from "../../src/basics/errors.ts";
import { sha256 } from "../../src/system/digest.ts";
import { cluster, World } from "./world.ts";

let world;
beforeEach(async () => {
  world = new World();
  await world.clock.advance(1);
});
afterEach(() => {
  expect(world.violations).toEqual([]);
  world.close();
});

const specOf = (groups, more = {}) => ({
  name: cluster,
  provider: "ssh",
  nodeGroups: Object.fromEntries(
    Object.entries({ control: ["a"], ...groups }).map(([name, hosts]) => [
      name,
      { role: name === "control" ? "control-plane" : "worker", hosts },
    ]),
  ),
  ...more,
});
const hosts = async () => Object.fromEntries((await world.status()).machines.map(({ name, host }) => [name, host]));
const plan = async (spec) =>
  (await world.call("Clusters.Apply", { spec, dryRun: true })).changes.filter(({ kind }) => kind === "machine");

test("machines are keyed by host: a plan removes exactly those that left the list, whatever its order or logins", async () => {
  await world.up(specOf({ workers: ["b", "c", "d"] }));
  await fc.assert(
    fc.asyncProperty(fc.shuffledSubarray(["b", "me@C:22", "d", "e", "d:2222"]), async (list) => {
      const kept = { "workers-0": "b", "workers-1": "me@C:22", "workers-2": "d" };
      const changes = await plan(specOf({ workers: list }));
      const named = (wanted) => changes.filter(({ action }) => action === wanted);
      expect(named("remove").map(({ name }) => name)).toEqual(
        Object.keys(kept).filter((name) => !list.includes(kept[name])),
      );
      expect(named("add").map(({ detail }) => detail)).toEqual(
        list.filter((host) => !Object.values(kept).includes(host)).map((host) => `worker on ${host}`),
      );
    }),
    { seed: 1, numRuns: 40 },
  );
});

test("a host that moves to another group is first taken off the old one", async () => {
  await world.up(specOf({ workers: ["b", "c"] }));
  const { start } = world.provider;
  world.provider.start = (...args) => {
    if (world.machines.has("workers-1")) world.violate("two machines on one host");
    return start(...args);
  };
  await world.up(specOf({ workers: ["b"], edge: ["c"] }));
  expect(await hosts()).toEqual({ "control-0": "a", "edge-0": "c", "workers-0": "b" });
});

test("the only control plane can move to another host, and cannot be rebuilt on its own", async () => {
  await world.up(specOf({}));
  await expect(
    world.change("Clusters.RemoveMachine", { cluster, machine: "control-0", replace: true }),
  ).rejects.toThrow("still in use");
  await world.up(specOf({ control: ["z"] }));
  expect(await hosts()).toEqual({ "control-1": "z" });
});

test("a removal that cannot reach its host says so and keeps trying, until it is forced", async () => {
  await world.up(specOf({ workers: ["b"] }));
  world.provider.destroy = async () => {
    world.machines.get("workers-0").powerOff();
    throw new KeelsonError("unavailable", "b: cannot be reached");
  };
  await world.change("Clusters.RemoveMachine", { cluster, machine: "workers-0" });
  const { machines } = await world.until((status) => status.machines[1].state === "failed");
  expect(machines[1].hint).toContain("keelson remove-machine sim workers-0 --force");
  await world.change("Clusters.RemoveMachine", { cluster, machine: "workers-0", force: true });
  await world.ready();
  expect(world.state.cluster.spec.nodeGroups.workers).toMatchObject({ hosts: [], count: 0 });
});

test("a host that is unfit is tried once, and taking it out of the file touches it no more", async () => {
  const asked = [];
  world.provider.architectureOf = async (_, { host }) => {
    asked.push(host);
    if (host === "b") throw new KeelsonError("refused", "b: swap is on");
    return "amd64";
  };
  world.provider.destroy = async () => world.violate("it was never changed");
  await world.change("Clusters.Apply", { spec: specOf({ workers: ["b"] }) });
  await world.clock.advance(60_000);
  expect([asked.sort(), (await world.status()).state]).toEqual([["a", "b"], "failed"]);
  await world.up(specOf({ workers: [] }));
});

test("each host gets the builds for its architecture, and no others are fetched", async () => {
  const fetched = new Set();
  world.provider.architectureOf = async (_, { host }) => (host === "b" ? "amd64" : "arm64");
  world.artifacts.fetch = async (ids, architecture) => {
    fetched.add(architecture);
    for (const id of ids) world.programs.set(sha256(id + architecture), id);
    return new Map(ids.map((id) => [id, { sha256: sha256(id + architecture), size: 1 }]));
  };
  await world.up(specOf({}));
  expect([...fetched]).toEqual(["arm64"]);
  await world.up(specOf({ workers: ["b"] }));
  const kubeletOn = (name) => world.machines.get(name).system.systemd.running("kubelet").command;
  const { version } = world.state.cluster.spec;
  expect(kubeletOn("control-0")).toContain(sha256(`kubelet@${version}arm64`).slice(0, 16));
  expect(kubeletOn("workers-0")).toContain(sha256(`kubelet@${version}amd64`).slice(0, 16));
});

test("the runtime starts with every node kept from the proxy; a new node restarts nothing, and a new proxy does", async () => {
  const withProxy = (workers, http) => specOf({ workers }, { network: { proxy: { http, noProxy: ["corp.example"] } } });
  const runtime = () => world.machines.get("control-0").system.systemd.running("containerd");
  await world.up(withProxy(["b"], "http://me:secret@proxy:3128"));
  const direct = /^NO_PROXY='(.*)'$/m
    .exec(runtime().files.get("/etc/keelson/proxy/containerd/nodes.env"))[1]
    .split(",");
  const nodes = [...world.machines.values()].flatMap(({ name, address }) => [name, address]);
  expect(direct.sort()).toEqual(
    [
      "localhost",
      "127.0.0.1",
      "10.244.0.0/16",
      "10.96.0.0/16",
      ".svc",
      ".cluster.local",
      "corp.example",
      ...nodes,
    ].sort(),
  );
  await world.up(withProxy(["b", "c"], "http://me:secret@proxy:3128"));
  expect(runtime().starts).toBe(1);
  await world.up(withProxy(["b", "c"], "http://me:other@proxy:3128"));
  expect(runtime().starts).toBe(2);
  expect(JSON.stringify(await world.call("Clusters.Events", { cluster, limit: 10_000 }))).not.toMatch(/secret@|other@/);
});
