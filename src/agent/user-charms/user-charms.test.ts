/** Real processes in a temporary directory. The charms here touch nothing else. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { afterAll, expect, test } from "vitest";
import { ZipFile } from "yazl";
import { KeelsonError } from "../../basics/errors.ts";
import { sha256 } from "../../system/digest.ts";
import { relationView } from "../../testing/harness.ts";
import { realSystem } from "../real-system.ts";
import { UserCharms } from "./user-charms.ts";

const directory = mkdtempSync(join(tmpdir(), "keelson-"));
afterAll(() => rmSync(directory, { recursive: true }));

async function lodge(name, files, patience) {
  const zip = new ZipFile();
  for (const [path, text] of Object.entries(files)) zip.addBuffer(Buffer.from(text), path);
  zip.end();
  const archive = await buffer(zip.outputStream);
  const log = [];
  const commits = [];
  const userCharms = new UserCharms({
    system: realSystem(),
    download: async () => Readable.from([archive]),
    patience,
    root: join(directory, name),
    hookTools: join(directory, "tools"),
    jujuHome: join(directory, "juju"),
    logger: { info: (_, line) => log.push(line) },
    program: resolve(import.meta.dirname, "../../../dist/keelson-agent.cjs"),
  });
  const driver = userCharms.driverFor(`${name}/0`, () => undefined);
  const guest = {
    kind: files["keelson.cjs"] ? "sdk" : "juju",
    archive: { sha256: sha256(archive) },
    options: ["unset"],
    settings: {},
  };
  const pass = ({ action, commit = async (each) => void commits.push(each), ...view } = {}) =>
    driver.pass({
      unit: {
        name: `${name}/0`,
        application: name,
        life: "alive",
        config: {},
        relations: {},
        guest: { ...guest, action },
        ...view,
      },
      surroundings: { cluster: "test", address: "192.0.2.1", artifacts: {}, images: {} },
      signal: new AbortController().signal,
      commit,
    });
  return { pass, log, commits };
}

test.each([
  ["spins", "for (;;);"],
  ["never returns", "await new Promise(() => {});"],
])("a TypeScript charm that %s is ended", async (_, body) => {
  const code = `exports.default = { options: {}, endpoints: {}, async reconcile() { ${body} } };`;
  const { pass } = await lodge(`stuck${body.length}`, { "keelson.cjs": code }, 1000);
  await expect(pass()).rejects.toThrow("the charm hung");
});

test("a hook that hangs is ended, and counts as failed", async () => {
  const { pass } = await lodge("sleeper", { "hooks/install": "#!/bin/sh\nsleep 600" }, 500);
  expect((await pass()).commit.status).toMatchObject({ kind: "error", message: 'hook failed: "install"' });
});

test.each([
  ["with no newline", "head -c 400000000 /dev/zero | tr '\\0' x", 3],
  ["in short lines", "yes | head -c 100000000", 3002],
])("a hook may print without end %s, and the agent keeps only a little", async (_, flood, mostLines) => {
  const script = `#!/bin/sh\n${flood}\necho; echo the last word; exit 1`;
  const { pass, log } = await lodge(`loud${mostLines}`, { "hooks/install": script });
  const before = process.memoryUsage.rss();
  const { status } = (await pass()).commit;
  expect(process.memoryUsage.rss() - before).toBeLessThan(150 * 2 ** 20);
  expect(status.detail.slice(-2)).toEqual(["the last word", "exit code 1"]);
  expect(log.length).toBeLessThanOrEqual(mostLines);
});

test("writes too large for one request fail their own hook or pass, and are never sent", async () => {
  const script = `#!/bin/bash
for key in a b c d e; do { echo -n "$key: "; head -c 1000000 /dev/zero | tr '\\0' x; } | relation-set --file -; done`;
  const { pass, commits } = await lodge("greedy", { "hooks/db-relation-created": script });
  const relations = { 3: relationView("db") };
  await pass({ relations });
  expect((await pass({ relations })).commit.status.detail).toEqual([expect.stringContaining("at most 4 MiB")]);
  expect(commits.filter((each) => each.relations)).toEqual([]);

  const body = 'secrets.keep("all", { text: "x".repeat(5e6) }, "unit"); return { kind: "active", message: "" };';
  const code = `exports.default = { options: {}, endpoints: {}, async reconcile({ secrets }) { ${body} } };`;
  await expect((await lodge("hoarder", { "keelson.cjs": code })).pass()).rejects.toThrow("at most 4 MiB");
});

test("the tools refuse a file without end, and a state or results past their limits", async () => {
  const script = `#!/bin/bash
text=$(head -c 100000 /dev/zero | tr '\\0' x)
state-set --file /dev/zero
for number in {1..21}; do state-set "k$number=$text"; action-set "k$number=$text"; done`;
  const { pass, log, commits } = await lodge("limits", { "hooks/install": "#!/bin/false", "actions/fill": script });
  await pass();
  await pass({ action: { id: "1", name: "fill", params: "{}", state: "pending" } });
  expect(log.filter((line) => line.startsWith("ERROR"))).toEqual([
    expect.stringContaining("not a regular file"),
    "ERROR a unit's state may hold at most 2 MiB",
  ]);
  expect(commits.at(-1).action).toMatchObject({
    state: "failed",
    message: "an action's results may hold at most 1 MiB",
    results: undefined,
  });
});

test("the tools pass any text whole, and fail as the libraries expect", async () => {
  const script = String.raw`#!/bin/bash
printf '{"a": "é\\n$x", "b": null}' | relation-set --file - 'c=two
lines'
relation-get --format=json a tools/0
config-get --all --format json
relation-get -r 99 - x/0 || echo "code $?"
relation-set --app k=v || echo "code $?"
secret-get --label none || echo "code $?"
JUJU_CONTEXT_ID=guess is-leader 2>/dev/null || echo "refused"
`;
  const { pass, log, commits } = await lodge("tools", { "hooks/db-relation-created": script });
  const relations = { 3: relationView("db") };
  await pass({ relations });
  const lost = async () => Promise.reject(new KeelsonError("unavailable", "lost"));
  await expect(pass({ relations, commit: lost })).rejects.toThrow("lost");
  log.length = 0;
  await pass({ relations });
  expect(log.filter((line) => !line.startsWith("ERROR"))).toEqual([
    "running hooks/db-relation-created",
    '"é\\n$x"',
    '{"unset":null}',
    "code 2",
    "code 1",
    "code 1",
    "refused",
  ]);
  expect(log.join()).toMatch(/relation not found.*cannot write relation settings.*"none" not found/);
  expect(commits.findLast((each) => each.relations).relations).toEqual({
    3: { unit: { a: "é\n$x", b: "", c: "two\nlines" } },
  });
});

test("a hook that loses the controller in leader-set has not failed, and runs again", async () => {
  const { pass, commits } = await lodge("cut", { "hooks/install": "#!/bin/sh\nleader-set founder=me" });
  const lost = async () => Promise.reject(new KeelsonError("unavailable", "lost"));
  await expect(pass({ term: 1, commit: lost })).rejects.toThrow("lost");
  expect((await pass({ term: 1 })).commit.status.kind).toBe("maintenance");
  expect(commits).toMatchObject([{ settings: { founder: "me" } }]);
});

test("an action that is found running is not run again", async () => {
  const { pass, log } = await lodge("once", { dispatch: "#!/bin/sh\n" });
  const { commit } = await pass({ action: { id: "1", name: "pay", params: "{}", state: "running" } });
  expect([commit.action.state, log]).toEqual(["failed", []]);
});
