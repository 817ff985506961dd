/** Things that go wrong on a running cluster, and how each is mended or explained. */
import { appendFileSync, cpSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { eventually, repository, Site, start, succeed } from "../support/site.ts";

const site = new Site();
const ward = new Cluster(site, specOf("ward", { network: { cni: "vxlan" } }));

beforeAll(async () => {
  // The store gets a small disk of its own, to be filled. The machines' disks stay on the large one.
  for (const directory of [site.home, join(site.directory, "clusters")]) mkdirSync(directory);
  await succeed(["mount", "-t", "tmpfs", "-o", "size=24m", "store", site.home]);
  symlinkSync(join(site.directory, "clusters"), join(site.home, "clusters"));
  await ward.up();
  await ward.loadImage();
});

afterAll(async () => {
  rmSync(join(site.home, "ballast"), { force: true });
  await site.try("down", "ward", "--yes");
  await site.try("controller", "stop");
  await start(["umount", site.home]).ended;
  await site.close();
});

test("a stopped service, an edited file and a deleted route are put back unasked, each with an event", async () => {
  const config = "/etc/keelson/kubernetes/kubelet.yaml";
  const original = await ward.on("workers-1", "cat", config);
  await ward.on("workers-0", "sh", "-c", "systemctl stop kube-proxy; ip route flush proto 202");
  await ward.on("workers-1", "sed", "-i", "s/110/5/", config);
  const expected = [
    "workers/0: started kube-proxy, which had been stopped",
    `workers/1: put back ${config}, which had been changed`,
    "vxlan/1: put back the routes to pods and Services, which had been changed",
  ];
  await eventually(async () => expect(await ward.events()).toEqual(expect.arrayContaining(expected)));
  await ward.up();
  expect(await ward.on("workers-1", "cat", config)).toBe(original);
});

test("a machine that loses power comes back with its routes", async () => {
  await ward.keelson("local stop", "workers-1");
  expect((await ward.status()).machines[2]).toMatchObject({ state: "stopped" });
  await ward.keelson("local start", "workers-1");
  await ward.expectNetworkWorks("rebooted");
});

test("quotes, dollars and percent signs reach a service as they were typed", async () => {
  const flag = `--log-flush-frequency=5s`;
  const odd = `--volume-plugin-dir=/tmp/a"b'c$HOME\${PATH}%n%%\\x41;`;
  await ward.keelson("config", "control", `kubelet-extra-args=${odd} ${flag}`);
  const command = await ward.on(
    "control-0",
    "sh",
    "-c",
    "cat /proc/$(systemctl show --property=MainPID --value kubelet)/cmdline",
  );
  expect(command.split("\0").slice(-3, -1)).toEqual([odd, flag]);
});

test("a system pod that cannot start is named, with Kubernetes' reason and how long it has waited", async () => {
  for (const node of await ward.readyNodes()) await ward.kubectl("taint", "node", node, "closed:NoSchedule");
  await ward.kubectl("delete", "pods", "--namespace=kube-system", "--selector=k8s-app=kube-dns", "--wait=false");
  const reason = /waiting for pod kube-system\/coredns-\S+ \(Unschedulable: .*untolerated taint.*\) \(\d+ s\)/;
  await eventually(async () => expect(await ward.keelson("why")).toMatch(reason));
  const late = await site.try("up", site.write("same.yaml", await ward.keelson("export")), "--timeout", "2s");
  expect(late).toMatchObject({ code: 3, stderr: expect.stringMatching(reason) });
  await ward.kubectl("taint", "nodes", "--all", "closed-");
  await eventually(async () => expect((await ward.status()).state).toBe("ready"));
});

test("a full disk under the store gives a clear error, and loses nothing that was acknowledged", async () => {
  expect(() => writeFileSync(join(site.home, "ballast"), Buffer.alloc(32 * 1024 * 1024))).toThrow(/ENOSPC/);
  // The store's files have some room in them already, and writes succeed until that is used.
  let acknowledged = "";
  let result;
  for (let count = 0; count < 500; count++) {
    const labels = Array.from({ length: 500 }, (_, index) => `label-${index}=${count}`).join(" ");
    result = await site.try("config", "ward", "control", `labels=${labels}`, "--no-wait");
    if (result.code !== 0) break;
    acknowledged = `${count}`;
  }
  expect(result).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/could not be written, so nothing was changed.*Free some space/),
  });
  const stored = async () => (await site.json("export", "ward")).nodeGroups.control.labels["label-0"] ?? "";
  expect(await stored()).toBe(acknowledged);
  await site.killController();
  rmSync(join(site.home, "ballast"));
  expect(await stored()).toBe(acknowledged);
  await ward.keelson("config", "control", "--reset", "labels");
});

test("agents follow a new version of the controller, and nothing else restarts", async () => {
  const newer = join(site.directory, "newer");
  for (const name of ["bin", "dist"]) cpSync(join(repository, name), join(newer, name), { recursive: true });
  for (const name of ["node_modules", "package.json"]) symlinkSync(join(repository, name), join(newer, name));
  appendFileSync(join(newer, "dist/keelson-agent.cjs"), "\n// a newer release\n");
  const before = await ward.starts();
  await site.run("controller", "stop");
  site.program = [process.execPath, join(newer, "bin/keelson")];
  await eventually(async () => {
    for (const [machine, { "keelson-agent": agent, ...services }] of Object.entries(before)) {
      expect(await ward.on(machine, "tail", "-1", "/opt/keelson/agent/agent.cjs")).toBe("// a newer release");
      const after = await ward.startsOn(machine);
      expect(after["keelson-agent"]).not.toBe(agent);
      expect(after).toMatchObject(services);
    }
    expect((await ward.status()).state).toBe("ready");
  });
});

test("with autoRepair, a machine that has vanished is reported missing and then replaced", async () => {
  const spec = await site.json("export", "ward");
  Object.assign(spec.nodeGroups.workers, { count: 3, autoRepair: true });
  ward.spec = spec;
  await ward.up();
  await ward.keelson("local stop", "workers-2");
  const [uuid] = readdirSync(join(site.home, "clusters"));
  rmSync(join(site.home, "clusters", uuid, "local/machines/workers-2"), { recursive: true });
  await eventually(async () =>
    expect((await ward.status()).machines.at(-1)).toMatchObject({ name: "workers-2", state: "missing" }),
  );
  await ward.up();
  expect(await ward.readyNodes()).toEqual(["control-0", "workers-0", "workers-1", "workers-3"]);
});
