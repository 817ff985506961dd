/** `rotate --authorities` through the real controller, agents and charms, with trust and keys checked throughout. */
import { afterEach, expect, test, vi } from "vitest";
import { kubernetesBackup } from "../../../src/engines/kubernetes/backup.ts";
import { kubernetesKeys } from "../../../src/engines/kubernetes/keys/rotation.ts";
import { explain } from "../../../src/model/status/why.ts";
import { assertNothingLeaked, assertSilent } from "../checks.ts";
import { SwarmWorld } from "../swarm/world.ts";
import { cluster, World } from "../world.ts";
import { keysOf, Tenants } from "./tenants.ts";
import { checkTrust, trustIn } from "./trust.ts";

let world;
afterEach(() => {
  world.close();
  vi.restoreAllMocks();
});

async function up({ seed = 0, control = 1, engine = "kubernetes" } = {}) {
  world = engine === "swarm" ? new SwarmWorld(seed) : new World(seed);
  world.clock.waitsForIo = false;
  const nodeGroups = { control: { role: "control-plane", count: control }, workers: { role: "worker", count: 1 } };
  await world.up({ engine, nodeGroups });
}

const begin = () => world.change("Clusters.RotateAuthorities", { cluster }, () => world.state.cluster.rotation);
const secretsOfBackup = () => kubernetesBackup.secrets(world.state);
const untilSaid = (text) => world.until((status) => JSON.stringify(explain(status)).includes(text));

/** Kills the controller as each step is stored, and lets more faults strike in each. Returns the steps, as they come. */
function crashAtEveryStep() {
  const steps = [];
  world.onStoreOpened = (store) =>
    store.subscribe(({ writes }) => {
      const { before, value } = writes.find(({ kind }) => kind === "cluster") ?? {};
      if (JSON.stringify(before?.rotation) === JSON.stringify(value?.rotation)) return;
      steps.push(value.rotation?.restsUntil ? "rest" : (value.rotation?.phase ?? "end"));
      world.faults.budget = value.rotation ? 3 : 0;
      world.controllerProcess.kill();
    });
  world.onStoreOpened(world.controller.deps.store);
  return steps;
}

function expectNoneTrusted(old) {
  const bundles = trustIn(world).trusting.map(({ bundle }) => bundle);
  expect(old.filter((issuer) => bundles.join("").includes(issuer))).toEqual([]);
}

test("Kubernetes, crashed at every step", async () => {
  await up({ seed: 1, control: 3 });
  const tenants = new Tenants(world);
  const old = { issuers: trustIn(world).presented, keys: keysOf(tenants.servers[0]), ledger: secretsOfBackup() };
  const steps = crashAtEveryStep();
  await begin();
  await world.ready();
  await world.clock.advance(60_000);
  await world.ready();

  expect(steps).toEqual(["trust", "keys", "workloads", "issue", "rest", "drop", "tidy", "end"]);
  expect(old.issuers).toHaveLength(3);
  expectNoneTrusted(old.issuers);
  for (const { encryption, serviceAccount } of tenants.servers.map(keysOf)) {
    expect([encryption.length, serviceAccount.length]).toEqual([1, 1]);
    expect(encryption).not.toEqual(old.keys.encryption);
    expect(serviceAccount).not.toEqual(old.keys.serviceAccount);
  }
  expect(secretsOfBackup()["signer-certificate"]).not.toBe(old.ledger["signer-certificate"]);
  expect(tenants.restarts).toBe(1);
  assertNothingLeaked(world);
  await assertSilent(world);
  expect(world.violations).toEqual([]);
});

test("Swarm, crashed at every step", async () => {
  await up({ seed: 3, control: 3, engine: "swarm" });
  const old = trustIn(world).presented;
  const steps = crashAtEveryStep();
  await begin();
  await world.until(({ state }) => {
    checkTrust(world);
    return state === "ready";
  });
  expect(steps).toEqual(["trust", "issue", "drop", "end"]);
  expect(old).toHaveLength(1);
  expectNoneTrusted(old);
  expect(world.violations).toEqual([]);
});

test.each([
  ["phases", ["trust", "keys", "issue", "drop"], "a pod does not trust"],
  ["restAfter", {}, "refuses a pod's token"],
])("the checks can fail: with %s as %j", async (property, value, failure) => {
  vi.spyOn(kubernetesKeys, property, "get").mockReturnValue(value);
  await up();
  new Tenants(world);
  await begin();
  await expect(world.ready()).rejects.toThrow(failure);
});

test("what holds it up is explained, and an older snapshot's Secrets read afterwards", async () => {
  await up();
  const tenants = new Tenants(world);
  const [firstKey] = keysOf(tenants.servers[0]).encryption;
  Object.assign(tenants, { lockedSecret: "first", isRolloutStuck: true });
  await begin();
  expect(await begin()).toEqual([]);
  await untilSaid("waiting for the Secret default/first to be written again");
  tenants.lockedSecret = undefined;
  await untilSaid("kubectl annotate --namespace default deployment/app keelson.io/restart=false");
  await world.clock.advance(30_000);
  expect((await world.status()).rotation.phase).toBe("workloads");
  tenants.isRolloutStuck = false;
  await world.ready();
  const { events } = await world.call("Clusters.Events", { cluster, limit: 1000 });
  expect(events.filter(({ level }) => level === "warning").map(({ message }) => message)).toContainEqual(
    expect.stringMatching(/^these pods were not restarted.*: default\/bare$/),
  );

  expect(JSON.parse(secretsOfBackup()["former-encryption-keys"])).toEqual([firstKey]);
  const { store } = world.controller.deps;
  await world.clock.settle(
    store.transact(world.state.cluster.uuid, "test", (draft) => kubernetesBackup.admitKeys(draft)),
  );
  await world.ready();
  expect(keysOf(tenants.servers[0]).encryption).toEqual([tenants.secrets.get("first"), firstKey]);
  expect(world.violations).toEqual([]);
});
