import { expect, test } from "vitest";
import { resolveVersion } from "./versions.ts";

const at = (version) => ({ reached: version, settled: version });

test.each([
  [undefined, undefined, "1.34.3"],
  ["1.30", undefined, "1.30.3"],
  ["1.34.0", undefined, "1.34.0"],
  [undefined, at("1.33.2"), "1.33.2"],
  ["1.33", at("1.33.2"), "1.33.2"],
  ["1.33.4", at("1.33.2"), "1.33.4"],
  ["1.34", at("1.33.2"), "1.34.3"],
])("%j with %j is %s", (wanted, running, expected) => {
  expect(resolveVersion(wanted, running)).toBe(expected);
});

test.each([
  ["1.33", at("1.34.3"), "cannot be downgraded", "Keep 1.34.3"],
  ["1.34.0", at("1.34.3"), "cannot be downgraded", "Keep 1.34.3"],
  ["1.34", at("1.31.4"), "would skip a minor", "1.31 → 1.32 → 1.33 → 1.34"],
  ["1.34", { ...at("1.33.4"), settled: "1.32.3" }, "has not finished", "version 1.33 first"],
])("%j with %j is refused, with the way forward", (wanted, running, message, hint) => {
  expect(() => resolveVersion(wanted, running)).toThrow(
    expect.objectContaining({
      code: "refused",
      message: expect.stringContaining(message),
      hint: expect.stringContaining(hint),
    }),
  );
});

test("a cluster whose minor is no longer offered cannot skip one either", () => {
  expect(() => resolveVersion("1.33", { reached: "1.29.5" })).toThrow("would skip a minor version");
  expect(resolveVersion("1.30", { reached: "1.29.5" })).toBe("1.30.3");
});
