/** One cluster goes through scaling, removal, rotation and an upgrade, while its Service is polled. */
import { X509Certificate } from "node:crypto";
import { afterAll, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster, serverPodSpec, serviceOf } from "../support/cluster.ts";
import { eventually, Site } from "../support/site.ts";
import { servedCertificate } from "../support/tls.ts";

const site = new Site();
const shop = new Cluster(site, specOf("shop", { version: "1.33" }));
let poller;

/** Asks twenty times a second, each time on a new connection, and prints a line for each answer. */
const pollingScript = `
  process.stdin.resume().on("end", () => process.exit());
  const ask = () => require("http").get(process.argv[1], { agent: false, timeout: 10000 }, (response) => console.log(response.resume().statusCode))
    .on("timeout", function () { this.destroy(new Error("timeout")); })
    .on("error", (error) => console.log(new Date().toISOString(), error.message))
    .on("close", () => setTimeout(ask, 50));
  ask();`;

const answers = () => poller.output.stdout.split("\n").slice(0, -1);

async function expectStillAnswering() {
  const count = answers().length;
  await eventually(() => expect(answers().length).toBeGreaterThan(count + 5));
  expect(answers().filter((answer) => answer !== "200")).toEqual([]);
}

const budgetOf = (app, minAvailable) => ({
  apiVersion: "policy/v1",
  kind: "PodDisruptionBudget",
  metadata: { name: app },
  spec: { minAvailable, selector: { matchLabels: { app } } },
});

beforeAll(async () => {
  await shop.up();
  await shop.loadImage();
  const labels = { app: "web" };
  const spec = serverPodSpec({
    topologySpreadConstraints: [
      {
        maxSkew: 1,
        topologyKey: "kubernetes.io/hostname",
        whenUnsatisfiable: "ScheduleAnyway",
        labelSelector: { matchLabels: labels },
      },
    ],
  });
  // As any Service needs: a pod goes on answering until every node has heard that it is leaving.
  spec.containers[0].lifecycle = { preStop: { exec: { command: ["sleep", "8"] } } };
  const deployment = {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "web" },
    spec: { replicas: 2, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
  await shop.apply(deployment, serviceOf("web"), budgetOf("web", 1));
  await shop.kubectl("rollout", "status", "deployment/web", "--timeout=180s");
  const url = `http://${(await shop.get("service", "web")).spec.clusterIP}`;
  await eventually(() =>
    shop.on(
      "control-0",
      "/opt/keelson/agent/node",
      "-e",
      "fetch(process.argv[1], { signal: AbortSignal.timeout(2000) })",
      url,
    ),
  );
  poller = site.start(["exec", "shop", "control-0", "--", "/opt/keelson/agent/node", "-e", pollingScript, url], {
    input: null,
  });
});

afterAll(async () => {
  poller?.child.stdin.end();
  await poller?.ended;
  await site.close();
});

test("scaling out restarts nothing, and the new node has the loaded image", async () => {
  const started = await shop.starts();
  await shop.keelson("scale", "workers", "3");
  expect(await shop.readyNodes()).toEqual(["control-0", "workers-0", "workers-1", "workers-2"]);
  expect(await shop.starts()).toMatchObject(started);
  await shop.runPod("newcomer", "workers-2");
  await shop.kubectl("delete", "pod", "newcomer");
  await expectStillAnswering();
});

test("a removed worker's Node is gone and its tokens are refused, with no API server restarted", async () => {
  const machine = (await shop.get("pods", "--selector=app=web")).items[0].spec.nodeName;
  const tokens = await Promise.all(["kubelet", "kube-proxy", "client"].map((name) => shop.tokenOf(machine, name)));
  const started = await shop.startsOn("control-0");
  expect(await site.try("remove-machine", "shop", "workers-9", "--yes")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("not found"),
  });
  expect((await site.try("remove-machine", "shop", machine)).code).toBe(2);
  expect(await shop.readyNodes()).toHaveLength(4);

  await shop.keelson("remove-machine", machine, "--yes");
  expect((await shop.get("nodes")).items.map(({ metadata }) => metadata.name)).not.toContain(machine);
  expect((await site.json("export", "shop")).nodeGroups.workers.count).toBe(2);
  await eventually(async () => {
    for (const token of tokens)
      expect((await shop.kubectlAs(token, "get", "--raw=/api")).stderr).toContain("Unauthorized");
  }, 30_000);
  expect(await shop.startsOn("control-0")).toEqual(started);
  await expectStillAnswering();
});

test("rotate replaces every certificate and token, and the ports serve the new ones", async () => {
  const [control, worker] = (await shop.status()).machines;
  const ports = [
    [control, 6443],
    [control, 2379],
    [control, 10250],
    [worker, 10250],
  ];
  const served = () =>
    Promise.all(
      ports.map(
        async ([{ name, address }, port]) =>
          new X509Certificate(await servedCertificate(shop, name, address, port)).fingerprint,
      ),
    );
  const old = await served();
  const token = await shop.tokenOf(worker.name, "kubelet");
  await shop.keelson("rotate");
  for (const fingerprint of await served()) expect(old).not.toContain(fingerprint);
  expect((await shop.kubectlAs(await shop.tokenOf(worker.name, "kubelet"), "get", "--raw=/api")).code).toBe(0);
  await eventually(
    async () => expect((await shop.kubectlAs(token, "get", "--raw=/api")).stderr).toContain("Unauthorized"),
    30_000,
  );
  await expectStillAnswering();
});

test("leaving the version out does not upgrade, and a downgrade is refused", async () => {
  shop.spec.version = undefined;
  expect((await site.json("plan", shop.file)).changes).toEqual([]);
  shop.spec.version = "1.32";
  expect(await site.try("up", shop.file)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("cannot be downgraded from 1.33.4"),
  });
});

test("an upgrade's plan lists the pods that its drains would destroy, and needs confirming", async () => {
  const labels = { app: "cache" };
  const template = { metadata: { labels }, spec: serverPodSpec({ volumes: [{ name: "scratch", emptyDir: {} }] }) };
  const spec = { replicas: 1, selector: { matchLabels: labels }, template };
  await shop.apply({ apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "cache" }, spec });
  await shop.runPod("loner", (await shop.readyNodes()).at(-1));
  await shop.kubectl("rollout", "status", "deployment/cache", "--timeout=180s");

  shop.spec.version = "1.34";
  const { changes } = await site.json("plan", shop.file);
  expect(changes.filter(({ kind }) => kind === "pod")).toMatchObject([
    { name: expect.stringMatching(/^default\/cache-/), confirm: expect.stringContaining("scratch data") },
    { name: "default/loner", confirm: expect.stringContaining("nothing will make it again") },
  ]);
  expect(await site.try("up", shop.file)).toMatchObject({ code: 2, stderr: expect.stringContaining("default/loner") });
  expect((await shop.status()).version).toBe("1.33.4");
  expect((await shop.get("pod", "loner")).status.phase).toBe("Running");
});

test("an upgrade takes a snapshot, and then rolls through every node", async () => {
  shop.spec.version = "1.34";
  await shop.up("--yes");
  const { items } = await shop.get("nodes");
  expect(items.map(({ status, spec }) => [status.nodeInfo.kubeletVersion, spec.unschedulable])).toEqual(
    Array(3).fill(["v1.34.3", undefined]),
  );
  expect(JSON.parse(await shop.kubectl("get", "--raw=/version")).gitVersion).toBe("v1.34.3");
  expect(await shop.on("control-0", "ls", "/var/lib/etcd/snapshots")).toMatch(/before-1\.34\.3\.db$/);
  await expectStillAnswering();
});

test("a node group comes and goes through the file", async () => {
  shop.spec.nodeGroups.batch = { role: "worker", taints: ["batch:NoSchedule"] };
  await shop.up();
  expect((await shop.get("node", "batch-0")).spec.taints).toEqual([{ key: "batch", effect: "NoSchedule" }]);
  delete shop.spec.nodeGroups.batch;
  expect((await site.try("up", shop.file)).code).toBe(2);
  await shop.up("--yes");
  expect(await shop.readyNodes()).toHaveLength(3);
  expect((await shop.status()).applications.map(({ name }) => name)).not.toContain("batch");
  await expectStillAnswering();
});

test("a budget that blocks a drain is named at the deadline, and --force finishes the removal", async () => {
  shop.spec.nodeGroups.stuck = { role: "worker", taints: ["stuck:NoSchedule"], config: { "drain-timeout": "15s" } };
  await shop.up();
  await shop.runPod("precious", "stuck-0");
  await shop.apply(budgetOf("precious", 1));
  await eventually(async () => expect((await shop.get("pdb", "precious")).status.currentHealthy).toBe(1));

  const gentle = await site.try("remove-machine", "shop", "stuck-0", "--yes");
  expect(gentle.code).toBe(1);
  expect(gentle.stderr).toMatch(
    /stuck-0 was not drained in 15 s: pod default\/precious cannot be evicted: The disruption budget precious/,
  );
  const forced = await site.try("remove-machine", "shop", "stuck-0", "--force", "--yes");
  expect(forced).toMatchObject({ code: 0, stderr: expect.stringMatching(/stuck\/0 was left at: .*default\/precious/) });
  expect((await site.json("export", "shop")).nodeGroups.stuck.count).toBe(0);
  expect(await shop.readyNodes()).toHaveLength(3);
});
