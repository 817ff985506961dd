import { expect, test } from "vitest";
import { lastChange } from "./lanes.ts";

const changeIn = (...events) =>
  lastChange(events.map(([at, actor, subject, message], id) => ({ id, at, actor, subject, message })));
const label = [0, "user-ann", "demo", 'add setting nodeGroups.a.labels.tier ("gold")'];

test("the timeline has the last change alone, and each application's slowest unit", () => {
  const change = changeIn(
    [0, "user-ann", "demo", "add cluster demo"],
    [1000, "a-0", "old/0", "active"],
    [50_000, "user-bob", "demo", "add application db"],
    [51_000, "a-0", "db/0", "maintenance: installing"],
    [52_000, "a-1", "db/1", "active"],
    [54_000, "a-0", "db/0", "active"],
    [900_000, "a-0", "db/0", "error: much later"],
  );
  const spans = [
    { from: 50_000, to: 51_000 },
    { to: 54_000, message: "maintenance: installing" },
  ];
  expect(change).toMatchObject({
    actor: "bob",
    start: 50_000,
    end: 54_000,
    plan: ["add application db"],
    lanes: [{ name: "db", isDone: true, spans }],
  });
});

test("a change that moved no unit has settled, and a later outage is no part of it", () => {
  expect(changeIn(label, [60_000, "a-0", "a/0", "waiting for the API server"])).toMatchObject({ end: 0, lanes: [] });
});

test("nor is an outage that someone causes at once", () => {
  const change = changeIn(label, [1000, "user-ann", "a-1", "to be powered off"], [2000, "a-0", "a/0", "waiting"]);
  expect(change).toMatchObject({ end: 0, lanes: [] });
});

test("a change lasts until a machine that it adds has reported, however long that takes", () => {
  const change = changeIn(
    [0, "user-ann", "demo", "add machine a-1 (worker)"],
    [1000, "a-0", "a/0", "active"],
    [200_000, "controller", "a-1", "created, at 192.0.2.2"],
    [300_000, "a-1", "a/1", "active"],
    [400_000, "a-1", "a/1", "error: later"],
  );
  expect(change.end).toBe(300_000);
});

test.each([
  ["a charm that sets no status", [2000, "a-1", "db/0", "unknown"]],
  ["a machine that is destroyed under its unit", [2000, "controller", "a-1", "destroyed"]],
])("%s ends the change", (_, last) => {
  const change = changeIn(label, [1000, "a-1", "db/0", "maintenance"], last, [90_000, "a-0", "a/0", "error: later"]);
  expect(change.end).toBe(2000);
});
