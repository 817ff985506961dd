import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { assess } from "./safety.ts";

/** Each letter is a member: upper case if it is healthy. */
const quorumOf = (letters) =>
  [...letters].map((letter) => ({ node: letter.toLowerCase(), healthy: letter === letter.toUpperCase() }));
const isSafe = (step, letters, more = {}) =>
  assess({ step, node: "a", quorum: quorumOf(letters), ...more }).obstacle === undefined;

const holdings = [
  { kind: "claim", name: "shop/data", node: "a" },
  { kind: "volume", name: "cache", node: "a" },
  { kind: "pod", name: "shop/debug", node: "a" },
  { kind: "scratch", name: "shop/web-1", node: "a" },
  { kind: "claim", name: "shop/elsewhere", node: "b" },
];

describe("the quorum", () => {
  test.each([
    ["restart", "ABC", true],
    ["restart", "ABc", false],
    ["restart", "aBc", true],
    ["restart", "A", true],
    ["restart", "ABCDe", true],
    ["restart", "ABCde", false],
    ["leave", "AB", true],
    ["leave", "aB", false],
    ["leave", "A", false],
    ["leave", "aBC", true],
    ["leave", "ABc", false],
    ["leave", "ABCd", true],
    ["discard", "aBC", true],
    ["discard", "ABc", false],
    ["discard", "AB", false],
    ["discard", "ABCd", false],
    ["discard", "Bcd", true],
  ])("%s of a, among %s, is safe: %s", (step, letters, expected) => {
    expect(isSafe(step, letters)).toBe(expected);
  });

  test("a refusal names the members that are not healthy", () => {
    expect(assess({ step: "discard", node: "a", quorum: quorumOf("ABc") }).obstacle).toBe(
      "without a, only 1 of the control plane's 3 members would be healthy, which is no quorum (not healthy: c)",
    );
  });

  test("no step that is called safe takes a working quorum away", () => {
    const steps = fc.constantFrom("restart", "drain", "leave", "discard", "repair");
    fc.assert(
      fc.property(steps, fc.array(fc.boolean(), { minLength: 3, maxLength: 9 }), (step, health) => {
        const quorum = health.map((healthy, index) => ({ node: `${index}`, healthy }));
        fc.pre(health.filter(Boolean).length > health.length / 2);
        if (assess({ step, node: "0", quorum, isUp: false }).obstacle) return;
        const members = step === "leave" ? health.length - 1 : health.length;
        expect(health.slice(1).filter(Boolean).length).toBeGreaterThan(members / 2);
      }),
      { seed: 1, numRuns: 500 },
    );
  });
});

test.each([
  ["restart", []],
  ["drain", ["shop/debug", "shop/web-1"]],
  ["leave", ["shop/data", "cache", "shop/debug", "shop/web-1"]],
  ["discard", ["shop/data", "cache", "shop/debug", "shop/web-1"]],
])("%s loses %j", (step, names) => {
  expect(assess({ step, node: "a", holdings }).loses.map(({ name }) => name)).toEqual(names);
});

test("a repair needs the engine's word that the node is down, and leave to lose its volumes", () => {
  const obstacle = (more) => assess({ step: "repair", node: "a", ...more }).obstacle;
  expect(obstacle({})).toBe("the control plane cannot say whether its node is down");
  expect(obstacle({ isUp: true })).toBe("its node is up");
  expect(obstacle({ isUp: false, holdings })).toBe("it holds the data of shop/data, cache");
  expect(obstacle({ isUp: false, holdings, mayLoseData: true })).toBeUndefined();
  expect(obstacle({ isUp: false, holdings: holdings.slice(2) })).toBeUndefined();
});

test("a group has no more machines unavailable than its limit", () => {
  expect([0, 1, 2].map((unavailable) => isSafe("restart", "", { group: { limit: 2, unavailable } }))).toEqual([
    true,
    true,
    false,
  ]);
});
