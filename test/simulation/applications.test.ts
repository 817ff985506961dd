/** Users' charms and operators in the simulation. */
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import {
  applicationOutcome,
  applicationSteps,
  assertApplicationsSettled,
  deploy,
  editApplications,
  removeApplication,
} from "./application-steps.ts";
import { seeded } from "./faults.ts";
import { auditViews } from "./invalidation.ts";
import { digestOf, userCharms } from "./user-charms.ts";
import { cluster, World } from "./world.ts";

const nodeGroups = { control: { role: "control-plane" }, workers: { role: "worker", count: 2 } };
const worlds = [];
afterEach(() => {
  for (const world of worlds.splice(0)) world.close();
});

const ready = (world) => world.until(({ state }) => state === "ready", 300_000);

async function worldWith(names, seed = 0) {
  const world = new World(seed);
  worlds.push(world);
  auditViews(world);
  await world.up({ nodeGroups });
  await deploy(world, names);
  await ready(world);
  return world;
}

async function asJuju(world, method, params) {
  const login = { tag: "user-admin", password: world.controller.logins.ownerPassword, model: world.state.cluster.uuid };
  const client = await world.clock.settle(world.dial(login));
  return world.clock.settle(client.call(method, params)).finally(() => client.close());
}

const claimsIn = (world) => world.workloads.all("persistentvolumeclaims").map(({ metadata }) => metadata.name);
const volumesIn = (changes) => changes.filter(({ kind }) => kind === "volume").map(({ name }) => name);
const shopIn = ({ applications }) => applications.find(({ name }) => name === "shop");

/** `APPLICATION_SEEDS=1-50` runs more. */
const [first, last] = (process.env.APPLICATION_SEEDS ?? "1-2").split("-").map(Number);

test.each(Array.from({ length: last - first + 1 }, (_, index) => first + index))(
  "every kind of change to applications ends alike in calm and among faults, with seed %i",
  async (seed) => {
    const random = seeded(seed);
    const steps = Object.entries(applicationSteps(random))
      .map(([name, make]) => ({ name, run: make(), place: random() }))
      .sort((a, b) => a.place - b.place);
    const play = async (budget) => {
      const world = await worldWith(["vault", "teller", "probe", "shop"], seed);
      for (const { name, run } of steps) {
        try {
          world.faults.budget = budget;
          await run(world);
          await ready(world);
          await assertApplicationsSettled(world);
        } catch (error) {
          throw new Error(`${name}, with ${budget} faults: ${error.message}`, { cause: error });
        }
      }
      world.faults.budget = 0;
      await world.clock.advance(60_000);
      await ready(world);
      const before = [world.revision, world.workloads.writes];
      await world.clock.advance(65_000);
      expect([world.revision, world.workloads.writes]).toEqual(before);
      expect(world.violations).toEqual([]);
      return applicationOutcome(world);
    };
    expect(await play(6)).toEqual(await play(0));
  },
);

test("a unit that gets past a failed hook is not ready until it has run those that it held back", async () => {
  const world = await worldWith(["vault"]);
  const { hook } = userCharms.teller;
  const spy = vi.spyOn(userCharms.teller, "hook");
  let isBroken = true;
  spy.mockImplementation(async (tool) => {
    // What a leader writes changes its own view, and that alone would show it as busy.
    if (isBroken && !(await tool("is-leader"))) throw new Error("not yet");
    await hook(tool);
    await new Promise((resolve) => world.clock.after(2000, resolve));
  });
  onTestFinished(() => spy.mockRestore());
  await editApplications(world, (spec) => {
    spec.applications.teller = { charm: "./teller" };
    spec.relations = [["vault:keys", "teller:keys"]];
    return { teller: digestOf("teller") };
  });
  await world.clock.advance(60_000);
  expect(world.state.get("report", "teller/1").status.kind).toBe("error");
  isBroken = false;
  await ready(world);
  await assertApplicationsSettled(world);
});

describe("an application's claims", () => {
  const both = ["sim/charm-shop-operator-0", "sim/data-shop-0"];

  test("stay when it is scaled down, and are named by each plan that erases them", async () => {
    const world = await worldWith(["shop"]);
    const scaling = await editApplications(world, (spec) => {
      spec.applications.shop.scale = 0;
    });
    await ready(world);
    expect([volumesIn(scaling), claimsIn(world).length]).toEqual([[], 2]);

    const spec = { ...world.state.cluster.spec, applications: {} };
    const plans = {
      "Clusters.Apply": { spec },
      "Clusters.Destroy": { cluster },
      "Applications.Remove": { cluster, application: "shop", force: true },
    };
    for (const [method, params] of Object.entries(plans))
      expect(volumesIn((await world.call(method, { ...params, dryRun: true })).changes), method).toEqual(both);
    await removeApplication(world, "shop");
    await ready(world);
    expect([claimsIn(world), world.violations]).toEqual([[], []]);
  });

  test("stay when Juju's client removes it, unless that asks to destroy its storage", async () => {
    const world = await worldWith(["shop"]);
    const destroy = async (more) => {
      const applications = [{ "application-tag": "application-shop", ...more }];
      const { results } = await asJuju(world, "Application.DestroyApplication", { applications });
      expect(results).toEqual([{ info: {} }]);
      await world.until((status) => !shopIn(status));
    };
    const before = world.workloads.all("persistentvolumeclaims");
    await destroy({});
    await deploy(world, ["shop"]);
    await ready(world);
    expect(world.workloads.all("persistentvolumeclaims")).toEqual(before);

    for (const claim of both) world.kubernetes.confirmed.add(claim);
    await destroy({ "destroy-storage": true });
    expect(claimsIn(world)).toEqual([]);
  });

  test("do not hold up its removal when the operator's own is lost", async () => {
    const world = await worldWith(["shop"]);
    world.workloads.loseClaim("charm-shop-operator-0");
    await world.until((status) => shopIn(status).status === "blocked", 60_000);
    await removeApplication(world, "shop");
    await ready(world);
    expect(claimsIn(world)).toEqual([]);
  });

  test.each(["data-shop-0", "charm-shop-operator-0"])(
    "block it when %s is lost, until a user agrees",
    async (claim) => {
      const world = await worldWith(["shop"]);
      world.workloads.loseClaim(claim);
      await world.clock.advance(120_000);
      const status = await world.status();
      expect(status.state).toBe("degraded");
      expect(shopIn(status).units[0]).toMatchObject({
        status: "blocked",
        busy: false,
        message: `the data of the claim sim/${claim} is gone`,
        hint: expect.stringContaining("`keelson resolve sim shop/0`"),
      });
      await expect(world.call("Applications.Resolve", { cluster, unit: "shop/0" })).rejects.toThrow("not confirmed");
      await world.change("Applications.Resolve", { cluster, unit: "shop/0" });
      await ready(world);
    },
  );
});

test("an operator does not run where it can have no admission policy, and its workload carries on", async () => {
  const world = await worldWith(["shop"]);
  world.workloads.forbidsPolicies = true;
  const status = await world.until((each) => shopIn(each).status === "error");
  expect(shopIn(status).message).toMatch(/may not make admission policies.*--user=keelson/);
  await world.clock.advance(5000);
  expect(world.workloads.all("pods").map(({ metadata }) => metadata.name)).toEqual(["shop-0"]);
  expect(world.workloads.all("rolebindings")).toEqual([]);
  world.workloads.forbidsPolicies = false;
  await ready(world);
});

test("Juju's clients see each machine's own base, and the statuses that charms have or have not set", async () => {
  const world = await worldWith(["teller", "probe"]);
  const releases = { "control-0": 'ID=ubuntu\nVERSION_ID="24.04"', "workers-0": 'VERSION_ID="12"\nID=debian\n' };
  for (const [name, text] of Object.entries(releases)) {
    world.machines.get(name).system.files.set("/etc/os-release", text);
    world.machines.get(name).agent.kill();
  }
  await world.clock.advance(5000);
  await ready(world);
  const { machines, applications } = await asJuju(world, "Client.FullStatus", {});
  expect(Object.values(machines).map(({ base }) => base)).toEqual([
    { name: "ubuntu", channel: "24.04/stable" },
    { name: "debian", channel: "12/stable" },
    { name: "", channel: "" },
  ]);
  expect(applications.teller).toMatchObject({
    base: { name: "debian" },
    status: { status: "active", info: "says first" },
  });
  expect(applications.probe.status.status).toBe("unknown");
  expect((await asJuju(world, "Application.Get", { application: "control" })).base.channel).toBe("24.04/stable");
});

test("Juju's clients remove a machine that holds a claim only if they ask to destroy storage", async () => {
  const world = await worldWith([]);
  world.kubernetes.storage.addClaim("notes", "workers-1");
  await world.clock.advance(35_000);
  const remove = async (more) => {
    const units = [{ "unit-tag": "unit-workers-1", "dry-run": true, ...more }];
    return (await asJuju(world, "Application.DestroyUnit", { units })).results[0];
  };
  expect((await remove({})).error.message).toContain("this would erase default/notes");
  expect(await remove({ "destroy-storage": true })).toEqual({ info: {} });
});
