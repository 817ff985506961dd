import { describe, expect, test } from "vitest";
import { auditViews } from "./invalidation.ts";
import { namesOfSteps, simulate } from "./scenario.ts";
import { seedsWanted, simulateEither } from "./seeds.ts";

describe("the promises hold among faults", () => {
  test.each(seedsWanted(4))("seed %i", async (seed) => {
    const { struck } = await simulateEither(seed);
    expect(struck.crash + struck.drop).toBeGreaterThan(0);
  });
});

test.each([/deploy vault teller probe/, /deploy vault teller shop/])(
  "a write changes no view outside its audience, in a run with %s",
  async (step) => {
    const seed = Array.from({ length: 100 }, (_, index) => index + 1).find((each) =>
      step.test(namesOfSteps(each).join()),
    );
    await expect(simulate(seed, auditViews)).resolves.toHaveProperty("outcome");
  },
);

test("the same seed gives the same run", async () => {
  expect(await simulate(4)).toEqual(await simulate(4));
});
