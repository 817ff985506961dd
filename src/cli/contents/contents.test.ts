import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { afterAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { seeded } from "../../../test/simulation/faults.ts";
import { tarOf } from "../../artifacts/tar.ts";
import { unpack } from "../../system/packed.ts";
import { packedChart } from "./chart-archive.ts";
import { objectsInText } from "./manifest-text.ts";
import { readPackedSpec } from "./packed-spec.ts";

const root = mkdtempSync(join(tmpdir(), "keelson-contents-"));
afterAll(() => rmSync(root, { recursive: true }));

const groups = "nodeGroups: {control: {role: control-plane}}";
const configMap = (name, more = "") => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n${more}`;

function read(lines, files = {}, prepare = (_directory) => undefined) {
  const directory = mkdtempSync(join(root, "site-"));
  for (const [path, content] of Object.entries({ ...files, "cluster.yaml": `name: demo\n${lines}\n` })) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), content);
  }
  prepare(directory);
  return readPackedSpec(join(directory, "cluster.yaml"));
}

const readBase = (files, prepare) => read(`${groups}\nmanifests: [base]`, files, prepare);

async function archiveOf(files, mtime = new Date(0)) {
  const tar = tarOf(async (archive) => {
    for (const [name, content] of Object.entries(files)) archive.entry({ name: `shop/${name}`, mtime }, content);
  });
  return gzipSync(await buffer(tar));
}

describe("manifests", () => {
  test("a folder is read in order of name and at any depth, without hidden and other files", async () => {
    const { contents, manifests } = await readBase({
      "base/b.yml": `# Nothing.\n---\n${configMap("b")}---\n`,
      "base/a/list.json": JSON.stringify({
        kind: "List",
        items: [{ apiVersion: "v1", kind: "Secret", metadata: { name: "a" } }],
      }),
      "base/README.md": "Not YAML: [",
      "base/.old/c.yaml": configMap("c"),
    });
    expect(unpack(contents.manifests).map(({ metadata }) => metadata.name)).toEqual(["a", "b"]);
    expect(manifests).toEqual(["base"]);
  });

  test("a file with a byte order mark, CRLF or UTF-16 gives the same objects", async () => {
    const text = configMap("a", "data:\n  text: |\n    é\n    two\n");
    const saved = `\uFEFF${text.replaceAll("\n", "\r\n")}`;
    const { contents } = await readBase({ "base/a.yaml": text });
    for (const content of [saved, Buffer.from(saved, "utf16le")])
      expect((await readBase({ "base/a.yaml": content })).contents).toEqual(contents);
  });

  test("scalars mean what they do to kubectl", () => {
    const text = configMap("a", "x: [0644, yes, 'yes', 2024-01-01, 12:30, ., 12e3456, 1.5]\non: {<<: {a: 1}, b: 2}");
    expect(objectsInText(text, "a")[0].object).toMatchObject({
      x: [420, true, "yes", "2024-01-01", "12:30", ".", "12e3456", 1.5],
      on: { a: 1, b: 2 },
    });
  });

  test.each([
    [{}, "cannot read base: there is no such file"],
    [{ "base/notes.txt": "" }, "base holds no object"],
    [{ "base/kustomization.yaml": "" }, "base is a kustomization"],
    [{ "base/Chart.yaml": "" }, "base is a Helm chart"],
    [{ "base/a.yaml": configMap("a", "data:\n  key: hunter2: x") }, "base/a.yaml:5: this is not valid YAML"],
    [{ "base/a.yaml": `${configMap("a")}---\napiVersion: v1` }, "base/a.yaml:5: this object has no valid `kind`"],
    [{ "base/a.yaml": `\`\`\`yaml\n${configMap("a")}` }, "base/a.yaml:1: this is a Markdown fence"],
    [{ "base/a.yaml": configMap("a").replace(": ", ":\u00A0") }, "base/a.yaml:1: this is a non-breaking space"],
    [{ "base/a.yaml": configMap("a", "data:\n\tkey: x") }, "base/a.yaml:5: a tab is used for indentation"],
    [{ "base/a.yaml": configMap("'..'") }, "base/a.yaml:1: this ConfigMap has no valid `metadata.name`"],
    [{ "base/a.yaml": configMap("a, labels: {a: 1}") }, "base/a.yaml:1: this ConfigMap has a label"],
    [{ "base/a.yaml": configMap("a", "kind: Secret") }, "base/a.yaml:4: this key is in its map twice"],
    [{ "base/a.yaml": configMap("a", "data: &a [*a]") }, "base/a.yaml:1: this document has an alias"],
    [{ "base/a.yaml": configMap("a", `data: ${"[".repeat(100_000)}`) }, "base/a.yaml:4: this is nested"],
    [{ "base/a.yaml": Buffer.from(configMap("a", "data: {a: é}"), "latin1") }, "base/a.yaml:4: this is not UTF-8"],
    [{ "base/a.yaml": Buffer.alloc(17 * 2 ** 20) }, "with base/a.yaml, the manifests are over 16 MiB"],
    [
      { "base/a.yaml": configMap("a"), "base/b.yaml": configMap("a, namespace: default") },
      "base/b.yaml:1: ConfigMap default/a is also at base/a.yaml:1",
    ],
  ])("refusal %#: with its place in both files", async (files, reason) => {
    const { message } = await readBase(files).catch((error) => error);
    expect(message).toContain(`cluster.yaml:3:13  manifests[0]: ${reason}`);
    expect(message).not.toContain("hunter2");
  });

  test("a loop of links is refused", async () => {
    const link = (directory) => symlinkSync(".", join(directory, "base/again"));
    await expect(readBase({ "base/notes.txt": "" }, link)).rejects.toThrow("in a loop of links");
  });

  test("any data comes back as it was written, and damaged text is read or refused with a line", () => {
    const random = seeded(1);
    const pick = (items) => items[Math.floor(random() * items.length)];
    const scalars = ["yes", "0644", "1e3", "", "a: b", "---", "é\n", "null", "n", 0, -1.5, true, null];
    const value = (depth) => {
      if (depth === 0 || random() < 0.3) return pick(scalars);
      const items = Array.from({ length: Math.floor(random() * 4) }, () => value(depth - 1));
      return random() < 0.5 ? items : Object.fromEntries(items.map((item) => [pick(scalars), item]));
    };
    for (let round = 0; round < 200; round++) {
      const object = { apiVersion: "v1", kind: "Thing", metadata: { name: "a" }, spec: value(4) };
      const text = stringify(object, { version: "1.1" });
      expect(objectsInText(text, "a")[0].object).toEqual(object);
      const at = Math.floor(random() * text.length);
      try {
        objectsInText(text.slice(0, at) + pick([..."[{*&!:\t'\n"]) + text.slice(at), "a");
      } catch (error) {
        expect(error.message).toMatch(/^a:\d+: /);
      }
    }
  });
});

describe("charts", () => {
  const files = { "Chart.yaml": "name: shop\nversion: 1.10", "templates/a.yaml": "a" };

  test("a digest follows the files' names and contents, and not their dates or order", async () => {
    const digestOf = async (...given) => (await packedChart(await archiveOf(...given), "shop")).digest;
    const reversed = Object.fromEntries(Object.entries(files).reverse());
    expect(await digestOf(reversed, new Date())).toBe(await digestOf(files));
    expect(await digestOf({ ...files, "templates/a.yaml": "b" })).not.toBe(await digestOf(files));
  });

  test("an archive needs no Helm, and a file of one line in the values loses its line break", async () => {
    const lines = `${groups}\ncharts: {shop: {chart: shop.tgz, values: {replicas: 2, db: [{password: {file: password}}]}}}`;
    const { charts, contents } = await read(lines, { "shop.tgz": await archiveOf(files), password: "hunter2\n" });
    expect(contents.charts.shop).toMatchObject({ name: "shop", version: "1.10" });
    expect(charts.shop.values).toEqual({ replicas: 2, db: [{ password: "hunter2" }] });
  });

  test.each([
    ["{chart: ./gone}", "3:24  charts.shop.chart: cannot read ./gone: there is no such file"],
    ["{chart: .}", "3:24  charts.shop.chart: . is not a chart, since it has no Chart.yaml"],
    ["{chart: cluster.yaml}", "3:24  charts.shop.chart: cluster.yaml is not a chart's archive"],
    ["{chart: ., version: 1.0.0}", "charts.shop.version: is only for a chart from a `repository`"],
    ["{chart: a/b, repository: 'https://a.example'}", "charts.shop.chart: with `repository`, this is only"],
    ["{chart: a, repository: 'https://me:hunter2@a.example'}", "charts.shop.repository: cannot hold a login"],
    ["{chart: 'oci://a.example/a', version: --debug}", "is not a version"],
    ["{chart: ., timeout: 300}", "is not a time from 5s to 1h"],
  ])("%s is refused", async (chart, reason) => {
    await expect(read(`${groups}\ncharts: {shop: ${chart}}`)).rejects.toThrow(reason);
  });
});

test.each([
  [`engine: swarm\n${groups}`, "means nothing to a swarm"],
  ["provider: existing", "an existing cluster has none"],
])("%j can have neither", async (lines, reason) => {
  for (const field of ["charts: {a: {chart: a}}", "manifests: [a]"])
    await expect(read(`${lines}\n${field}`)).rejects.toThrow(reason);
});
