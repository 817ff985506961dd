import { expect, test } from "vitest";
import { FakeClock } from "../../testing/fake-clock.ts";
import { Intake, longestArrival, mostArriving } from "./intake.ts";

test("new machines are let in as earlier ones arrive, or have had their time", async () => {
  const clock = new FakeClock();
  const intake = new Intake(clock);
  const machines = Array.from({ length: 2 * mostArriving + 3 }, (_, index) => `workers-${index}`);
  const round = (arrived = []) => {
    intake.review((machine) => arrived.includes(machine));
    return machines.filter((machine) => intake.admits(machine)).length;
  };
  expect([round(), round(), intake.hasQueue]).toEqual([mostArriving, mostArriving, true]);
  expect(round(machines.slice(0, 3))).toBe(mostArriving + 3);
  await clock.advance(longestArrival);
  expect([round(), intake.hasQueue]).toEqual([machines.length, false]);
});
