import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { claimedWorkload } from "../support/claimed-workload.ts";
import { Cluster, serverPodSpec } from "../support/cluster.ts";
import { eventually, repository, Site, succeed } from "../support/site.ts";

const env = { KEELSON_PASSPHRASE: "correct horse" };
const lost = new Site(env);
const fresh = new Site({ ...env });
const keeper = join(repository, "test/charms/keeper");
const spec = specOf("saved", {
  network: { cni: "vxlan", dnsDomain: "saved.internal" },
  applications: { keeper: { charm: keeper } },
});
const original = new Cluster(lost, spec);
const restored = new Cluster(fresh, spec);
const claim = { kind: "claim", name: "default/ledger", node: expect.stringMatching(/^workers-/) };
const keeperUnits = ["keeper/2", "keeper/3"];
const keptIn = (site) =>
  Promise.all(keeperUnits.map(async (unit) => (await site.json("run", "saved", unit, "show")).results));
const fileOf = (name) => readFileSync(join(lost.directory, name));
let backup;
let kept;

/** Puts the `store.*` files of one directory in the place of another's. */
function copyStore(from, to) {
  const filesIn = (directory) => readdirSync(directory).filter((name) => /^store\.(db|key)/.test(name));
  mkdirSync(to, { recursive: true });
  for (const name of filesIn(to)) rmSync(join(to, name));
  for (const name of filesIn(from)) cpSync(join(from, name), join(to, name));
}

beforeAll(async () => {
  await original.up();
  await original.loadImage();
  const labels = { app: "web" };
  const deployment = {
    replicas: 2,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: serverPodSpec() },
  };
  await original.apply(
    { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "web" }, spec: deployment },
    ...claimedWorkload("ledger"),
  );
  await original.kubectl("create", "secret", "generic", "password", "--from-literal=value=hunter2");
  // Its units now have numbers that a new cluster would not give them.
  await original.keelson("remove-application", "keeper", "--yes");
  await original.up("--yes");
  kept = await keptIn(lost);
  for (const name of ["web", "ledger"])
    await original.kubectl("rollout", "status", `deployment/${name}`, "--timeout=180s");
});
afterEach(async ({ task }) => {
  if (task.result?.state !== "fail") return;
  for (const site of [lost, fresh])
    for (const command of [["why"], ["events", "--lines=40"]])
      console.error((await site.try(...command, "saved")).stdout);
});
afterAll(() => Promise.all([lost.close(), fresh.close()]));

test("a backup names the claims that it leaves out, and replaces another only when that is confirmed", async () => {
  expect((await lost.json("backup", "saved", "saved.backup")).leftOut).toEqual([claim]);
  const first = fileOf("saved.backup");
  expect(await lost.try("backup", "saved", "saved.backup")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("needs confirming: replace saved.backup"),
  });
  const failed = await lost.try("backup", "saved", "saved.backup", "--yes", "--snapshot", "control-0:/etc/passwd");
  expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining("is not a whole snapshot") });
  expect(fileOf("saved.backup").equals(first)).toBe(true);
  expect(await lost.try("backup", "saved", "saved.backup", "--yes")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("claim default/ledger, on workers-"),
  });
  expect(fileOf("saved.backup").equals(first)).toBe(false);
  expect((await lost.try("backup", "saved", "saved.yaml", "--yes")).stderr).toContain("is not a backup");
  expect(await lost.try("restore", "saved.backup")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("already exists"),
  });
});

test("- is standard output, for a backup and for a report", async () => {
  const options = { cwd: lost.directory, env: { ...process.env, ...env, KEELSON_HOME: lost.home } };
  const shell = (script) => succeed(["bash", "-o", "pipefail", "-c", script, ...lost.program], options);
  await shell('"$0" backup saved - | cat > piped.backup');
  backup = fileOf("piped.backup");
  expect(await shell('"$0" report saved - | tar -tz')).toContain("report/");
  await expect(shell('"$0" backup saved - | head -c 1')).rejects.toThrow("its reader has gone");
  expect(existsSync(join(lost.directory, "-"))).toBe(false);
});

test("a store that is missing is an error, and a copy puts it right with nothing restarted", async () => {
  const starts = await original.starts();
  await lost.run("controller", "stop");
  copyStore(lost.home, join(lost.directory, "copy"));
  rmSync(join(lost.home, "store.db"));
  for (const command of [["list"], ["up", original.file]]) {
    expect(await lost.try(...command)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`${lost.home}/store.db is missing`),
    });
  }
  copyStore(join(lost.directory, "copy"), lost.home);
  expect((await lost.json("up", original.file)).changes).toEqual([]);
  expect(await original.starts()).toEqual(starts);
});

test("a machine that an older store has forgotten is left alone, and taken back when its name comes again", async () => {
  await original.keelson("scale", "workers", "3");
  await original.on("workers-2", "touch", "/root/precious");
  await lost.run("controller", "stop");
  copyStore(join(lost.directory, "copy"), lost.home);
  expect((await lost.json("up", original.file, "--timeout", "3m")).changes).toEqual([]);
  await original.keelson("scale", "workers", "3", "--timeout", "3m");
  expect(await original.on("workers-2", "ls", "/root/precious")).toBe("/root/precious");
  expect(await original.readyNodes()).toContain("workers-2");
});

test("with the store gone for good, its machines can still be taken down", async () => {
  const id = (await original.status()).uuid.slice(0, 8);
  const traces = () =>
    succeed([
      "sh",
      "-c",
      `{ ip link; nft list tables; find /sys/fs/cgroup -maxdepth 6 -name 'keelson-*'; } | grep ${id} || true`,
    ]);
  await lost.run("controller", "stop");
  lost.write("home/store.db", "");
  expect((await lost.try("list")).stderr).toMatch(/store\.db is empty.*`keelson controller abandon`/);
  expect(await lost.try("controller", "abandon")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("control-0, workers-0, workers-1"),
  });
  expect(await traces()).toContain(`keelson-${id}-workers-0`);
  await lost.run("controller", "abandon", "--yes");
  expect([await traces(), await lost.json("list")]).toEqual(["", []]);
});

test("a backup that is cut short, or a wrong passphrase, is refused and changes nothing", async () => {
  expect(backup.includes("PRIVATE KEY")).toBe(false);
  expect(await fresh.try("restore", fresh.write("short.backup", backup.subarray(0, -1000)))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("cut short or damaged"),
  });
  fresh.env.KEELSON_PASSPHRASE = "wrong";
  expect(await fresh.try("restore", fresh.write("saved.backup", backup))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("passphrase does not open"),
  });
  Object.assign(fresh.env, env);
  expect(existsSync(fresh.home)).toBe(false);
});

test("with every machine and the home gone, the file alone brings back Secrets, Deployments and DNS", async () => {
  const { code, stderr } = await fresh.try("restore", "saved.backup", "--timeout", "5m");
  expect([code, stderr]).toEqual([0, expect.stringMatching(/^! The backup does not hold.*\n +claim default\/ledger/)]);
  await restored.connect();
  expect(await restored.readyNodes()).toEqual(["control-0", "workers-0", "workers-1"]);
  expect(atob((await restored.get("secret", "password")).data.value)).toBe("hunter2");
  await eventually(async () => {
    const { items } = await restored.get("pods", "--selector=app=web");
    expect(items).toHaveLength(2);
    for (const { metadata } of items)
      expect(await restored.inPod(metadata.name, "wget", "-qO-", "http://127.0.0.1:8080")).toBe(metadata.name);
  });
  expect(await restored.expectNetworkWorks("restored")).toBe(1450);
  expect((await fresh.json("plan", restored.file)).changes).toEqual([]);
});

test("a charm finds its secrets, leader settings and peer data in its first hooks, and so makes no new ones", async () => {
  const addresses = (await restored.status()).machines.slice(1).map(({ address }) => address);
  expect(Object.values(kept[0]).filter((value) => /^[0-9a-f-]{36}$/.test(value))).toHaveLength(5);
  expect(await keptIn(fresh)).toEqual(kept.map((each, index) => ({ ...each, address: addresses[index] })));
});

test("a claim that the backup left out is Lost, and no pod starts on it", async () => {
  await eventually(async () => expect((await restored.get("pvc", "ledger")).status.phase).toBe("Lost"), 60_000);
  const { items } = await restored.get("pods", "--selector=app=ledger");
  expect(items.map(({ status }) => status.phase)).toEqual(["Pending"]);
});
