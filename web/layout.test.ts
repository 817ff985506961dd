import fc from "fast-check";
import { expect, test } from "vitest";
import { lastChange } from "./lanes.ts";
import { box, layOut } from "./layout.ts";

test("whatever the relations, circles too, no two boxes overlap and every edge joins its ends", () => {
  const names = [..."abcdefg"];
  const edge = fc.shuffledSubarray(names, { minLength: 2, maxLength: 2 });
  const check = (edges) => {
    const { places, routes } = layOut(names, edges);
    const boxes = names.map((name) => places.get(name));
    for (const a of boxes) expect(boxes.filter((b) => a.x === b.x && Math.abs(a.y - b.y) < box.height)).toHaveLength(1);
    expect(routes.map((route) => [route[0], route.at(-1)])).toEqual(
      edges.map((ends) => ends.map((name) => places.get(name))),
    );
  };
  fc.assert(fc.property(fc.array(edge, { maxLength: 12 }), check), { seed: 1 });
});

test("the timeline has the last change alone, and each application's slowest unit", () => {
  const events = [
    [0, "user-ann", "demo", "add cluster demo"],
    [1000, "a-0", "old/0", "active"],
    [50_000, "user-bob", "demo", "add application db"],
    [51_000, "a-0", "db/0", "maintenance: installing"],
    [52_000, "a-1", "db/1", "active"],
    [54_000, "a-0", "db/0", "active"],
    [900_000, "a-0", "db/0", "error: much later"],
  ].map(([at, actor, subject, message], id) => ({ id, at, actor, subject, message }));
  expect(lastChange(events)).toMatchObject({
    ...{ actor: "bob", start: 50_000, end: 54_000, plan: ["add application db"] },
    lanes: [
      {
        name: "db",
        isDone: true,
        spans: [
          { from: 50_000, to: 51_000 },
          { to: 54_000, message: "maintenance: installing" },
        ],
      },
    ],
  });
});
