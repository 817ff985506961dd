/** NetworkPolicy on a real cluster. Each test goes on from where the one before it ended. */
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster, serverPodSpec, serviceOf } from "../support/cluster.ts";
import { initOf } from "../support/host-traces.ts";
import { eventually, Site, start, succeed } from "../support/site.ts";

const site = new Site();
const cluster = new Cluster(site, specOf("fence", { workers: 1, network: { cni: "vxlan" } }));
const machines = ["control-0", "workers-0"];
const enforcer = "keelson-network-policy";
const deadline = 60_000;
/** The first process of each machine, through which it is reached while no controller runs. */
const inits = new Map();
const addresses = new Map();

const enter = (machine) => ["nsenter", `--target=${inits.get(machine)}`, "--all", "sh", "-c"];
const shell = async (machine, script) => (await succeed([...enter(machine), script])).trim();

async function findInit(machine) {
  const namespace = await cluster.on(machine, "readlink", "/proc/1/ns/pid");
  inits.set(machine, initOf(namespace.trim()));
}

function podOf(name, nodeName, app, change = () => undefined) {
  const spec = serverPodSpec({ nodeName, terminationGracePeriodSeconds: 1 });
  change(spec.containers[0], spec);
  return { apiVersion: "v1", kind: "Pod", metadata: { name, labels: { app } }, spec };
}

const policyOf = (name, spec, namespace = "default") => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  metadata: { name, namespace },
  spec,
});
const app = (name) => ({ podSelector: { matchLabels: { app: name } } });
const onlyClients = policyOf("web", { ...app("web"), ingress: [{ from: [app("client")], ports: [{ port: "http" }] }] });

async function awaitPods(...names) {
  await cluster.kubectl("wait", "--for=condition=Ready", ...names.map((name) => `pod/${name}`), "--timeout=120s");
  for (const { metadata, status } of (await cluster.get("pods")).items) addresses.set(metadata.name, status.podIP);
}

/** A target is a pod's name, or a URL's host and port. A failure of `kubectl` itself is no answer either way. */
async function reaches(from, target) {
  const url = `http://${addresses.has(target) ? `${addresses.get(target)}:8080` : target}`;
  const script = `busybox timeout 2 wget -qO /dev/null ${url} 2>/dev/null && echo open || echo shut`;
  return cluster.inPod(from, "sh", "-c", script);
}

function expectPaths(...paths) {
  const look = () => Promise.all(paths.map(async ([from, to]) => [from, to, await reaches(from, to)]));
  return eventually(async () => expect(await look()).toEqual(paths), deadline);
}

const expectOnlyClients = () =>
  expectPaths(
    ["near", "web", "open"],
    ["far", "web", "open"],
    ["near-other", "web", "shut"],
    ["far-other", "web", "shut"],
  );

/** A connection whose first packet is dropped still succeeds a second later, and only this count shows that. */
async function resentOpenings(pod) {
  const [names, values] = (await cluster.inPod(pod, "cat", "/proc/net/netstat"))
    .split("\n")
    .map((line) => line.split(" "));
  expect(names).toContain("TCPSynRetrans");
  return values[names.indexOf("TCPSynRetrans")];
}

const tablesOn = (machine) => shell(machine, "nft list tables | grep keelson-policy || true");
const warnings = async () =>
  (await cluster.status()).applications.flatMap(({ units }) => units.flatMap((unit) => unit.warnings));

beforeAll(async () => {
  await cluster.up();
  await Promise.all([cluster.loadImage(), ...machines.map(findInit)]);
  await cluster.apply(
    serviceOf("web"),
    podOf("web", "workers-0", "web", (container) => {
      container.ports = [{ name: "http", containerPort: 8080, hostPort: 8088 }];
    }),
    podOf("near", "workers-0", "client"),
    podOf("near-other", "workers-0", "other"),
    podOf("far", "control-0", "client"),
    podOf("far-other", "control-0", "other"),
  );
  await awaitPods("web", "near", "near-other", "far", "far-other");
});

afterEach(async ({ task }) => {
  if (task.result?.state !== "fail") return;
  const script = `journalctl --no-pager --lines=30 --unit=${enforcer}; nft list table inet keelson-policy; nft list table bridge keelson-policy`;
  for (const machine of inits.keys()) console.error(machine, await start([...enter(machine), script]).ended);
});

afterAll(() => site.close());

test("in a cluster with no policy, the enforcers have had nothing to complain of", async () => {
  for (const machine of machines) {
    const journal = await shell(machine, `journalctl --output=cat --identifier=node --unit=${enforcer}`);
    expect(journal).toBe("the policies are in force");
  }
});

test("every path is open until a policy selects the pod, and then only those that it names", async () => {
  const { address } = (await cluster.status()).machines.find(({ name }) => name === "workers-0");
  const { clusterIP } = (await cluster.get("service", "web")).spec;
  const ways = ["web", clusterIP, `${address}:8088`];
  await expectPaths(...ways.map((way) => ["near-other", way, "open"]), ["far-other", "web", "open"]);

  await cluster.apply(onlyClients);
  await expectOnlyClients();
  await expectPaths(
    ...ways.slice(1).flatMap((way) => [
      ["near", way, "open"],
      ["near-other", way, "shut"],
    ]),
    ["far", clusterIP, "open"],
    ["far-other", clusterIP, "shut"],
    ["web", clusterIP, "open"],
  );

  await cluster.kubectl("label", "--overwrite", "pod", "far-other", "app=client");
  await expectPaths(["far-other", "web", "open"]);
  await cluster.kubectl("label", "--overwrite", "pod", "far-other", "app=other");
  await expectPaths(["far-other", "web", "shut"]);
});

test("the kubelet's probes and port-forward still reach a pod that is shut", async () => {
  expect((await cluster.get("pod", "web")).status.containerStatuses[0]).toMatchObject({ ready: true });
  const forward = cluster.startKubectl("port-forward", "pod/web", ":8080");
  const port = await eventually(() => /127\.0\.0\.1:(\d+)/.exec(forward.output.stdout)[1], deadline);
  expect(await (await fetch(`http://127.0.0.1:${port}`)).text()).toBe("web\n");
  forward.child.kill();
});

test("a pod that is made together with its policy is shut from its first packet, but for what that allows", async () => {
  const tries = ["near", "far"].map((name) => `busybox timeout 3 wget -qO- http://${addresses.get(name)}:8080`);
  const eager = podOf("eager", "workers-0", "eager", (container) => {
    container.command[2] = `${tries.join(" & ")}; ${container.command[2]}`;
  });
  const egress = [{ to: [{ ipBlock: { cidr: "10.244.0.0/16", except: [`${addresses.get("near")}/32`] } }] }];
  await cluster.apply(policyOf("eager", { ...app("eager"), policyTypes: ["Egress"], egress }), eager);
  await awaitPods("eager");
  expect((await cluster.kubectl("logs", "eager")).match(/^(near|far)$/gm)).toEqual(["far"]);
  await cluster.kubectl("delete", "pod", "eager", "--wait=false");
});

test("a worker's enforcer has credentials of its own, which only read", async () => {
  const { token } = JSON.parse(await shell("workers-0", "cat /etc/keelson/network-policy/access.json"));
  expect((await cluster.kubectlAs(token, "auth", "whoami")).stdout).toContain("keelson:network-policy:workers-0");
  expect((await cluster.kubectlAs(token, "get", "networkpolicies")).code).toBe(0);
  for (const command of ["get secrets", "get configmaps", "logs web", "delete networkpolicy web"])
    expect((await cluster.kubectlAs(token, ...command.split(" "))).stderr).toContain("Forbidden");
  const client = await cluster.tokenOf("workers-0", "client");
  expect((await cluster.kubectlAs(client, "get", "pods")).stderr).toContain("Forbidden");
});

test("a cluster whose DNS answers only pods is still ready", async () => {
  const ingress = [{ from: [{ namespaceSelector: {} }] }];
  await cluster.apply(policyOf("pods-only", { podSelector: {}, ingress }, "kube-system"));
  const rules = () => Promise.all(machines.map((machine) => shell(machine, "nft list table inet keelson-policy")));
  await eventually(async () => expect((await rules()).join()).toContain("kube-system/pods-only"), deadline);
  expect((await site.json("up", cluster.file, "--timeout", "90s")).changes).toEqual([]);
  await expectPaths(["near", "web.default.svc.cluster.local", "open"]);
});

test("turned off, it leaves nothing and status says so, and turning it on cuts no allowed path", async () => {
  cluster.spec.network.policy = false;
  await cluster.up();
  expect(await warnings()).toContainEqual(expect.stringContaining("not enforced, as network.policy is false"));
  expect(await cluster.kubectl("get", "clusterroles,clusterrolebindings", "--output=name")).not.toContain(
    "network-policy",
  );
  for (const machine of machines) {
    expect(await tablesOn(machine)).toBe("");
    expect(await shell(machine, "find /etc/keelson /etc/systemd /run/keelson -name '*network-policy*'")).toBe("");
  }
  await expectPaths(["near-other", "web", "open"], ["far-other", "web", "open"]);

  const resentBefore = await resentOpenings("far");
  const calls = `while [ ! -e /stop ]; do wget -qO- http://${addresses.get("near")}:8080; sleep 0.02; done`;
  const caller = cluster.startKubectl("exec", "far", "--", "sh", "-c", calls);
  await eventually(() => expect(caller.output.stdout).toContain("near"), deadline);
  delete cluster.spec.network.policy;
  await cluster.up();
  await cluster.inPod("far", "mkdir", "/stop");
  expect(await caller.ended).toMatchObject({ code: 0, stderr: "" });
  expect(await resentOpenings("far")).toBe(resentBefore);
  await expectOnlyClients();
  expect(await warnings()).not.toContainEqual(expect.stringContaining("NetworkPolicy"));
});

test("a pod that has gone leaves no connection behind for the next one at its address", async () => {
  await cluster.apply(podOf("brief", "workers-0", "client"));
  await awaitPods("brief");
  await expectPaths(["brief", "web", "open"]);
  const connections = () => shell("workers-0", `conntrack -L --orig-src ${addresses.get("brief")}`);
  expect(await connections()).toContain(addresses.get("web"));
  await cluster.kubectl("delete", "pod", "brief");
  // Left alone, the kernel would remember a closed connection for two minutes.
  await eventually(async () => expect(await connections()).toBe(""), deadline);
});

test("after a rotation, both kinds of credentials are new and policies are still followed", async () => {
  const credentials = () =>
    Promise.all(machines.map((machine) => shell(machine, "sha256sum /etc/keelson/network-policy/access.json")));
  const old = await credentials();
  await cluster.keelson("rotate");
  for (const each of await credentials()) expect(old).not.toContain(each);
  await cluster.apply(policyOf("far", app("client")));
  await expectPaths(["near-other", "far", "shut"], ["far-other", "near", "shut"]);
  await cluster.kubectl("delete", "networkpolicy", "far");
  await expectPaths(["near-other", "far", "open"], ["far-other", "near", "open"]);
});

test("with the controller and the agents stopped, it follows changes and mends a flushed firewall", async () => {
  await site.run("controller", "stop");
  for (const machine of machines) await shell(machine, "systemctl stop keelson-agent");
  await cluster.kubectl("delete", "networkpolicy", "web");
  await expectPaths(["near-other", "web", "open"]);
  await cluster.apply(onlyClients);
  await expectOnlyClients();

  await shell("workers-0", "nft flush ruleset");
  await eventually(async () => expect((await tablesOn("workers-0")).split("\n")).toHaveLength(2), deadline);
  await expectOnlyClients();
});

test("without the API server, the last rules hold through a restart and a flush, and a restarted pod is shut", async () => {
  const restart = `systemctl stop keelson-api-proxy ${enforcer}; nft flush ruleset; systemctl start ${enforcer}`;
  await shell("workers-0", restart);
  await expectPaths(["far", "web", "open"], ["far-other", "web", "shut"], ["far", "near", "open"]);

  // The kubelet makes a new sandbox for a pod whose first process has died.
  const records = "grep -l '\"near\"' /var/lib/cni/results/keelson-*";
  const record = async () => JSON.parse(await shell("workers-0", `cat $(${records})`));
  const { containerId } = await record();
  await shell("workers-0", `/opt/keelson/bin/ctr --namespace k8s.io tasks kill --signal KILL ${containerId}`);
  const fetchNear = (address) =>
    shell("workers-0", `/opt/keelson/agent/node --eval 'fetch("http://${address}:8080").then(() => process.exit())'`);
  await eventually(async () => {
    const { containerId: id, result } = await record();
    expect(id).not.toBe(containerId);
    addresses.set("near", result.ips[0].address.split("/")[0]);
    await fetchNear(addresses.get("near"));
  }, deadline);
  expect(await reaches("far", "near")).toBe("shut");
  await shell("workers-0", "systemctl start keelson-api-proxy");
  await expectPaths(["far", "near", "open"]);
});

test("after a reboot with no agent and no controller, the policies hold from before the kubelet starts", async () => {
  const directory = "/etc/systemd/system/keelson-agent.service.d";
  await shell(
    "workers-0",
    `mkdir ${directory}; printf '[Unit]\\nConditionPathExists=/never\\n' >${directory}/off.conf`,
  );
  const { containerID } = (await cluster.get("pod", "web")).status.containerStatuses[0];
  // Only the controller can work a local machine's power switch.
  await cluster.keelson("local stop", "workers-0");
  await cluster.keelson("local start", "workers-0", "--no-wait");
  await eventually(() => findInit("workers-0"), deadline);
  await site.run("controller", "stop");

  await eventually(async () => {
    expect((await cluster.get("pod", "web")).status.containerStatuses[0].containerID).not.toBe(containerID);
    await awaitPods("web", "near", "near-other");
    await expectPaths(["near", "web", "open"]);
  });
  await expectOnlyClients();
  const property = (name, unit) => shell("workers-0", `systemctl show --value --property=${name} ${unit}`);
  expect(await property("ActiveState", "keelson-agent")).toBe("inactive");
  expect(await property("After", "kubelet")).toContain(enforcer);
  expect(await property("ExecStartPre", enforcer)).toMatch(/code=exited ; status=0/);
});
