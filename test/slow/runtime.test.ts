/** The runtime that the controller supplies, on machines that have no other. */
import { afterAll, beforeAll, beforeEach, expect, onTestFailed, test } from "vitest";
import { image, specOf } from "../support/any-cluster.ts";
import { Cluster, serverPodSpec } from "../support/cluster.ts";
import { eventually, Site } from "../support/site.ts";

const site = new Site();
const cluster = new Cluster(site, specOf("shim", { workers: 1 }));
const worker = "workers-0";
const shell = (script) => cluster.on(worker, "sh", "-ec", script);
const ctr = (...args) => cluster.on(worker, "ctr", "--namespace=k8s.io", ...args);
const pinnedImages = async () =>
  (await ctr("images", "list", "--quiet", 'labels."io.cri-containerd.pinned"==pinned')).split("\n");

async function runPod(name, change = () => undefined) {
  const spec = serverPodSpec({ nodeName: worker });
  change(spec);
  await cluster.apply({ apiVersion: "v1", kind: "Pod", metadata: { name }, spec });
  await cluster.kubectl("wait", "--for=condition=Ready", `pod/${name}`, "--timeout=180s");
}

beforeAll(async () => {
  await cluster.up();
  await cluster.loadImage();
  await eventually(() => cluster.kubectl("get", "serviceaccount", "default"));
});
beforeEach(() => onTestFailed(async () => console.log((await site.try("why", cluster.name)).stdout)));
afterAll(() => site.close());

test("containerd takes its configuration as it is, and finds nothing in it deprecated", async () => {
  const journal = await cluster.on(worker, "journalctl", "--unit=containerd", "--no-pager");
  expect(journal).toContain("containerd successfully booted");
  expect(journal).not.toMatch(/unknown key|Configuration migrated/);
  const deprecations = JSON.parse(await ctr("deprecations", "list", "--format=json")) ?? [];
  // The kind of cgroups is the host's choice.
  expect(deprecations.filter(({ id }) => !id.endsWith("/cgroup-v1"))).toEqual([]);
});

test("pods start under a seccomp filter, with none of the host's own runtime", async () => {
  await shell("rm -f /usr/bin/containerd* /usr/bin/ctr /usr/bin/runc /usr/sbin/runc; systemctl restart containerd");
  await runPod("filtered", (spec) => {
    spec.securityContext = { seccompProfile: { type: "RuntimeDefault" } };
  });
  expect(await cluster.inPod("filtered", "cat", "/proc/1/status")).toMatch(/^Seccomp:\s+2$/m);
});

test("the cluster's own images and the loaded one are pinned, and come back when they are removed", async () => {
  const wanted = [expect.stringContaining("/pause:"), expect.stringContaining("/coredns:"), image];
  const pinned = await pinnedImages();
  expect(pinned).toEqual(expect.arrayContaining(wanted));
  await ctr("images", "remove", ...pinned);
  await cluster.up();
  expect(await pinnedImages()).toEqual(expect.arrayContaining(wanted));
  await runPod("afterwards");
});

test("only root can read the network's configuration", async () => {
  expect(await shell("stat --format=%a /etc/cni/net.d/* /etc/keelson/cni/*")).toBe("600\n600");
});

test("a hostPort works, and is put back, where iptables lacks its matches", async () => {
  const refuse = 'case "$*" in *" -m "*) exit 2;; esac; exec /usr/sbin/iptables "$@"';
  await shell(`printf '#!/bin/sh\\n%s\\n' '${refuse}' >/usr/local/sbin/iptables; chmod +x /usr/local/sbin/iptables`);
  await shell("systemctl restart keelson-agent");
  await eventually(async () => expect(await shell("cat /etc/keelson/cni/*")).toContain("nftables"), 120_000);
  await runPod("published", (spec) => {
    spec.containers[0].ports = [{ containerPort: 8080, hostPort: 8088 }];
  });
  const { address } = (await cluster.status()).machines.find(({ name }) => name === worker);
  const ask = async () => (await fetch(`http://${address}:8088`, { signal: AbortSignal.timeout(3000) })).text();
  expect(await ask()).toBe("published\n");

  await shell("nft delete table ip cni_hostport");
  await cluster.up();
  expect(await ask()).toBe("published\n");
  await cluster.kubectl("delete", "pod", "published");
  expect(await shell("nft list chain ip cni_hostport hostports")).not.toContain("8088");
});

test("the routes that systemd-networkd removes come back with no agent", async () => {
  const [address, gateway] = (
    await shell("ip -o -4 address show eth0 | awk '{ print $4 }'; ip route show default | cut -d' ' -f3")
  ).split("\n");
  const network = `[Match]\\nName=eth0\\n[Network]\\nAddress=${address}\\nGateway=${gateway}\\n`;
  await shell(`printf '${network}' >/etc/systemd/network/eth0.network; systemctl start systemd-networkd`);
  await eventually(async () => expect(await shell("networkctl list eth0")).toMatch(/routable\s+configur/));
  await cluster.up();
  const routes = await shell("ip route show proto 201");
  expect(routes).toContain(" via ");

  await shell("systemctl stop keelson-agent");
  // Nothing puts this route back, so its loss shows that networkd has been through them.
  await shell("ip route add 192.0.2.0/24 dev eth0 proto 199; networkctl reconfigure eth0");
  await eventually(async () => expect(await shell("ip route show proto 199")).toBe(""));
  await eventually(async () => expect(await shell("ip route show proto 201")).toBe(routes));
});
