import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { readBundle } from "../../model/charm-meta/bundle.ts";
import { loadBundle } from "./bundle.ts";

const directory = mkdtempSync(join(tmpdir(), "keelson-"));
afterAll(() => rmSync(directory, { recursive: true }));

function load(text) {
  writeFileSync(join(directory, "bundle.yaml"), text);
  return loadBundle(join(directory, "bundle.yaml"), ["workers"]);
}
const withOption = (value) => load(`applications: {web: {charm: ./web, options: {key: "${value}"}}}`);

const base = `
applications:
  web: {charm: ./web, num_units: 2, to: [workers], options: {port: 80, title: hello, motto: onward}}
  db: {charm: ./db, options: {size: 1}}
  cache: {charm: ./cache}
relations: [[web:db, db], [web, cache:redis]]
`;

test("an option includes a file's very content, as text or in base64", async () => {
  writeFileSync(join(directory, "motd"), "\uFEFFé\r\ninclude-file://motd\n");
  writeFileSync(join(directory, "key.der"), Buffer.from([0x30, 0x82, 0xff, 0]));
  const optionFor = async (value) => (await withOption(value)).applications.web.options.key;
  expect(await optionFor("include-file://motd")).toBe("\uFEFFé\r\ninclude-file://motd\n");
  expect(await optionFor(`include-base64://${directory}/key.der`)).toBe("MIL/AA==");
  expect(await optionFor("see include-file://motd")).toBe("see include-file://motd");
});

test("a file that cannot be included is refused, with the option that names it", async () => {
  writeFileSync(join(directory, "latin"), Buffer.from([0xe9]));
  writeFileSync(join(directory, "large"), Buffer.alloc(2 ** 20 + 1));
  await expect(withOption("include-file://absent")).rejects.toThrow(/web\.options\.key: cannot read .*no such file/);
  await expect(withOption("include-file://.")).rejects.toThrow("it is a directory");
  await expect(withOption("include-file://latin")).rejects.toThrow("needs include-base64://");
  await expect(withOption("include-base64://large")).rejects.toThrow("larger than 1 MiB");
});

test("overlays change, add and remove applications, options and relations, in order", async () => {
  const { applications, relations } = await load(`${base}
--- # overlay.yaml
applications:
  web: {scale: 3, options: {title: "", motto: ~, colour: "null"}}
  cache:
  db:
    options:
  log: {charm: ./log}
relations: [[log, web]]
---
applications: {web: {options: {port: 8080}}, log: {}}
---
`);
  expect(applications).toEqual({
    web: {
      charm: join(directory, "web"),
      to: "workers",
      scale: "3",
      options: { port: "8080", title: "", colour: "null" },
    },
    db: { charm: join(directory, "db"), options: {} },
    log: { charm: join(directory, "log"), options: {} },
  });
  expect(relations).toEqual([
    ["web:db", "db"],
    ["log", "web"],
  ]);
});

test.each([
  ["applications: {new: {num_units: 1}}", "applications.new: charm"],
  ["applications: {web: {charm: ch:web}}", "does not use Charmhub"],
  ["applications: {web: {scale: 1, num_units: 2}}", "the overlay at bundle.yaml:8: applications.web has both"],
  ["services: {web: {}}", "cannot have `services`"],
  ["applications: [", "bundle.yaml:8"],
  ["[]", "expected object"],
])("the overlay %s is refused", (overlay, message) => {
  expect(() => readBundle(`${base}---\n${overlay}`, "bundle.yaml", [])).toThrow(message);
});

test("each option has the value of the last document that names it", () => {
  const options = fc.dictionary(fc.constantFrom("a", "b", "c"), fc.option(fc.string()));
  const property = fc.property(fc.array(options, { minLength: 1, maxLength: 5 }), (layers) => {
    const text = layers.map((each) => JSON.stringify({ applications: { web: { charm: "./web", options: each } } }));
    const wanted = Object.entries(Object.assign({}, ...layers)).filter(([, value]) => value !== null);
    expect(readBundle(text.join("\n---\n"), "bundle.yaml", []).applications.web.options).toEqual(
      Object.fromEntries(wanted),
    );
  });
  fc.assert(property, { seed: 1 });
});
