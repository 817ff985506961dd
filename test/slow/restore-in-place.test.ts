/** `restore --in-place` on three control planes and a worker, with no `backups` in the cluster file. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { claimedWorkload } from "../support/claimed-workload.ts";
import { Cluster, serverPodSpec, serviceOf } from "../support/cluster.ts";
import {
  confirmed,
  expectReady,
  explainFailures,
  patience,
  powerOffWithoutAgents,
  remedyForLostQuorum,
  sh,
  startAgent,
} from "../support/restores.ts";
import { eventually, Site } from "../support/site.ts";

const site = new Site({ KEELSON_PASSPHRASE: "correct horse" });
const cluster = new Cluster(site, specOf("undo", { control: 3, workers: 1 }));
const controls = ["control-0", "control-1", "control-2"];

const soon = (check) => eventually(check, patience);
const configMaps = async () => (await cluster.get("configmaps")).items.map(({ metadata }) => metadata.name);
const admins = async () =>
  (await cluster.get("clusterrolebinding", "keelson:admins")).subjects.map(({ name }) => name).join();
const inShop = (object) => ({ ...object, metadata: { ...object.metadata, namespace: "shop" } });

async function expectShopServes() {
  await soon(async () => {
    const { clusterIP } = (await cluster.get("service", "web", "--namespace=shop")).spec;
    const answer = await cluster.inPod("visitor", "wget", "-qO-", `http://${clusterIP}`);
    expect(answer).toMatch(/^web-/);
  });
}

beforeAll(async () => {
  await cluster.up();
  await cluster.loadImage();
  const labels = { app: "web" };
  const template = { metadata: { labels }, spec: serverPodSpec() };
  const spec = { selector: { matchLabels: labels }, template };
  await cluster.kubectl("create", "namespace", "shop");
  await cluster.apply(
    inShop({ apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "web" }, spec }),
    inShop(serviceOf("web")),
    inShop({ apiVersion: "v1", kind: "Secret", metadata: { name: "password" }, stringData: { value: "hunter2" } }),
  );
  await site.run("user", "add", "ann");
  await site.run("user", "grant", "ann", "undo", "admin");
  await cluster.runPod("visitor", "workers-0");
  await expectShopServes();
  await soon(async () => expect(await admins()).toContain("ann"));
});
explainFailures(cluster, ["etcd"]);
afterAll(() => site.close());

test("a deleted namespace comes back from the home's snapshot, though the command and the controller are killed", async () => {
  const { name: snapshot } = await site.json("backup", "undo", "--in-home");
  await site.run("user", "revoke", "ann", "undo");
  await cluster.apply(...claimedWorkload("late"));
  await Promise.all([
    cluster.kubectl("delete", "namespace", "shop"),
    cluster.kubectl("rollout", "status", "deployment/late", "--timeout=100s"),
  ]);
  await cluster.inPod("deployment/late", "sh", "-c", "echo precious > /data/file");
  const { volumeName } = (await cluster.get("pvc", "late")).spec;
  const seen = (await cluster.get("pvc", "late")).metadata.resourceVersion;
  const visitor = (await cluster.get("pod", "visitor")).status.containerStatuses[0].containerID;

  const restore = ["restore", "undo", "--in-place", "--snapshot", snapshot];
  expect(await site.try(...restore)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(
      /etcd goes back to 20.* UTC +\(loses all that was written since\).*needs confirming/s,
    ),
  });
  const first = site.start([...restore, ...confirmed]);
  await soon(() => expect(first.output.stderr).toMatch(/the members are stopping|is loading it/));
  first.child.kill("SIGKILL");
  await site.killController();
  const { code, stdout, stderr } = await site.try(...restore, ...confirmed);
  console.log(stderr, stdout);
  expect([code, stderr]).toEqual([0, expect.stringMatching(/To undo this, run `keelson restore undo --in-place/)]);

  expect((await cluster.status()).state).toBe("ready");
  expect(await cluster.etcdMembers("control-0")).toEqual(controls);
  expect(atob((await cluster.get("secret", "password", "--namespace=shop")).data.value)).toBe("hunter2");
  await expectShopServes();
  expect.soft((await cluster.get("pod", "visitor")).status.containerStatuses[0].containerID).toBe(visitor);
  expect.soft(await admins()).not.toContain("ann");
  const watch = `/api/v1/namespaces?watch=true&timeoutSeconds=5&resourceVersion=${seen}`;
  expect.soft(await cluster.kubectl("get", "--raw", watch).catch(String)).toContain("too old resource version");
  for (const machine of controls)
    expect.soft(await sh(cluster, machine, "ls -d /var/lib/etcd/replaced-*/wal")).toMatch(/^\S+$/);

  const volume = await cluster.get("pv", volumeName);
  expect(volume.spec).toMatchObject({ persistentVolumeReclaimPolicy: "Retain", claimRef: { name: "late" } });
  expect((await site.try("down", "undo")).stderr).toContain("default/late");
  await cluster.apply(...claimedWorkload("late"));
  await soon(async () => expect(await cluster.inPod("deployment/late", "cat", "/data/file")).toBe("precious"));
});

test("what is damaged, or another cluster's, is refused before anything stops", async () => {
  await cluster.keelson("backup", "undo.backup");
  const before = await cluster.startsOn("control-0");
  const backup = readFileSync(join(site.directory, "undo.backup"));
  const refusalOf = async (...source) => {
    const { code, stderr } = await site.try("restore", ...source, "--in-place", ...confirmed);
    return `${code} ${stderr}`;
  };
  expect
    .soft(await refusalOf(site.write("short.backup", backup.subarray(0, -1000))))
    .toMatch(/^2 .*cut short or damaged/s);

  // Each of these ends with its own digest, as a whole snapshot does.
  const write = (name, content) =>
    sh(
      cluster,
      "control-0",
      `cd /root; ${content} > db; (cat db; env printf "$(sha256sum < db | cut -c-64 | sed 's/../\\\\x&/g')") > ${name}`,
    );
  await write("foreign.db", "head -c 65536 /dev/zero");
  expect.soft(await refusalOf("undo", "--snapshot=control-0:/root/foreign.db")).toMatch(/^2 .*is of another cluster/s);
  await write("garbage.db", `(printf ${(await cluster.status()).uuid}; head -c 65500 /dev/zero)`);
  expect
    .soft(await refusalOf("undo", "--snapshot=control-0:/root/garbage.db"))
    .toMatch(/^2 .*cannot be restored.*Nothing was stopped/s);
  expect(await cluster.startsOn("control-0")).toEqual(before);
  await expectReady(cluster);
});

test("with two members off, the remedy goes on from the third, and they come back without their former cluster", async () => {
  const off = ["control-0", "control-1"];
  await cluster.kubectl("create", "configmap", "last");
  await powerOffWithoutAgents(cluster, off);
  const remedy = await remedyForLostQuorum(cluster);
  expect(remedy).toEqual(["restore", "undo", "--in-place", "--snapshot", "control-2"]);
  const { code, stdout, stderr } = await site.try(...remedy, ...confirmed);
  console.log(stderr, stdout);
  expect([code, stderr]).toEqual([
    0,
    expect.stringContaining("`keelson remove-machine undo control-0 --force --replace`"),
  ]);
  await cluster.connect();
  expect(await configMaps()).toContain("last");
  await cluster.kubectl("create", "configmap", "after");
  const balanced = await cluster.on("workers-0", "cat", "/etc/keelson/kubernetes/haproxy.cfg");
  const { machines } = await cluster.status();
  expect
    .soft(machines.filter(({ address }) => balanced.includes(`${address}:`)).map(({ name }) => name))
    .toEqual(["control-2"]);

  await Promise.all(off.map((machine) => cluster.keelson("local start", machine, "--no-wait")));
  for (const machine of off) {
    await soon(async () =>
      expect(await cluster.on(machine, "journalctl", "--boot", "--unit=etcd")).toContain("has been restored since"),
    );
    expect.soft(await sh(cluster, machine, "pgrep -x etcd || true")).toBe("");
  }
  await Promise.all(off.map((machine) => startAgent(cluster, machine)));
  await expectReady(cluster);
  expect(await cluster.etcdMembers("control-0")).toEqual(controls);
  expect(await cluster.on("control-0", "kubectl", "get", "configmap", "after")).toContain("after");
});

test("with two members wiped, a backup file brings the cluster back to its full size", async () => {
  const wipe = "systemctl stop keelson-agent etcd; rm -r /var/lib/etcd/*; systemctl start keelson-agent";
  await Promise.all(["control-1", "control-2"].map((machine) => sh(cluster, machine, wipe)));
  await site.run("restore", "undo.backup", "--in-place", ...confirmed);
  await cluster.connect();
  expect(await cluster.etcdMembers("control-1")).toEqual(controls);
  expect(await configMaps()).toEqual(["kube-root-ca.crt"]);
  await expectShopServes();
  expect((await site.json("up", cluster.file)).changes).toEqual([]);
});
