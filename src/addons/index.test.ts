import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";

const source = join(import.meta.dirname, "..");
const files = readdirSync(source, { recursive: true, encoding: "utf8" }).filter(
  (file) => file.endsWith(".ts") && !file.endsWith(".test.ts"),
);
const folders = readdirSync(import.meta.dirname, { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map(({ name }) => name);

/** Lists the source files outside an add-on's folder whose text matches. */
function mentions(folder, pattern) {
  const outside = files.filter((file) => !file.startsWith(`addons/${folder}/`));
  return outside.filter((file) => pattern.test(readFileSync(join(source, file), "utf8")));
}

test("CoreDNS is named in its own folder, in the list, in the table of releases and in its migration, and nowhere else", () => {
  const named = mentions("coredns", /core-?dns/i);
  expect(named.filter((file) => !file.startsWith("releases/"))).toEqual([
    "addons/index.ts",
    "store/record-components.ts",
  ]);
});

test.each(folders)("only the list imports from %s", (folder) => {
  expect(mentions(folder, new RegExp(`(addons|\\.)/${folder}/`))).toEqual(["addons/index.ts"]);
});
