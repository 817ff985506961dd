import fc from "fast-check";
import { expect, test } from "vitest";
import { matchPath } from "./route.ts";

const segment = fc.string({ minLength: 1 }).filter((text) => !text.includes("/"));

test("each star gives back the segment that stood in its place, whatever that holds", () => {
  fc.assert(
    fc.property(segment, segment, (model, digest) => {
      expect(matchPath("/model/*/blobs/*", `/model/${model}/blobs/${digest}`)).toEqual([model, digest]);
    }),
    { seed: 1 },
  );
});

test.each([
  "/clusters//backup",
  "/clusters/a/b/backup",
  "/clusters/a/backup/",
  "/clusters/a",
  "/clusters/a/backups",
  "clusters/a/backup",
])("%s does not match a pattern with one star between two words", (path) => {
  expect(matchPath("/clusters/*/backup", path)).toBeUndefined();
});
