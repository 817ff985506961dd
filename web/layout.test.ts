import fc from "fast-check";
import { expect, test } from "vitest";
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
