import fc from "fast-check";
import { expect, test } from "vitest";
import { masker } from "./redact.ts";

test("secrets that overlap or hold each other leave no part showing", () => {
  const mask = masker(["abcdef", "defghijk", "fghi"]);
  expect(mask("1 abcdefghijk 2 fghi abcde")).toBe("1 [redacted] 2 [redacted] abcde");
});

test("no secret is left in a text, and a text with none is unchanged", () => {
  const word = (maxLength) => fc.string({ unit: fc.constantFrom("x", "y", "."), minLength: 4, maxLength });
  const property = fc.property(fc.array(word(10)), word(60), (secrets, text) => {
    const masked = masker(secrets)(text);
    expect(secrets.filter((secret) => masked.includes(secret))).toEqual([]);
    expect(masked === text).toBe(!secrets.some((secret) => text.includes(secret)));
  });
  fc.assert(property, { seed: 15, numRuns: 300 });
});
