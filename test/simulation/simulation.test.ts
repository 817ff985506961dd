import { describe, expect, test, vi } from "vitest";
import { Agents } from "../../src/controller/agents.ts";
import { audienceOf } from "../../src/model/audience.ts";
import { diff } from "../../src/model/merge-patch.ts";
import { machineView } from "../../src/model/visibility.ts";
import { simulate } from "./scenario.ts";
import { seedsWanted, simulateEither } from "./seeds.ts";

describe("the promises hold among faults", () => {
  test.each(seedsWanted(4))("seed %i", async (seed) => {
    const { struck } = await simulateEither(seed);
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
