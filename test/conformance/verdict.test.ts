import { expect, test } from "vitest";
import { fewestPasses, testsToRun, verdictOf } from "./verdict.ts";

const suiteOf = (count) => Array.from({ length: count }, (_, index) => ({ name: `test ${index}` }));
const pass = { failedRuns: 0 };
const failure = { failure: "failed: it timed out\nafter a minute", log: "/logs/one.log", failedRuns: 1 };
const passesOf = (tests) => Object.fromEntries(tests.map(({ name }) => [name, pass]));

const tests = suiteOf(fewestPasses + 1);
const whole = { leftOut: {} };

test("a run takes the tests that have failed or not run, and none that is left out", () => {
  const chosen = testsToRun(suiteOf(4), { "test 0": pass, "test 1": failure }, { leftOut: { "test 3": "no image" } });
  expect(chosen).toEqual([{ name: "test 1" }, { name: "test 2" }]);
});

test("a focus takes the tests that it matches, passed or not, and is judged by those alone", () => {
  const scope = { leftOut: {}, focus: /^test [01]$/ };
  const results = { "test 0": pass, "test 1": pass, "test 2": failure };
  expect(testsToRun(tests, results, scope)).toHaveLength(2);
  expect(verdictOf(tests, results, scope).isGood).toBe(true);
  expect(verdictOf(tests, { ...results, "test 1": failure }, scope).isGood).toBe(false);
});

test("a focus that matches nothing is an error, and so is leaving out a test that does not exist", () => {
  expect(() => testsToRun(tests, {}, { leftOut: {}, focus: /nothing/ })).toThrow("FOCUS=nothing");
  expect(() => testsToRun(tests, {}, { leftOut: { gone: "no image" } })).toThrow("does not have: gone");
});

test("one failure spoils the run, and is shown with its log", () => {
  expect(verdictOf(tests, { ...passesOf(tests), "test 7": failure }, whole)).toEqual({
    isGood: false,
    lines: [
      "failed: test 7\n  failed: it timed out\n  /logs/one.log",
      "350 passed, 1 failed, 0 not run, 0 left out, of 351",
    ],
  });
});

test("a test that has not run spoils the run", () => {
  expect(verdictOf(tests, passesOf(tests.slice(1)), whole)).toEqual({
    isGood: false,
    lines: ["350 passed, 0 failed, 1 not run, 0 left out, of 351"],
  });
});

test("tests may be left out, each with its reason, only while enough pass", () => {
  expect(verdictOf(tests, passesOf(tests), { leftOut: { "test 0": "no image" } })).toEqual({
    isGood: true,
    lines: ["left out: test 0\n  no image", "350 passed, 0 failed, 0 not run, 1 left out, of 351"],
  });
  const tooFew = verdictOf(tests, passesOf(tests), { leftOut: { "test 0": "no image", "test 1": "no image" } });
  expect(tooFew.isGood).toBe(false);
  expect(tooFew.lines.at(-1)).toBe("at least 350 must pass");
});

test("a test that passed only in a later run is named", () => {
  const { lines } = verdictOf(tests, { ...passesOf(tests), "test 7": { failedRuns: 1 } }, whole);
  expect(lines[0]).toBe("passed after it had failed: test 7");
});
