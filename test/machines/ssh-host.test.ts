/** A virtual machine joins Kubernetes over SSH. The control plane is a container, which costs far less. The tests run in order. */
import { release } from "node:os";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { Lan } from "../support/hosts.ts";
import { defaultVersions } from "../support/releases.ts";
import { eventually, Site } from "../support/site.ts";
import { expectLimitsInCgroup, greedyPod, limitedPod } from "./support/limited-pod.ts";
import { patience, VirtualMachine } from "./support/virtual-machine.ts";

const lan = new Lan();
const site = new Site();
const cluster = new Cluster(site, {
  name: "lab",
  provider: { type: "ssh", configFile: lan.configFile },
  nodeGroups: { control: { role: "control-plane", hosts: ["control"] }, workers: { role: "worker", hosts: ["guest"] } },
});
const neededModules = ["overlay", "br_netfilter", "veth", "vxlan", "nf_tables"];
let guest;

const loadedAmongNeeded = async () => {
  const loaded = await guest.modules();
  return neededModules.filter((name) => loaded.includes(name));
};

/** The guest's pod must be a new run of its container, and the Services must answer both to it and from it. */
async function expectBackAfterReboot() {
  const restarts = async () => (await cluster.get("pod", "in-server")).status.containerStatuses[0].restartCount;
  const before = await restarts();
  await guest.reboot();
  await eventually(async () => expect(await restarts()).toBeGreaterThan(before), patience);
  for (const [client, server] of [
    ["in-client", "in-server"],
    ["in-server", "in-server"],
    ["in-server", "out-server"],
  ]) {
    // The short name is the server's own host name, so from there it would not lead to the Service.
    const ask = () => cluster.inPod(client, "wget", "-qO-", `http://${server}.default.svc.cluster.local`);
    await eventually(async () => expect(await ask()).toBe(server), patience);
  }
  await eventually(async () => expect(await cluster.readyNodes()).toEqual(["control", "guest"]), patience);
  expect(await loadedAmongNeeded()).toEqual(neededModules);
  const node = await cluster.get("node", "guest");
  expect(node.status.nodeInfo.bootID).toBe(await guest.sh("cat /proc/sys/kernel/random/boot_id"));
}

beforeAll(async () => {
  await lan.open();
  await lan.add("control");
  guest = await lan.add("guest", { Kind: VirtualMachine });
});

afterAll(async () => {
  try {
    await site.close();
  } finally {
    await lan.close();
  }
});

test("the guest has a kernel of its own, with cgroup v2 and AppArmor, and none of the modules loaded", async () => {
  expect(await guest.sh("uname -r")).not.toBe(release());
  expect(await guest.sh("stat --file-system --format=%T /sys/fs/cgroup")).toBe("cgroup2fs");
  expect(await guest.sh("cat /sys/module/apparmor/parameters/enabled")).toBe("Y");
  expect(await loadedAmongNeeded()).toEqual([]);
});

test("doctor refuses it while a module is missing or forbidden", async () => {
  await guest.sh(`cd /lib/modules/*; mv kernel/net/bridge/br_netfilter.ko /root; cp -p modules.* /root; depmod
    echo 'install overlay /bin/false' >/etc/modprobe.d/hardening.conf`);
  const { code, stdout } = await site.try("doctor", cluster.file);
  await guest.sh("cd /lib/modules/*; mv /root/br_netfilter.ko kernel/net/bridge; mv /root/modules.* .");
  await guest.sh("rm /etc/modprobe.d/hardening.conf");
  expect(stdout).toContain("guest: the kernel lacks br_netfilter");
  expect(stdout).toContain("guest: modprobe is told not to load overlay");
  expect(code).toBe(1);
});

test("doctor passes it when the modules can be loaded, and loads none", async () => {
  const report = await site.run("doctor", cluster.file);
  expect(report.split("\n").filter((line) => line.includes("guest:"))).toEqual([
    `✔ guest: Debian GNU/Linux 13 (trixie) on amd64, guest at ${guest.address}`,
  ]);
  expect(await loadedAmongNeeded()).toEqual([]);
});

test("it joins, with the modules loaded for it, and its pods reach pods, Services and DNS", async () => {
  await cluster.up("--timeout", `${patience}ms`);
  expect(await cluster.readyNodes()).toEqual(["control", "guest"]);
  expect((await cluster.get("node", "guest")).status.nodeInfo).toMatchObject({
    kernelVersion: await guest.sh("uname -r"),
    kubeletVersion: `v${defaultVersions.kubernetes}`,
    containerRuntimeVersion: expect.stringContaining(defaultVersions.containerd),
  });
  expect(await loadedAmongNeeded()).toEqual(neededModules);
  await cluster.loadImage();
  await Promise.all([
    cluster.expectNetworkWorks("in", ["control", "guest"]),
    cluster.expectNetworkWorks("out", ["guest", "control"]),
  ]);
});

test("a pod is confined by AppArmor and seccomp, and its limits are in cgroup v2 and are enforced", async () => {
  await cluster.apply(limitedPod("limited", "guest"), greedyPod("greedy", "guest"));
  await cluster.kubectl("wait", "--for=condition=Ready", "pod/limited", `--timeout=${patience}ms`);
  await expectLimitsInCgroup(guest, await cluster.get("pod", "limited"));
  const confinement = await cluster.inPod("limited", "cat", "/proc/1/attr/current", "/proc/1/status");
  expect(confinement).toMatch(/^cri-containerd\.apparmor\.d \(enforce\).*^Seccomp:\t2$/ms);
  await cluster.kubectl("wait", "--for=jsonpath={.status.phase}=Failed", "pod/greedy", `--timeout=${patience}ms`);
  expect((await cluster.get("pod", "greedy")).status.containerStatuses[0].state.terminated.exitCode).toBe(137);
  expect(await guest.sh("dmesg")).toMatch(/Memory cgroup out of memory: Killed process \d+ \(sh\)/);
  await cluster.kubectl("delete", "pod", "limited", "greedy", "out-client");
});

test("it reboots and comes back with its pods and Services, and the cluster is ready again", async () => {
  await expectBackAfterReboot();
  await eventually(async () => expect((await cluster.status()).state).toBe("ready"), patience);
});

test("it does so too with the controller and its agent stopped", async () => {
  await site.run("controller", "stop");
  await guest.sh("systemctl disable --now keelson-agent");
  await expectBackAfterReboot();
  expect(await guest.sh("systemctl show --value --property=ExecMainStartTimestampMonotonic keelson-agent")).toBe("0");
  await guest.sh("systemctl enable --now keelson-agent");
  await cluster.up("--timeout", `${patience}ms`);
});

test("down leaves it with no pod's cgroup, mount or link, and no rule", async () => {
  await cluster.keelson("down", "--yes");
  const leftovers = `find /sys/fs/cgroup -maxdepth 2 -name 'kubepods*'
    findmnt --raw --noheadings --output TARGET | grep -E 'kubelet|containerd|keelson|netns/' || true
    ip -brief link | grep -E '^(cni|keelson|veth)' || true
    nft list ruleset | grep -iE 'kube|keelson|cni' || true
    systemctl list-units --failed --plain --no-legend`;
  expect(await guest.sh(leftovers)).toBe("");
});
