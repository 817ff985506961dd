/** A cluster's stacks against a model of Heat, in which the controller can die at any moment. */
import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { checkWithEngine } from "../../../engines/index.ts";
import { cloudLoginMemo } from "../../../spec/cloud-login.ts";
import { parseSpec } from "../../../spec/cluster-file.ts";
import { pause } from "../../../system/clock.ts";
import { FakeClock } from "../../../testing/fake-clock.ts";
import { Keystone } from "../keystone.ts";
import { foundationKey } from "../provider-state.ts";
import { Stacks } from "./stacks.ts";

const shape = { flavor: "small", image: "debian" };
const spec = parseSpec(
  {
    name: "demo",
    provider: { type: "openstack", externalNetwork: "public" },
    nodeGroups: { control: { role: "control-plane", ...shape }, workers: { role: "worker", ...shape } },
  },
  checkWithEngine,
);
const shared = { network: "n", subnet: "s", security_group: "a", master_security_group: "b", balancer: [], pool: null };

/** Heat takes two seconds over a request to create a stack, and makes the stack even if the caller has gone by then. */
class World {
  clock = new FakeClock();
  held = new Map();
  calls = [];
  misdeeds = [];
  warnings = [];
  machines = [];
  memos = new Map([
    [cloudLoginMemo, JSON.stringify({ identity: {} })],
    [foundationKey, JSON.stringify({ firstGroup: "workers", publicKey: "key" })],
  ]);
  serial = 0;

  constructor() {
    vi.spyOn(Keystone.prototype, "endpoint").mockResolvedValue({ url: "https://cloud.test", region: "" });
    vi.spyOn(Keystone.prototype, "call").mockImplementation(async (_, { method, url, body }, signal) => {
      signal.throwIfAborted();
      const { pathname } = new URL(url);
      this.calls.push(`${method} ${pathname}`);
      if (method === "POST" && pathname === "/stacks") this.clock.after(2000, () => this.create(body));
      await pause(this.clock, method === "GET" ? 100 : 2000, signal);
      signal.throwIfAborted();
      return this.answer(method, pathname);
    });
    this.restart();
  }

  get names() {
    return [...this.held.keys()].map((name) => name.replace("keelson-demo-uuid", "")).sort();
  }

  membersOf(id) {
    return [...this.held.values()].filter(({ parameters }) => parameters.server_group === id);
  }

  add(count) {
    for (let made = 0; made < count; made++)
      this.machines.push({ name: `workers-${this.serial++}`, group: "workers", life: "alive", createdAt: 1, shape });
  }

  /** Nothing that the last controller was doing goes on, and nothing more of its reaches the store. */
  restart() {
    this.life?.abort();
    this.life = new AbortController();
    const { signal } = this.life;
    this.stacks = new Stacks("", this.clock);
    this.cluster = {
      uuid: "uuid",
      spec,
      signal,
      machines: () => this.machines,
      recall: (key) => this.memos.get(key),
      remember: async (key, value) => {
        signal.throwIfAborted();
        if (value === undefined) this.memos.delete(key);
        else this.memos.set(key, value);
      },
      report: () => undefined,
      record: async (message, level) => void (level && this.warnings.push(message)),
    };
  }

  /** Takes the provisioner's next step for each machine. */
  provision() {
    const { stacks, cluster } = this;
    const step = async (machine) => {
      if (machine.life === "dead") {
        await stacks.removeServer(cluster, machine);
        this.machines = this.machines.filter((each) => each !== machine);
      } else if (!machine.architecture) {
        machine.server = await stacks.makeServer(cluster, machine);
        machine.architecture = "amd64";
      }
    };
    return Promise.all(this.machines.map(step));
  }

  settle() {
    return this.clock.settle(this.provision());
  }

  async killAfter(milliseconds, work) {
    work.catch(() => undefined);
    await this.clock.advance(milliseconds);
    this.restart();
  }

  create({ stack_name, parameters, tags }) {
    if (this.held.has(stack_name)) return;
    const id = `id${this.calls.length}-${this.held.size}`;
    const group = parameters.server_group;
    if (group && ![...this.held.values()].some((each) => each.id === group && each.stack_status === "CREATE_COMPLETE"))
      this.misdeeds.push(`${stack_name} is in a server group that is not there`);
    if (group && this.membersOf(group).length >= 10) this.misdeeds.push(`${stack_name} is the eleventh in its group`);
    const outputs = Object.entries({ id, address: "10.0.0.5", shared }).map(([output_key, output_value]) => ({
      output_key,
      output_value,
    }));
    const shown = Object.fromEntries(Object.entries(parameters).map(([name, value]) => [name, String(value)]));
    const stack = {
      id,
      stack_name,
      stack_status: "CREATE_IN_PROGRESS",
      tags: tags.split(","),
      parameters: shown,
      outputs,
    };
    this.held.set(stack_name, stack);
    this.clock.after(parameters.machine ? 20_000 : 3000, () => {
      if (stack.stack_status === "CREATE_IN_PROGRESS") stack.stack_status = "CREATE_COMPLETE";
    });
  }

  delete(stack) {
    const isNeeded = stack.tags.includes("shared") && [...this.held.values()].some((each) => each.parameters.machine);
    if (isNeeded || this.membersOf(stack.id).length > 0 || stack.stack_status === "DELETE_IN_PROGRESS")
      this.misdeeds.push(`${stack.stack_name} was deleted out of turn`);
    stack.stack_status = "DELETE_IN_PROGRESS";
    this.clock.after(4000, () => this.held.delete(stack.stack_name));
  }

  answer(method, path) {
    const [, collection, name, , part] = path.split("/");
    const found = this.held.get(name);
    const ok = (body) => ({ status: 200, body });
    if (collection !== "stacks") return ok({ security_group_rules: [], ports: [] });
    if (!name) return ok({ stacks: [...this.held.values()].map(({ parameters, outputs, ...summary }) => summary) });
    if (!found) return { status: 404 };
    if (method === "DELETE") this.delete(found);
    if (method === "PUT") this.misdeeds.push(`${name} was updated`);
    return ok(part ? { events: [], resources: [] } : { stack: found });
  }
}

afterEach(() => vi.restoreAllMocks());

test("whenever the controller dies, each machine has one stack, each group at most ten, and down leaves nothing", async () => {
  const round = fc.record({ add: fc.nat(13), remove: fc.nat(13), lasts: fc.nat(45_000) });
  await fc.assert(
    fc.asyncProperty(fc.array(round, { minLength: 1, maxLength: 4 }), fc.boolean(), async (rounds, settles) => {
      const world = new World();
      for (const { add, remove, lasts } of rounds) {
        for (const machine of world.machines.slice(0, remove)) machine.life = "dead";
        world.add(add);
        await world.killAfter(lasts, world.provision());
      }
      if (settles) {
        await world.settle();
        await world.clock.advance(60_000);
        expect(world.names.filter((name) => name.includes("-"))).toEqual(
          world.machines.map(({ name }) => `.${name}`).sort(),
        );
        const groups = [...world.held.values()].filter(({ stack_name }) => /\.\d+$/.test(stack_name));
        expect(groups.filter(({ id }) => world.membersOf(id).length === 0)).toEqual([]);
      }
      await world.killAfter(rounds[0].lasts / 4, world.stacks.removeAll(world.cluster));
      await world.clock.settle(world.stacks.removeAll(world.cluster));
      await world.clock.advance(60_000);
      expect([world.names, world.misdeeds, world.warnings]).toEqual([[], [], []]);
    }),
    { seed: 1, numRuns: 15 },
  );
});

test.each(["down", "removal"])("a stack that appears after the controller died is not missed by a %s", async (step) => {
  const world = new World();
  world.add(1);
  await world.settle();
  world.add(1);
  world.calls.length = 0;
  world.provision().catch(() => undefined);
  await world.clock.runUntil(() => world.calls.includes("POST /stacks"), 60_000);
  world.restart();
  world.machines[1].life = "dead";
  await world.clock.settle(step === "down" ? world.stacks.removeAll(world.cluster) : world.provision());
  await world.clock.advance(60_000);
  expect(world.names).toEqual(step === "down" ? [] : ["", ".workers-0", ".workers.0"]);
});

test("200 machines take 20 server groups and a few calls each, and replacing one touches no other stack", async () => {
  const world = new World();
  world.add(200);
  await world.settle();
  expect([world.held.size, world.misdeeds]).toEqual([221, []]);
  expect(world.calls.length).toBeLessThan(200 * 5);
  world.calls.length = 0;
  world.machines[7].life = "dead";
  world.add(1);
  await world.settle();
  const changes = world.calls.filter((call) => !call.startsWith("GET")).map((call) => call.replace(/\/id.*/, ""));
  expect(changes).toEqual(["DELETE /stacks/keelson-demo-uuid.workers-7", "POST /stacks"]);
});

test("a server that the store has forgotten is kept and reported, and its next machine takes it over as it is", async () => {
  const world = new World();
  world.add(10);
  await world.settle();
  const { server, architecture, ...forgotten } = world.machines.pop();
  for (const key of world.memos.keys()) if (key.endsWith(forgotten.name)) world.memos.delete(key);
  world.restart();
  world.add(1);
  await world.settle();
  expect(world.warnings).toEqual([expect.stringContaining("kept the server of workers-9")]);
  world.machines.push({ ...forgotten, createdAt: 2, shape: { ...shape, image: "newer" } });
  await world.settle();
  expect([world.machines.at(-1).server, world.misdeeds]).toEqual([server, []]);
});

test("a mistake in the shape of a server that has not come up can still be mended", async () => {
  const world = new World();
  world.add(1);
  await world.settle();
  const [machine] = world.machines;
  const ids = [machine.server.id];
  for (const image of ["debian", "ubuntu"]) {
    Object.assign(machine, { architecture: undefined, shape: { image, flavor: "small", zone: undefined } });
    await world.settle();
    ids.push(machine.server.id);
  }
  expect(ids.map((id) => id === ids[0])).toEqual([true, true, false]);
  expect(world.held.get("keelson-demo-uuid.workers-0").parameters.node_image).toBe("ubuntu");
});
