/** Nodes of the first release go from Debian 12's containerd 1.6 straight to the controller's 2.x, under their pods. */
import { afterAll, beforeAll, beforeEach, expect, onTestFailed, test } from "vitest";
import { findRelease } from "../../src/releases/minors.ts";
import { specOf } from "../support/any-cluster.ts";
import { Cluster, serverPodSpec } from "../support/cluster.ts";
import { earlierProgram } from "../support/earlier-release.ts";
import { eventually, Site } from "../support/site.ts";

const site = new Site();
const cluster = new Cluster(site, specOf("mover", { workers: 1 }));
const wanted = findRelease("1.34").upstream;
const elder = "workers-0";
const shell = (script) => cluster.on(elder, "sh", "-ec", script);
const containerOf = async (pod) => (await cluster.get("pod", pod)).status.containerStatuses[0];
const runtimeOf = async (node) => (await cluster.get("node", node)).status.nodeInfo.containerRuntimeVersion;
const runtimeStart = async () => (await cluster.startsOn(elder)).containerd;
let firstContainer;
let firstStart;

/** The pod answers on port 8088 of its node. Its container can be started again. */
async function publish(name) {
  const spec = serverPodSpec({ nodeName: elder });
  const [container] = spec.containers;
  container.command[2] = container.command[2].replace("mkdir", "mkdir -p");
  container.ports = [{ containerPort: 8080, hostPort: 8088 }];
  await cluster.apply({ apiVersion: "v1", kind: "Pod", metadata: { name }, spec });
  await cluster.kubectl("wait", "--for=condition=Ready", `pod/${name}`, "--timeout=180s");
}

async function askHostPort() {
  const { address } = (await cluster.status()).machines.find(({ name }) => name === elder);
  return (await (await fetch(`http://${address}:8088`, { signal: AbortSignal.timeout(5000) })).text()).trim();
}

/** The pod prints `asked` after every five questions, and `unanswered` for each that got no answer. */
async function startAsking() {
  const ask =
    "nslookup -type=a -timeout=10 -retry=1 kubernetes.default.svc.cluster.local >/dev/null || echo unanswered";
  const spec = serverPodSpec({ nodeName: elder, terminationGracePeriodSeconds: 0 });
  const command = ["sh", "-c", `while :; do for n in 1 2 3 4 5; do ${ask}; sleep 0.2; done; echo asked; done`];
  spec.containers[0] = { ...spec.containers[0], command, readinessProbe: undefined };
  await cluster.apply({ apiVersion: "v1", kind: "Pod", metadata: { name: "asker" }, spec });
  await eventually(async () => expect(await cluster.kubectl("logs", "asker")).toContain("asked"), 180_000);
}

beforeAll(async () => {
  const present = site.program;
  site.program = [earlierProgram];
  await cluster.up();
  await cluster.loadImage();
  await eventually(() => cluster.kubectl("get", "serviceaccount", "default"));
  await publish("old");
  firstContainer = (await containerOf("old")).containerID;
  firstStart = await runtimeStart();
  await site.run("controller", "stop");
  site.program = present;
}, 900_000);
beforeEach(() => onTestFailed(async () => console.log((await site.try("why", cluster.name)).stdout)));
afterAll(() => site.close());

test("a machine that joins gets the controller's runtime, and the others' is not restarted", async () => {
  await cluster.keelson("scale", "workers", "2", "--timeout", "10m");
  cluster.spec.nodeGroups.workers.count = 2;
  expect(await runtimeOf("workers-1")).toContain(wanted.containerd);
  expect(await runtimeOf(elder)).toContain("1.6.20");
  expect(await runtimeStart()).toBe(firstStart);
}, 900_000);

test("a node on its host's packages gets back a pause image that was collected", async () => {
  const images = "ctr --namespace=k8s.io images";
  await shell(`${images} remove localhost/keelson/pause:1`);
  await eventually(async () => expect(await shell(`${images} list --quiet`)).toContain("keelson/pause:1"), 120_000);
});

test("`up` moves the runtime and CoreDNS, restarts no container, and leaves no question unanswered", async () => {
  await startAsking();
  await site.run("up", cluster.file, "--yes", "--timeout", "20m");
  await eventually(async () => expect(await runtimeOf(elder)).toContain(wanted.containerd), 60_000);
  expect(await containerOf("old")).toMatchObject({ containerID: firstContainer, restartCount: 0 });
  expect(await askHostPort()).toBe("old");
  expect(await cluster.inPod("old", "hostname")).toBe("old");

  const dnsImages = async () =>
    (await cluster.get("pods", "--namespace=kube-system", "--selector=k8s-app=kube-dns")).items.map(
      ({ spec }) => spec.containers[0].image,
    );
  const newImage = `registry.k8s.io/coredns/coredns:v${wanted.coredns}`;
  await eventually(async () => expect(await dnsImages()).toEqual([newImage, newImage]), 120_000);
  expect(new Set((await cluster.kubectl("logs", "asker")).split("\n"))).toEqual(new Set(["asked"]));
  await cluster.kubectl("delete", "pod", "asker");
}, 1_500_000);

test("a container starts again in a pod from before the move, and lives through a restart of containerd", async () => {
  await cluster.inPod("old", "sh", "-c", "kill 1");
  const isBack = async () => expect(await containerOf("old")).toMatchObject({ restartCount: 1, ready: true });
  await eventually(isBack, 120_000);
  await shell("systemctl restart containerd");
  await eventually(async () => expect(await cluster.inPod("old", "hostname")).toBe("old"), 60_000);
  await isBack();
});

test("such a pod leaves nothing behind, and the next one needs none of the host's packages", async () => {
  const { podIP } = (await cluster.get("pod", "old")).status;
  await cluster.kubectl("delete", "pod", "old");
  await eventually(async () => expect(await shell("iptables -t nat -S")).not.toContain("8088"), 60_000);
  expect((await shell("ls /run/keelson/ipam/keelson")).split("\n")).not.toContain(podIP);
  await eventually(() => shell("! pgrep -f '^/usr/bin/containerd'"), 120_000);

  await shell("rm -r /usr/bin/containerd* /usr/bin/ctr /usr/bin/runc /usr/sbin/runc /usr/lib/cni /usr/bin/catatonit");
  await publish("new");
  expect(await askHostPort()).toBe("new");
  expect((await site.json("up", cluster.file)).changes).toEqual([]);
});
