/** Real etcd members lose their data, their way to each other, and their room. */
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { cutOff, etcdUnitOn, expectEtcdConfined, heal, memberIdOf, spoil } from "../support/etcd.ts";
import { eventually, Site } from "../support/site.ts";

const site = new Site({ KEELSON_PASSPHRASE: "correct horse" });
const patience = 120_000;
afterAll(() => site.close());

const untilReady = (cluster) => eventually(async () => expect((await cluster.status()).state).toBe("ready"), patience);

function explainFailures(cluster) {
  beforeEach(({ onTestFailed }) =>
    onTestFailed(async () => {
      const events = (await cluster.events()).filter((event) => event.startsWith("etcd"));
      console.error(await cluster.keelson("why").catch(String), events.slice(-30).join("\n"));
    }),
  );
}

/** Without its agent, so that systemd alone restarts etcd. Returns once it has tried a few times. */
async function harm(cluster, machine, script) {
  await cluster.on(machine, "sh", "-ec", `systemctl stop keelson-agent etcd; ${script}; systemctl start etcd`);
  await eventually(async () => {
    const restarts = await cluster.on(machine, "systemctl", "show", "--value", "--property=NRestarts", "etcd");
    expect(Number(restarts)).toBeGreaterThan(1);
  }, patience);
}

const startAgent = (cluster, machine) => cluster.on(machine, "systemctl", "restart", "keelson-agent");

describe("three control planes", () => {
  const trio = new Cluster(site, specOf("trio", { control: 3, workers: 0 }));
  const machines = ["control-0", "control-1", "control-2"];
  explainFailures(trio);
  beforeAll(async () => {
    await trio.up();
    await trio.on("control-0", "etcdctl", "put", "/test/first", "kept");
  });
  afterAll(() => trio.keelson("down", "--yes"));

  async function expectRejoined(machine, formerId) {
    await eventually(async () => {
      expect(await trio.on(machine, "etcdctl", "get", "/test/first", "--print-value-only")).toBe("kept");
      expect(await memberIdOf(trio, machine)).not.toBe(formerId);
    }, patience);
    await untilReady(trio);
    expect(await trio.etcdMembers(machine)).toEqual(machines);
  }

  test("each member runs as its own user, and serves a renewed certificate with no restart", async () => {
    const served = async (machine) => {
      const script = "openssl s_client -connect 127.0.0.1:2379 </dev/null 2>/dev/null | openssl x509 -noout -serial";
      return [await trio.on(machine, "sh", "-c", script), (await trio.startsOn(machine)).etcd];
    };
    const [serial, start] = await served("control-1");
    await trio.keelson("rotate");
    const [renewed, sameStart] = await served("control-1");
    expect([renewed === serial, sameStart]).toEqual([false, start]);
    for (const machine of machines) await expectEtcdConfined(trio, machine);
  });

  test("a member that is cut off says why, and no other can be forced out meanwhile", async () => {
    await cutOff(trio, "control-0");
    await eventually(async () => {
      const { stderr } = await site.try("exec", "trio", "control-0", "--", "etcdctl", "endpoint", "health");
      expect(stderr).toContain("unhealthy");
    }, patience);
    expect(await site.try("remove-machine", "trio", "control-1", "--force", "--replace", "--yes")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("no quorum"),
    });
    await eventually(async () => {
      expect((await etcdUnitOn(trio, "control-0")).message).toMatch(/no answer from .*control-2 on port 2380/);
    }, patience);
    await trio.on("control-1", "etcdctl", "put", "/test/second", "kept");
    await heal(trio, "control-0");
  });

  test("the founder, wiped while it is cut off, founds nothing and later joins afresh", async () => {
    const formerId = await eventually(() => memberIdOf(trio, "control-0"), patience);
    await cutOff(trio, "control-0");
    await harm(trio, "control-0", "rm -rf /var/lib/etcd/data");
    await harm(trio, "control-0", "rm -rf /var/lib/etcd/* /etc/keelson/etcd/bootstrap.env");
    expect(await trio.on("control-0", "find", "/var/lib/etcd", "-name", "*.wal")).toBe("");
    await heal(trio, "control-0");
    await startAgent(trio, "control-0");
    await expectRejoined("control-0", formerId);
  });

  test("a member that was let found a second cluster is stopped, and follows the others", async () => {
    const formerId = await memberIdOf(trio, "control-0");
    await cutOff(trio, "control-0");
    const unseal = "sed -i s/=existing/=new/ /etc/keelson/etcd/bootstrap.env";
    const refound = `systemctl stop keelson-agent etcd; ${unseal}; rm -rf /var/lib/etcd/data; systemctl start etcd`;
    await trio.on("control-0", "sh", "-ec", refound);
    await eventually(() => trio.on("control-0", "etcdctl", "put", "/test/first", "astray"), patience);
    await startAgent(trio, "control-0");
    await eventually(() => trio.on("control-0", "sh", "-c", "ls /var/lib/etcd/diverged-*/wal"), patience);
    await heal(trio, "control-0");
    await expectRejoined("control-0", formerId);
  });

  test.each([
    ["log", "control-1"],
    ["database", "control-2"],
  ])("a member with a corrupt %s joins afresh, and its data is kept aside", async (part, machine) => {
    const formerId = await memberIdOf(trio, machine);
    await harm(trio, machine, spoil[part]);
    await startAgent(trio, machine);
    await expectRejoined(machine, formerId);
    expect(await trio.on(machine, "sh", "-c", "ls /var/lib/etcd/damaged-*")).toBe("snap\nversion.json\nwal");
  });

  test("at its quota etcd names the alarm, can be backed up, and takes writes again once there is room", async () => {
    // The quota is lowered below what is live, so that no compaction can make room.
    const fill = "for n in $(seq 20); do head -c 750000 /dev/urandom | base64 | etcdctl put /ballast/$n; done";
    await trio.on("control-0", "sh", "-ec", fill);
    for (const machine of machines) {
      const lowerQuota = `systemctl set-environment ETCD_QUOTA_BACKEND_BYTES=${16 * 2 ** 20}; systemctl restart etcd`;
      await trio.on(machine, "sh", "-ec", lowerQuota);
      await eventually(() => trio.on(machine, "etcdctl", "get", "/test/first"), patience);
    }
    await expect(trio.on("control-0", "etcdctl", "put", "/test/third", "refused")).rejects.toThrow("space exceeded");
    await eventually(async () => {
      expect(await trio.keelson("why")).toMatch(/blocked: etcd has reached its quota.*NOSPACE[\s\S]*quota is 16 MiB/);
    }, patience);
    expect((await site.json("backup", "trio", "full.backup")).bytes).toBeGreaterThan(10_000_000);

    await trio.on("control-0", "etcdctl", "del", "/ballast/", "--prefix");
    await eventually(() => trio.on("control-0", "etcdctl", "put", "/test/third", "kept"), patience);
    await untilReady(trio);
    expect(await trio.events()).toContainEqual(expect.stringContaining("cleared the alarm NOSPACE"));
  });
});

describe("one control plane", () => {
  const solo = new Cluster(site, specOf("solo", { workers: 0 }));
  explainFailures(solo);

  test("with its data gone etcd stays down, and the remedy brings back the newest snapshot", async () => {
    await solo.up();
    await solo.kubectl("create", "configmap", "precious", "--from-literal=a=b");
    await solo.keelson("backup", "earlier.backup");
    await harm(solo, "control-0", "rm -rf /var/lib/etcd/data");
    await startAgent(solo, "control-0");
    await eventually(async () => {
      expect(await solo.keelson("why")).toMatch(/solo has failed:[\s\S]*etcd's data on control-0 is gone/);
    }, patience);
    expect(await solo.on("control-0", "find", "/var/lib/etcd", "-name", "*.wal")).toBe("");

    const { hint } = await etcdUnitOn(solo, "control-0");
    const commands = [...hint.matchAll(/`keelson ([^`]+)`/g)].map(([, command]) => command.split(" "));
    expect(commands.map(([verb]) => verb)).toEqual(["restore"]);
    await site.run(...commands[0], "--yes");
    await solo.connect();
    expect((await solo.get("configmap", "precious")).data).toEqual({ a: "b" });
  });
});
