import {
  chmodSync,
  chownSync,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { parse, stringify } from "yaml";
import { kubeconfigPaths } from "./kubeconfig-files.ts";
import { KubeconfigText } from "./kubeconfig-text.ts";
import { chooseFile, overrulingFile, putEntries, removeEntries } from "./own-entries.ts";

const demo = { home: "/home/a", cluster: "demo" };
const login = { server: "https://10.0.0.2:6443", ca: "CA", token: "first" };

const handWritten = `# My clusters
apiVersion: v1
kind:   Config   # spaces
clusters:   # on the key's line
    # Production. Take care!
    -   name: prod
        cluster: {server: "https://prod.example"}

# - name: old
users:
- name: 'me'
  user:
    token: >-
      folded
      text
contexts:
  - {name: prod, context: {cluster: prod, user: me}}
current-context: ""  # none
`;

let directory: string;
let file: string;
beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), "keelson-"));
  file = join(directory, "config");
});
afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(directory, { recursive: true });
});

const merge = (path = file, more = {}) => putEntries(path, "keelson-demo", demo, { ...login, ...more });
const dataIn = (path = file) => parse(readFileSync(path, "utf8"));

test.each([
  ["plain", Buffer.from(handWritten)],
  ["CRLF with a byte order mark", Buffer.from(`\uFEFF${handWritten.replaceAll("\n", "\r\n")}`)],
  ["UTF-16", Buffer.from(`\uFEFF${handWritten}`, "utf16le")],
])("merging twice and removing leaves a %s file byte for byte as it was", async (_, bytes) => {
  writeFileSync(file, bytes);
  await merge();
  await merge(file, { token: "second" });
  expect(readFileSync(file)).not.toEqual(bytes);
  expect(await removeEntries([file], demo)).toEqual(["keelson-demo"]);
  expect(readFileSync(file)).toEqual(bytes);
  expect(readdirSync(directory)).toEqual(["config"]);
});

test.each([
  ["", parse],
  ["# only a comment", parse],
  ["apiVersion: v1\nclusters: null\ncontexts: []\ncurrent-context:\nusers:\nkind: Config", parse],
  ["clusters: [{name: other, cluster: {}}] # kept\n", parse],
  ['{"apiVersion": "v1", "clusters": [{"name": "other"}]}', JSON.parse],
])("%j gets a context that is current", async (text, read) => {
  writeFileSync(file, text);
  await merge();
  expect(read(readFileSync(file, "utf8"))).toMatchObject({
    "current-context": "keelson-demo",
    users: [{ name: "keelson-demo", user: { token: "first" } }],
    contexts: [{ context: { cluster: "keelson-demo", user: "keelson-demo" } }],
  });
  await removeEntries([file], demo);
  const left = readFileSync(file, "utf8");
  expect(left).not.toContain("demo");
  for (const word of text.match(/other|kept|only a comment/g) ?? []) expect(left).toContain(word);
});

test("whatever a file's layout, an edit changes only the entry that it is about", () => {
  const entries = fc.array(
    fc.record({ name: fc.string(), user: fc.dictionary(fc.constantFrom("a", "-"), fc.string()) }),
    { maxLength: 3 },
  );
  const layout = fc.record({
    indent: fc.integer({ min: 2, max: 4 }),
    indentSeq: fc.boolean(),
    collectionStyle: fc.constantFrom("any", "flow"),
  });
  fc.assert(
    fc.property(entries, layout, (users, options) => {
      const kubeconfig = new KubeconfigText(stringify({ users, kind: "Config" }, options), "config");
      const added = { name: "added: #", user: { token: "yes" }, isNew: true };
      kubeconfig.add("users", added);
      expect(parse(kubeconfig.text).users).toEqual([added, ...users]);
      kubeconfig.remove("users", ({ isNew }) => isNew === true);
      expect(parse(kubeconfig.text).users ?? []).toEqual(users);
    }),
    { seed: 18, numRuns: 100 },
  );
});

test("an entry of the same name that is a stranger's, or another home's, is neither replaced nor removed", async () => {
  const later = join(directory, "later");
  writeFileSync(later, "users:\n- name: keelson-demo\n  user: {}\n");
  expect(() => chooseFile([file, later], "keelson-demo", demo)).toThrow(`${later} has a user named "keelson-demo"`);
  await merge();
  const before = readFileSync(file, "utf8");
  const elsewhere = { ...demo, home: "/home/b" };
  await expect(putEntries(file, "keelson-demo", elsewhere, login)).rejects.toThrow("is not this cluster's");
  expect(await removeEntries([file], elsewhere)).toEqual([]);
  expect(readFileSync(file, "utf8")).toBe(before);
});

test("a namespace that the user has chosen outlasts the next merge", async () => {
  await merge();
  const data = dataIn();
  data.contexts[0].context.namespace = "shop";
  writeFileSync(file, stringify(data));
  await merge();
  expect(dataIn().contexts).toMatchObject([{ context: { namespace: "shop" } }]);
});

test("of KUBECONFIG's files, the one with the entries is chosen, or else the first that exists, or else the last", async () => {
  const [first, second, third] = ["a", "b", "c"].map((name) => join(directory, name));
  vi.stubEnv("KUBECONFIG", `${first}::${second}:${third}:${first}`);
  const paths = await kubeconfigPaths();
  expect(chooseFile(paths, "keelson-demo", demo)).toBe(third);
  writeFileSync(second, "current-context: prod\n");
  expect(chooseFile(paths, "keelson-demo", demo)).toBe(second);
  await merge(third);
  expect(chooseFile(paths, "keelson-demo", demo)).toBe(third);
  expect(overrulingFile(paths, third)).toBe(second);
});

test("a file keeps its mode, a link stays a link, and a new file is private", async () => {
  const link = join(directory, "link");
  writeFileSync(file, handWritten);
  chmodSync(file, 0o640);
  symlinkSync("config", link);
  await merge(link);
  expect([lstatSync(link).isSymbolicLink(), statSync(file).mode & 0o777]).toEqual([true, 0o640]);
  expect(dataIn()["current-context"]).toBe("keelson-demo");
  await merge(join(directory, "new/config"));
  expect(statSync(join(directory, "new/config")).mode & 0o777).toBe(0o600);
});

test.runIf(process.getuid() === 0)(
  "under sudo, files stay with their owners, and new ones are the user's",
  async () => {
    const nobody = 65_534;
    vi.stubEnv("KUBECONFIG", "");
    vi.stubEnv("SUDO_UID", `${nobody}`);
    expect((await kubeconfigPaths())[0]).not.toMatch(/^\/root\//);
    const home = join(directory, "home");
    mkdirSync(home);
    chownSync(home, nobody, nobody);
    writeFileSync(file, handWritten);
    chownSync(file, 1234, 5678);
    for (const path of [join(home, ".kube/config"), file, join(directory, "roots")]) await merge(path);
    const owners = [".kube", ".kube/config", "../config", "../roots"].map((name) => statSync(join(home, name)).uid);
    expect(owners).toEqual([nobody, nobody, 1234, 0]);
    expect(statSync(file).gid).toBe(5678);
  },
);

test.each(["clusters:\n- a: [\n", "- a list\n", "users: text\n"])("%j is refused, and left as it is", async (text) => {
  writeFileSync(file, text);
  await expect(merge()).rejects.toThrow(`cannot edit the kubeconfig ${file}`);
  expect([readFileSync(file, "utf8"), existsSync(`${file}.lock`)]).toEqual([text, false]);
});

test("merges at the same moment all arrive", async () => {
  const names = ["a", "b", "c"];
  await Promise.all(names.map((cluster) => putEntries(file, cluster, { ...demo, cluster }, login)));
  expect(
    dataIn()
      .contexts.map(({ name }) => name)
      .sort(),
  ).toEqual(names);
});
