import fc from "fast-check";
import { expect, test } from "vitest";
import { applyPatch, diff } from "./merge-patch.ts";

const { tree } = fc.letrec((tie) => ({
  tree: fc.dictionary(
    fc.constantFrom("a", "b", "c", "constructor"),
    fc.oneof({ maxDepth: 3 }, fc.string(), fc.boolean(), fc.array(fc.nat()), tie("tree")),
    { noNullPrototype: true },
  ),
}));

test("a patch, sent as JSON, turns one view into the other", () => {
  const property = fc.property(tree, tree, (before, after) => {
    const patched = applyPatch(before, JSON.parse(JSON.stringify(diff(before, after) ?? {})));
    expect(diff(patched, after)).toBeUndefined();
    expect(JSON.parse(JSON.stringify(patched))).toEqual(JSON.parse(JSON.stringify(after)));
  });
  fc.assert(property, { seed: 4, numRuns: 500 });
});

test("a patch holds only what changed, and the rest keeps its identity", () => {
  const before = { kept: { a: "1" }, routes: { a: "1", b: "2" } };
  const patch = diff(before, { kept: { a: "1" }, routes: { a: "1", c: "3" } });
  expect(patch).toEqual({ routes: { b: null, c: "3" } });
  expect(applyPatch(before, patch).kept).toBe(before.kept);
});
