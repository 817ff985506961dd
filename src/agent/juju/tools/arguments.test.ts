import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { formatted, parseArguments, yamlMap } from "./arguments.ts";

const known = ["relation=", "app", "format="];

test.each([
  ["-r db:3 - db/0 --format=json", ["-", "db/0"], { relation: "db:3", format: "json" }],
  ["key --format json --app=True -r3", ["key"], { format: "json", app: "true", relation: "3" }],
  ["--app=False --relation= -- --app x", ["--app", "x"], { relation: "" }],
])("%s", (line, words, flags) => {
  expect(parseArguments(line.split(" "), known)).toEqual({ words, flags: new Map(Object.entries(flags)) });
});

test.each(["--nope", "-r", "--app=perhaps"])("%s exits 2", (word) => {
  expect(() => parseArguments([word], known)).toThrow(expect.objectContaining({ code: 2 }));
});

test("whatever follows -- stays as it is", () => {
  const property = fc.property(fc.array(fc.oneof(fc.string(), fc.constantFrom("--", "--app", "-r"))), (words) => {
    expect(parseArguments(["--", ...words], known)).toEqual({ words, flags: new Map() });
  });
  fc.assert(property, { seed: 1 });
});

test("values stay text, from JSON or YAML, and null deletes", () => {
  expect(yamlMap("a: 010\nb: null\nc: 'null'\nd: 1.30\ne: yes")).toEqual({
    a: "010",
    b: "",
    c: "null",
    d: "1.30",
    e: "yes",
  });
  const property = fc.property(
    fc.dictionary(fc.stringMatching(/^[a-z-]{1,8}$/), fc.string({ unit: "grapheme" })),
    (map) => {
      for (const text of [JSON.stringify(map), stringify(map)]) expect(yamlMap(text)).toEqual(map);
    },
  );
  fc.assert(property, { seed: 1 });
  expect(() => yamlMap("a: [1]")).toThrow("map of strings");
});

test("the smart format is what shell charms read", () => {
  const values = ["text", true, ["a", "b"], undefined, 3, { a: "yes" }];
  expect(values.map((value) => formatted(value, "smart"))).toEqual([
    "text\n",
    "True\n",
    "a\nb\n",
    "",
    "3\n",
    'a: "yes"\n',
  ]);
  expect(formatted(undefined, "json")).toBe("null\n");
});
