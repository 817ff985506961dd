import { afterEach, describe, expect, test, vi } from "vitest";
import { Ledger } from "../../src/charms/kubernetes-control-plane/ledger.ts";
import { Agents } from "../../src/controller/agents.ts";
import { audienceOf } from "../../src/model/audience.ts";
import { diff } from "../../src/model/merge-patch.ts";
import { machineView } from "../../src/model/visibility.ts";
import { terminated, waiting } from "../../src/sdk/index.ts";
import { simulate } from "./scenario.ts";

/** `SEEDS=1000` runs that many, and `SEEDS=17-17` only that one. */
const [first, last] = (process.env.SEEDS ?? "4").includes("-")
  ? process.env.SEEDS.split("-").map(Number)
  : [1, Number(process.env.SEEDS ?? 4)];
const seeds = Array.from({ length: last - first + 1 }, (_, index) => first + index);

describe("the promises hold among faults", () => {
  test.each(seeds)("seed %i", async (seed) => {
    const { struck } = await simulate(seed);
    expect(struck.crash + struck.drop).toBeGreaterThan(0);
  });
});

test("a write changes no view outside its audience", async () => {
  const { onCommit } = Agents.prototype;
  const [views, missed] = [new Map(), []];
  const spy = vi.spyOn(Agents.prototype, "onCommit").mockImplementation(function (committed) {
    const state = this.store.cluster(committed.cluster);
    const told = state ? committed.writes.flatMap((write) => audienceOf(state, write)) : [];
    for (const { name } of state?.all("machine") ?? []) {
      const [view, before] = [machineView(state, name), views.get(state)?.[name]];
      if (before && diff(before, view) && !told.includes("all") && !told.includes(name))
        missed.push([name, diff(before, view)]);
      views.set(state, { ...views.get(state), [name]: view });
    }
    onCommit.call(this, committed);
  });
  await simulate(2).finally(() => spy.mockRestore());
  expect([views.size > 0, missed]).toEqual([true, []]);
});

test("the same seed gives the same run", async () => {
  expect(await simulate(4)).toEqual(await simulate(4));
});

describe("it catches a planted bug", () => {
  /** The first seed that fails, with what it said. */
  async function hunt(plant?, from = 1) {
    for (let seed = from; seed < from + 30; seed++) {
      const failure = await simulate(seed, plant).then(
        () => undefined,
        (error) => error.message,
      );
      if (failure) return failure;
    }
  }

  afterEach(() => vi.restoreAllMocks());

  test("a provider that makes a machine again where it should adopt it", async () => {
    const failure = await hunt((world) => {
      const { start } = world.provider;
      world.provider.start = (cluster, machine, agent) => {
        const { name } = machine;
        if (world.machines.has(name)) world.machines.set(`${name}-twin`, world.machines.get(name));
        return start(cluster, machine, agent);
      };
    });
    expect(failure).toMatch(/with faults.*the provider's machines are not the store's/s);
  });

  test("a control plane that gives out a token before its peers have the hash", async () => {
    vi.spyOn(Ledger.prototype, "hasSpread").mockReturnValue(true);
    expect(await hunt()).toMatch(/was given a token that control-\d refuses/);
  });

  test("an etcd member that is stopped without having been removed", async () => {
    const remove = async ({ endpoints }) => (endpoints.db.inUse ? waiting("the API server") : terminated());
    const failure = await hunt((world) => {
      world.charms = new Map([...world.charms, ["etcd", { ...world.charms.get("etcd"), remove }]]);
    }, 11);
    expect(failure).toMatch(/destroyed while it was an etcd member/);
  });
});
