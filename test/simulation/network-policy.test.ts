/** The enforcer's service, credentials and health, played through the real controller, agents and charms. */
import { afterEach, beforeEach, expect, test } from "vitest";
import { explain } from "../../src/model/status/why.ts";
import { cluster, World } from "./world.ts";

const enforcer = "keelson-network-policy";
const specOf = (network = {}) => ({
  name: cluster,
  nodeGroups: { control: { role: "control-plane" }, workers: { role: "worker", count: 2 } },
  network,
});
let world: World;

const onEachNode = (read) => [...world.machines.values()].map(read);
const startsOf = (service) => onEachNode(({ system }) => system.systemd.running(service)?.starts);
const tokenOf = (name) =>
  JSON.parse(world.machines.get(name).system.read("/etc/keelson/network-policy/access.json")).token;
const traces = () =>
  [
    ...world.kubernetes.applied.keys(),
    ...onEachNode(({ system }) => [...system.files.keys(), ...system.links.keys()]).flat(),
  ].filter((path) => path.includes("network-policy") && !path.includes("/artifacts/"));

async function warnings() {
  const units = (await world.status()).applications.flatMap((application) => application.units);
  return units.flatMap((unit) => unit.warnings).filter((warning) => warning.includes("NetworkPolicy"));
}

beforeEach(() => {
  world = new World();
});

afterEach(() => {
  expect(world.violations).toEqual([]);
  world.close();
});

test("no kubelet of the shortest file's cluster starts ahead of its node's enforcer", async () => {
  const early = [];
  const { onServiceChange } = world.promises;
  world.promises.onServiceChange = function (machine, service, isRunning) {
    if (service === "kubelet" && isRunning) early.push(!machine.runs(enforcer));
    onServiceChange.call(this, machine, service, isRunning);
  };
  await world.up(specOf());
  expect([early, await warnings()]).toEqual([[false, false, false], []]);
  const unit = world.machines.get("workers-0").system.read(`/etc/systemd/system/${enforcer}.service`);
  expect(unit).toContain("\nBefore=kubelet.service\n");
});

test("turning it off leaves nothing but a warning, and neither that nor turning it on restarts a kubelet", async () => {
  await world.up(specOf());
  expect(traces()).not.toEqual([]);

  await world.up(specOf({ policy: false }));
  await world.clock.advance(120_000);
  expect([traces(), startsOf(enforcer)]).toEqual([[], [undefined, undefined, undefined]]);
  expect(await warnings()).toEqual(["NetworkPolicy objects are accepted and not enforced, as network.policy is false"]);

  await world.up(specOf());
  expect([startsOf(enforcer), startsOf("kubelet"), await warnings()]).toEqual([[2, 2, 2], [1, 1, 1], []]);
});

test("a cluster whose network is the user's gets none of it", async () => {
  await world.up(specOf({ cni: "none" }));
  expect([traces(), await warnings()]).toEqual([[], []]);
});

test("each worker's token is its own, and rotation replaces it with no restart", async () => {
  await world.up(specOf());
  const control = world.machines.get("control-0");
  const old = tokenOf("workers-0");
  expect([tokenOf("workers-1"), world.machines.get("workers-0").tokenOf("kubelet")]).not.toContain(old);
  expect(Object.values(control.tokenHashes)).toContainEqual({
    username: "keelson:network-policy:workers-0",
    groups: ["keelson:network-policy"],
  });

  await world.call("Clusters.Rotate", { cluster });
  await world.ready();
  expect([old, tokenOf("workers-0")].map((token) => control.accepts(token))).toEqual([false, true]);
  expect(startsOf(enforcer)).toEqual([1, 1, 1]);
});

test("an enforcer that may not read the policies holds back ready, and says why", async () => {
  world.kubernetes.intercept = (method, path) =>
    method === "PATCH" && path.endsWith("clusterrolebindings/keelson:network-policy")
      ? { status: 403, body: "denied by a webhook" }
      : undefined;
  await world.change("Clusters.Apply", { spec: specOf() });
  await world.clock.advance(60_000);
  const status = await world.status();
  expect(status.state).not.toBe("ready");
  expect(status.applications.find(({ name }) => name === "workers").units[0]).toMatchObject({
    message: `waiting for ${enforcer} to read the policies from the API server`,
    detail: ["Forbidden"],
  });
  world.kubernetes.intercept = () => undefined;
  await world.ready();
});

test("an enforcer that keeps crashing is the one cause, and its node is still tended", async () => {
  await world.up(specOf());
  const worker = world.machines.get("workers-1");
  worker.system.systemd.crashing.set(enforcer, "out of memory");
  await world.clock.advance(60_000);
  worker.flushFirewall();
  await world.clock.advance(60_000);
  expect(explain(await world.status())).toMatchObject([
    { subject: "workers/1", message: expect.stringContaining(`${enforcer} keeps failing`) },
  ]);
  expect(worker.network.reachesServices).toBe(true);
});
