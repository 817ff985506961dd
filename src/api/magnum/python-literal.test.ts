import fc from "fast-check";
import { expect, test } from "vitest";
import { fromPython } from "./python-literal.ts";

/** Python puts a string in double quotes only if that saves it an escape. */
function repr(text) {
  const mark = text.includes("'") && !text.includes('"') ? '"' : "'";
  const escaped = (character) =>
    /\p{Cc}/u.test(character) ? `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}` : `\\${character}`;
  return mark + text.replace(new RegExp(`[\\\\${mark}\\p{Cc}]`, "gu"), escaped) + mark;
}

test("any map of text is read back, in Python's spelling, in Terraform's and as JSON", () => {
  const text = fc.oneof(fc.string({ unit: "binary" }), fc.string({ unit: fc.constantFrom(..."'\"\\{}:, ", "True") }));
  fc.assert(
    fc.property(fc.dictionary(text, text), fc.constantFrom("", " "), (labels, space) => {
      const entries = Object.entries(labels).map(([key, value]) => `${repr(key)}:${space}${repr(value)}`);
      expect(fromPython(`{${entries.join(`,${space}`)}}`)).toEqual({ ...labels });
      expect(fromPython(JSON.stringify(labels))).toEqual({ ...labels });
    }),
    { seed: 1 },
  );
});

test("other values keep their types, and what is no literal stays as it came", () => {
  expect(fromPython("[{'a': True, 'b': None, 'c': 2}]")).toEqual([{ a: true, b: null, c: 2 }]);
  for (const input of ["a=b", "{'a': 'b}", "{'a': os.environ}", `{${"'\\".repeat(8000)}`, 7])
    expect(fromPython(input)).toBe(input);
});
