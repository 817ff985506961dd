import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { claimedWorkload } from "../support/claimed-workload.ts";
import { Cluster, serverPodSpec } from "../support/cluster.ts";
import { signedIdentity } from "../support/signing-request.ts";
import { eventually, repository, Site, succeed } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const env = { KEELSON_PASSPHRASE: "correct horse" };

/** Puts the `store.*` files of one directory in the place of another's. */
function copyStore(from, to) {
  const filesIn = (directory) => readdirSync(directory).filter((name) => /^store\.(db|key)/.test(name));
  mkdirSync(to, { recursive: true });
  for (const name of filesIn(to)) rmSync(join(to, name));
  for (const name of filesIn(from)) cpSync(join(from, name), join(to, name));
}

function explainFailures(site) {
  afterEach(async ({ task }) => {
    if (task.result?.state !== "fail") return;
    for (const command of [["why"], ["events", "--lines=40"]])
      console.error((await site.try(...command, "saved")).stdout);
  });
}

// None of this depends on the engine, and a swarm is the quicker to build.
describe("a swarm with a charm", () => {
  const site = new Site(env);
  const applications = { keeper: { charm: join(repository, "test/charms/keeper") } };
  const swarm = new Swarm(site, specOf("saved", { engine: "swarm", workers: 1, applications }));
  const keptByCharm = async () => (await site.json("run", "saved", "keeper/1", "show")).results;
  const fileOf = (name) => readFileSync(join(site.directory, name));
  let kept;

  beforeAll(async () => {
    await swarm.up();
    await swarm.on("workers-0", "docker", "volume", "create", "ledger");
    // Its unit then has a number that a new cluster would not give it.
    await swarm.keelson("remove-application", "keeper", "--yes");
    await swarm.up("--yes");
    kept = await keptByCharm();
  });
  explainFailures(site);
  afterAll(() => site.close());

  test("a backup names the volumes that it leaves out, and replaces another only when that is confirmed", async () => {
    expect((await site.json("backup", "saved", "saved.backup")).leftOut).toEqual([
      { kind: "volume", name: "ledger", node: "workers-0" },
    ]);
    const first = fileOf("saved.backup");
    expect(await site.try("backup", "saved", "saved.backup")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("needs confirming: replace saved.backup"),
    });
    const failed = await site.try("backup", "saved", "saved.backup", "--yes", "--snapshot", "control-0:/etc/passwd");
    expect(failed).toMatchObject({ code: 2, stderr: expect.stringContaining("keeps no snapshots") });
    expect(fileOf("saved.backup").equals(first)).toBe(true);
    expect(await site.try("backup", "saved", "saved.backup", "--yes")).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("volume ledger, on workers-0"),
    });
    expect(fileOf("saved.backup").equals(first)).toBe(false);
    expect((await site.try("backup", "saved", "saved.yaml", "--yes")).stderr).toContain("is not a backup");
    expect(await site.try("restore", "saved.backup", "--yes")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("already exists"),
    });
  });

  test("- is standard output, for a backup and for a report", async () => {
    const options = { cwd: site.directory, env: { ...process.env, ...env, KEELSON_HOME: site.home } };
    const shell = (script) => succeed(["bash", "-o", "pipefail", "-c", script, ...site.program], options);
    await shell('"$0" backup saved - | cat > piped.backup');
    expect(await shell('"$0" report saved - | tar -tz')).toContain("report/");
    await expect(shell('"$0" backup saved - | head -c 1')).rejects.toThrow("its reader has gone");
    expect(existsSync(join(site.directory, "-"))).toBe(false);
  });

  test("a store that is missing is an error, and a copy puts it right with nothing restarted", async () => {
    const starts = await swarm.starts();
    await site.run("controller", "stop");
    copyStore(site.home, join(site.directory, "copy"));
    rmSync(join(site.home, "store.db"));
    for (const command of [["list"], ["up", swarm.file]]) {
      expect(await site.try(...command)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(`${site.home}/store.db is missing`),
      });
    }
    copyStore(join(site.directory, "copy"), site.home);
    expect((await site.json("up", swarm.file)).changes).toEqual([]);
    expect(await swarm.starts()).toEqual(starts);
  });

  test("a machine that an older store has forgotten is left alone, and taken back when its name comes again", async () => {
    await swarm.keelson("scale", "workers", "2");
    await swarm.on("workers-1", "touch", "/root/precious");
    await site.run("controller", "stop");
    copyStore(join(site.directory, "copy"), site.home);
    expect((await site.json("up", swarm.file, "--timeout", "3m")).changes).toEqual([]);
    await swarm.keelson("scale", "workers", "2", "--timeout", "3m");
    expect(await swarm.on("workers-1", "ls", "/root/precious")).toBe("/root/precious");
    expect(await swarm.readyNodes()).toContain("workers-1");
  });

  test("with the store gone for good, its machines can still be taken down", async () => {
    const id = (await swarm.status()).uuid.slice(0, 8);
    const traces = () =>
      succeed([
        "sh",
        "-c",
        `{ ip link; nft list tables; find /sys/fs/cgroup -maxdepth 6 -name 'keelson-*'; } | grep ${id} || true`,
      ]);
    await site.run("controller", "stop");
    site.write("home/store.db", "");
    expect((await site.try("list")).stderr).toMatch(/store\.db is empty.*`keelson controller abandon`/);
    expect(await site.try("controller", "abandon")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("control-0, workers-0"),
    });
    expect(await traces()).toContain(`keelson-${id}-workers-0`);
    await site.run("controller", "abandon", "--yes");
    expect([await traces(), await site.json("list")]).toEqual(["", []]);
  });

  test("restored, the charm finds its secrets, leader settings and peer data in its first hooks, and makes no new ones", async () => {
    expect(await site.try("restore", "piped.backup")).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/volume ledger, on workers-0.*needs confirming/s),
    });
    await site.run("restore", "piped.backup", "--yes", "--timeout", "5m");
    const { address } = (await swarm.status()).machines.find(({ name }) => name === "workers-0");
    expect(Object.values(kept).filter((value) => /^[0-9a-f-]{36}$/.test(value))).toHaveLength(5);
    expect(await keptByCharm()).toEqual({ ...kept, address });
  });
});

describe("Kubernetes", () => {
  const lost = new Site(env);
  const fresh = new Site({ ...env });
  const spec = specOf("saved", { network: { cni: "vxlan", dnsDomain: "saved.internal" } });
  const restored = new Cluster(fresh, spec);
  let backup;
  let ann;

  beforeAll(async () => {
    const original = new Cluster(lost, spec);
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
    for (const name of ["web", "ledger"])
      await original.kubectl("rollout", "status", `deployment/${name}`, "--timeout=180s");
    ann = await signedIdentity(original, { name: "ann", subject: "CN=ann" });
    backup = readFileSync((await lost.json("backup", "saved", `${lost.directory}/saved.backup`)).file);
    expect(await lost.try("restore", "saved.backup")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("already exists"),
    });
    await lost.close();
  });
  explainFailures(fresh);
  afterAll(() => Promise.all([lost.close(), fresh.close()]));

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
    expect([code, stderr]).toEqual([
      0,
      expect.stringMatching(/^! The backup does not hold.*\n +claim default\/ledger/),
    ]);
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

  test("a certificate that the lost cluster signed still logs in", async () => {
    const [{ address }] = (await restored.status()).machines;
    expect(await ann.whoAmI(address)).toMatchObject({ username: "ann" });
  });

  test("a claim that the backup left out is Lost, and no pod starts on it", async () => {
    await eventually(async () => expect((await restored.get("pvc", "ledger")).status.phase).toBe("Lost"), 60_000);
    const { items } = await restored.get("pods", "--selector=app=ledger");
    expect(items.map(({ status }) => status.phase)).toEqual(["Pending"]);
  });
});
