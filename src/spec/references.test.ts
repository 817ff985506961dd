import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, afterEach, describe, expect, test, vi } from "vitest";
import { toYaml } from "../basics/yaml/to-yaml.ts";
import { readSpec } from "../cli/input/cluster-file.ts";
import { checkWithEngine } from "../engines/index.ts";
import { parseClusterFile, parseSpec } from "./cluster-file.ts";
import { asFile } from "./export.ts";
import { withoutSecrets } from "./policy/secrets.ts";

const directory = mkdtempSync(join(tmpdir(), "keelson-"));
mkdirSync(join(directory, "secrets"));
afterAll(() => rmSync(directory, { recursive: true }));
afterEach(() => vi.unstubAllEnvs());

const base = "name: demo\nnodeGroups:\n  control: {role: control-plane}\n";
const withOption = (value) => `${base}applications:\n  app:\n    charm: /app\n    options:\n      key: ${value}\n`;

function read(text) {
  writeFileSync(join(directory, "cluster.yaml"), text);
  return readSpec(join(directory, "cluster.yaml"));
}

const refusalOf = (text) =>
  read(text).then(
    () => "",
    ({ message }) => message.replaceAll(`${directory}/`, ""),
  );

async function optionFrom(content) {
  writeFileSync(join(directory, "secrets/key"), content);
  return (await read(withOption("{file: secrets/key}"))).applications.app.options.key;
}

describe("reading", () => {
  test("a variable gives its exact text", async () => {
    vi.stubEnv("PLANTED", " a: {b}\n");
    expect((await read(withOption("{env: PLANTED}"))).applications.app.options.key).toBe(" a: {b}\n");
  });

  test.each([
    ["hunter2", "hunter2"],
    ["hunter2\n", "hunter2"],
    ["\uFEFFhunter2\r\n", "hunter2"],
    [Buffer.from("\uFEFFhunter2\r\n", "utf16le"), "hunter2"],
    ["one\r\ntwo\r\n", "one\ntwo\n"],
  ])("a file beside the cluster file that holds %j gives %j", async (content, value) => {
    expect(await optionFrom(content)).toBe(value);
  });

  test.each([
    [Buffer.from([0x70, 0xe4]), "not UTF-8"],
    [Buffer.from("key", "utf16le"), "is not a text file"],
    [Buffer.alloc(1024 * 1024 + 1, "a"), "is larger than 1 MiB"],
  ])("a file that is not usable text is refused: %#", async (content, reason) => {
    await expect(optionFrom(content)).rejects.toThrow(reason);
  });

  test.each([
    ["{env: NOWHERE}", "the variable NOWHERE is not set."],
    ["{env: BLANK}", "the variable BLANK is empty."],
    ["{env: toString}", "the variable toString is not set."],
    ["{env: $hunter2}", "`env` takes a variable's name."],
    ["{file: absent}", "cannot read absent: there is no such file or directory."],
    ["{file: secrets}", "cannot read secrets: it is a directory."],
    ["{env: A, file: b}", "expected text, not a map."],
  ])("%s is refused once, with its line", async (reference, message) => {
    vi.stubEnv("BLANK", "");
    const lines = (await refusalOf(withOption(reference))).split("\n");
    expect(lines).toEqual([expect.stringContaining(`cluster.yaml:8:12  applications.app.options.key: ${message}`)]);
  });

  test("references that hold too much in all are refused", async () => {
    writeFileSync(join(directory, "large"), "a".repeat(1_000_000));
    const text = withOption("{file: large}\n      second: {file: large}\n      third: {file: large}");
    expect(await refusalOf(text)).toMatch(/^cluster.yaml:10:14 .*2 MiB in all\.$/);
  });

  test("a map with the key env is an ordinary one where no secret may go", async () => {
    const spec = await read(base.replace("}", ", labels: {env: prod}}"));
    expect(spec.nodeGroups.control.labels).toEqual({ env: "prod" });
    expect(spec).not.toHaveProperty("origins");
    expect(await refusalOf(`${base}version: {env: V}`)).toContain("can stand only for a secret or a document");
  });

  test.each([
    [base.replace("}", ", config: {api-extra-args: {env: PLANTED}}}"), "token=a hunter2 more"],
    [`${base}operators: {imageRepository: {env: PLANTED}}`, '{"repository": "hunter2 x"}'],
    [`${base}network: {proxy: {http: {env: PLANTED}}}`, "me:hunter2@proxy"],
  ])("a value that is not valid is not quoted: %#", async (text, value) => {
    vi.stubEnv("PLANTED", value);
    const message = await refusalOf(text);
    expect(message).toContain("{env: PLANTED}");
    expect(message).not.toContain("hunter2");
  });

  test("a file cannot list origins of its own", async () => {
    expect(await refusalOf(`${base}origins: []`)).toContain('unknown field "origins"');
  });
});

describe("the controller", () => {
  const sent = (key, more = {}) => ({
    name: "demo",
    nodeGroups: { control: { role: "control-plane" } },
    applications: { app: { charm: "/app", options: { key } } },
    ...more,
  });

  test("reads no reference", () => {
    vi.stubEnv("PLANTED", "hunter2");
    expect(() => parseSpec(sent({ env: "PLANTED" }), checkWithEngine)).toThrow("the controller reads none");
  });

  test.each([[["name"]], [["applications"]], [["unknown"]], [[]], ["name"]])("refuses an origin at %j", (path) => {
    const origins = [{ path, reference: { env: "A" } }];
    expect(() => parseSpec(sent("a", { origins }), checkWithEngine)).toThrow("origins: is not a list");
  });
});

test("whatever the values, an export holds none of them, and reads back as the same spec", () => {
  const text = `${withOption("{file: ../key}")}network: {proxy: {http: {env: PROXY}}}
operators: {imageRepository: {repository: registry.test/ours, username: me, password: {env: LOGIN}}}`;
  const property = fc.property(fc.string({ unit: "grapheme" }), (tail) => {
    const reader = ({ env }) => (env === "PROXY" ? "http://me:hunter2@proxy.test" : `hunter2${tail}`);
    const parse = (content) => parseClusterFile(Buffer.from(content), "cluster.yaml", checkWithEngine, reader);
    const spec = parse(text);
    const exported = toYaml(asFile(spec));
    expect(exported).toContain("file: ../key");
    expect(exported + JSON.stringify(withoutSecrets(spec))).not.toContain("hunter2");
    expect(parse(exported)).toEqual(spec);
    expect(parseSpec(JSON.parse(JSON.stringify(spec)), checkWithEngine)).toEqual(spec);
  });
  fc.assert(property, { seed: 15, numRuns: 25 });
});
