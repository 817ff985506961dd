import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { readBundle } from "../../model/charm-meta/bundle.ts";
import { bundleAt, loadBundle } from "./bundle.ts";

const directory = mkdtempSync(join(tmpdir(), "keelson-"));
afterAll(() => rmSync(directory, { recursive: true }));

const groups = { control: ["control-0"], workers: ["workers-0", "workers-2", "workers-3"] };
const site = { groups: new Map(Object.entries(groups)), defaultGroup: "workers" };
const read = (text) => readBundle([{ name: "bundle.yaml", text, whole: (path) => path }], site);

function load(text, overlays = []) {
  writeFileSync(join(directory, "bundle.yaml"), text);
  return loadBundle(join(directory, "bundle.yaml"), site, overlays);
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
  ["applications: {web: {charm: cs:web}}", "must be a name on Charmhub, or a path"],
  ["applications: {web: {charm: charms/web}}", "must be a name on Charmhub, or a path"],
  ["applications: {web: {scale: 1, num_units: 2}}", "the overlay at bundle.yaml:8: applications.web has both"],
  ["services: {web: {}}", "cannot have `services`"],
  ["applications: [", "bundle.yaml:8"],
  ["applications: {web: {num_units: 1e9}}", "web.num_units: must be a whole number"],
  ["applications: {web: {to: [7]}}", 'web.to names "7", which is not among'],
  ["applications: {web: {to: [db/4]}}", "a unit that the bundle does not have"],
  ["applications: {web: {to: [db]}, db: {num_units: 1, to: [web]}}", "in a circle"],
  ["applications: {web: {to: [control, workers]}}", "both control and workers"],
  ["[]", "expected object"],
])("the overlay %s is refused", (overlay, message) => {
  expect(() => read(`${base}---\n${overlay}`)).toThrow(message);
});

test("each option has the value of the last document that names it", () => {
  const options = fc.dictionary(fc.constantFrom("a", "b", "c"), fc.option(fc.string()));
  const property = fc.property(fc.array(options, { minLength: 1, maxLength: 5 }), (layers) => {
    const text = layers.map((each) => JSON.stringify({ applications: { web: { charm: "./web", options: each } } }));
    const wanted = Object.entries(Object.assign({}, ...layers)).filter(([, value]) => value !== null);
    expect(read(text.join("\n---\n")).applications.web.options).toEqual(Object.fromEntries(wanted));
  });
  fc.assert(property, { seed: 1 });
});

test("an overlay's file has paths from its own directory, and its resources merge by name", async () => {
  mkdirSync(join(directory, "site"));
  writeFileSync(join(directory, "site/motd"), "from the site");
  const overlay = join(directory, "site/overlay.yaml");
  const changes = "web: {options: {motd: include-file://motd}, resources: {logo: logo.png, old: ~}}, db: {charm: ./db}";
  writeFileSync(overlay, `\uFEFFapplications: {${changes}}\r\n`);
  const text = "applications: {web: {charm: ./web, resources: {code: ./code.tgz, old: ./old, snap: 12}}}";
  const { applications, ignored } = await load(text, [overlay]);
  expect(applications.web).toEqual({
    charm: join(directory, "web"),
    options: { motd: "from the site" },
    resources: { code: join(directory, "code.tgz"), logo: join(directory, "site/logo.png") },
  });
  expect(applications.db.charm).toBe(join(directory, "site/db"));
  expect(ignored).toEqual(["web.resources.snap"]);
  await expect(load(text, [join(directory, "absent.yaml")])).rejects.toThrow(/cannot read .*absent.yaml/);
});

test("a directory is a bundle if it holds bundle.yaml and no charm", () => {
  const folder = join(directory, "folder");
  mkdirSync(folder);
  expect(bundleAt(folder)).toBeUndefined();
  writeFileSync(join(folder, "bundle.yaml"), "");
  expect(bundleAt(folder)).toBe(join(folder, "bundle.yaml"));
  writeFileSync(join(folder, "metadata.yaml"), "");
  expect([bundleAt(folder), bundleAt("a.yml"), bundleAt("a.charm")]).toEqual([undefined, "a.yml", undefined]);
});

test("a bundle's machines are laid over the group's, with its anchors, containers and subordinates", () => {
  const { applications, ignored, notes } = read(`
variables: {origin: &origin distro}
series: &series jammy
machines:
  "0": {series: *series, constraints: mem=4G}
  "1":
applications:
  db: {charm: ./db, num_units: 2, to: ["1", 0], options: {source: *origin}, storage: {a: "cinder,10G", b: 2}}
  web: {charm: ./web, num_units: 1, to: ["lxd:1"], annotations: {gui-x: "1"}}
  cache: {charm: ./cache, num_units: 2, to: [db]}
  proxy: {charm: ./proxy, num_units: 1}
  zoned: {charm: ./zoned, to: [zone=a]}
  agent: {charm: ./agent, num_units: 0}
`);
  expect(Object.fromEntries(Object.entries(applications).map(([name, { machines }]) => [name, machines]))).toEqual({
    db: ["workers-2", "workers-0"],
    web: ["workers-2"],
    cache: ["workers-2", "workers-0"],
    proxy: ["workers-3"],
  });
  expect(applications.agent).toEqual({ charm: "./agent", options: {} });
  expect(applications.db.options).toEqual({ source: "distro" });
  expect(applications.db.storage).toEqual({ a: "rootfs,10G", b: "2" });
  expect(ignored).toEqual(["series", "machines.*.series", "machines.*.constraints", "db.storage.a's pool", "zoned.to"]);
  expect(notes).toEqual([expect.stringContaining("in containers")]);
});

test("applications share a machine only if the bundle says so, or the group is too small and a note says that", () => {
  const property = fc.property(fc.array(fc.nat(4), { minLength: 1, maxLength: 5 }), (places) => {
    const machines = Object.fromEntries(places.map((id) => [id, {}]));
    const entries = places.map((id, index) => [`app${index}`, { charm: "./app", num_units: 1, to: [id] }]);
    const { applications, notes } = read(JSON.stringify({ machines, applications: Object.fromEntries(entries) }));
    const chosen = Object.values(applications).map(({ machines }) => machines[0]);
    const asked = new Set(places).size;
    expect(new Set(places.map((id, index) => `${id} ${chosen[index]}`)).size).toBe(asked);
    expect(new Set(chosen).size).toBe(Math.min(asked, groups.workers.length));
    expect(notes).toHaveLength(Number(asked > groups.workers.length));
  });
  fc.assert(property, { seed: 1 });
});

test("a bundle's names are Charmhub's, with their channels, revisions, bases and resources", () => {
  const { applications, ignored } = read(`
series: jammy
applications:
  db: {charm: postgresql, channel: 14/stable, revision: 468, resources: {dump: 3}}
  web: {charm: "ch:nginx", base: ubuntu@24.04/stable, revision: -1}
  own: {charm: ./own, channel: edge}
`);
  expect(applications).toEqual({
    db: {
      charm: "ch:postgresql",
      channel: "14/stable",
      revision: "468",
      base: "ubuntu@22.04",
      resources: { dump: "3" },
      options: {},
    },
    web: { charm: "ch:nginx", base: "ubuntu@24.04", options: {} },
    own: { charm: "./own", options: {} },
  });
  expect(ignored).toEqual(["own.channel"]);
});

test("a bare name that is also a directory beside the bundle is refused", async () => {
  mkdirSync(join(directory, "nearby"));
  await expect(load("applications: {a: {charm: nearby}}")).rejects.toThrow("is a name on Charmhub, and also a path");
  expect((await load("applications: {a: {charm: nearby, channel: edge}}")).applications.a.charm).toBe("ch:nearby");
});
