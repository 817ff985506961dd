/** What a developer does with a Kubernetes cluster on their own machine: mounts, ports, `stop` and `start`, a shell. */
import { Resolver } from "node:dns/promises";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeEach, expect, onTestFailed, test } from "vitest";
import { image, specOf } from "../support/any-cluster.ts";
import { Cluster, serverPodSpec, serviceOf } from "../support/cluster.ts";
import { expectNothingRuns, listenOn, page, serves, ticksOf } from "../support/laptop.ts";
import { eventually, Site } from "../support/site.ts";
import { expectShellWorks } from "../support/terminal.ts";

const site = new Site();
const provider = {
  mounts: ["./my src:/src", "./reference:/mnt/reference:ro"],
  ports: ["8081:30081", "8082:8082"],
};
const cluster = new Cluster(site, specOf("laptop", { provider }));
const source = join(site.directory, "my src");
const kubeconfig = join(site.directory, "kube/config");

afterAll(() => site.close());
beforeEach(() =>
  onTestFailed(async () => {
    console.log((await site.try("why", "laptop")).stdout, (await site.try("events", "laptop", "-n", "60")).stdout);
  }),
);

/** It serves the mounted folder, and leaves a file there when it is asked to end. */
function sourcePod() {
  const script = "trap 'echo bye >/www/farewell; exit' TERM; httpd -f -p 8080 -h /www & wait";
  const spec = serverPodSpec({
    nodeSelector: { "kubernetes.io/hostname": "workers-1" },
    volumes: [{ name: "src", hostPath: { path: "/src", type: "Directory" } }],
  });
  Object.assign(spec.containers[0], {
    command: ["sh", "-c", script],
    volumeMounts: [{ name: "src", mountPath: "/www" }],
    ports: [{ containerPort: 8080, hostPort: 8082 }],
  });
  return { apiVersion: "v1", kind: "Pod", metadata: { name: "web", labels: { app: "web" } }, spec };
}

test("a port that is in use and a folder that is not there are refused, each with its line", async () => {
  await listenOn(8081);
  const { code, stderr } = await site.try("up", cluster.file);
  expect(code).toBe(2);
  expect(stderr).toMatch(/laptop.yaml:\d+:\d+ +provider.ports: 127.0.0.1:8081 is in use on this machine/);
  expect(stderr).toMatch(/provider.mounts: ".*my src" does not exist/);
  expect(existsSync(source)).toBe(false);
});

test("a pod serves a mounted folder, through a NodePort and a hostPort, also with the controller stopped", async () => {
  mkdirSync(source);
  mkdirSync(join(site.directory, "reference"));
  writeFileSync(join(source, "index.html"), "first");
  const plan = await site.run("plan", cluster.file);
  const { stdout, stderr, code } = await site.try("up", cluster.file, "--timeout", "90s");
  expect(code, stderr).toBe(0);
  const status = await cluster.keelson("status", "--all");
  expect(plan + stdout + stderr + status).not.toMatch(/\b(charm|application|unit|relation)s?\b/i);
  expect(status).toContain("127.0.0.1:8081 → 30081");
  await cluster.connect();
  await cluster.loadImage();
  const service = serviceOf("web");
  service.spec = { ...service.spec, type: "NodePort", ports: [{ port: 80, targetPort: 8080, nodePort: 30_081 }] };
  await cluster.apply(sourcePod(), service);
  await serves(8081, "first");

  await site.run("controller", "stop");
  writeFileSync(join(source, "index.html"), "second");
  expect([await page(8081), await page(8082)]).toEqual(["second", "second"]);
  const written = await site.try("exec", "laptop", "control-0", "--", "touch", "/mnt/reference/file");
  expect(written.stderr).toContain("Read-only file system");
  expect((await site.json("plan", cluster.file)).changes).toEqual([]);
  expect(await cluster.keelson("export")).toContain("- ./my src:/src");
});

test("it stops in good order, stays stopped, and works when `start` returns", async () => {
  const earlier = (await cluster.events()).length;
  await cluster.keelson("stop", "--power-off");
  expect.soft(readdirSync(source)).toContain("farewell");
  const { uuid } = await cluster.status();
  await expectNothingRuns(uuid);
  (await listenOn(8081)).close();

  await site.killController();
  expect(await site.json("list")).toMatchObject([{ name: "laptop", state: "stopped" }]);
  for (const command of [["status"], ["why"]])
    expect(await cluster.keelson(...command)).toContain("keelson start laptop");
  for (const command of [
    ["up", cluster.file],
    ["scale", "laptop", "workers", "3"],
    ["exec", "laptop", "control-0", "--", "true"],
    ["logs", "laptop"],
    ["backup", "laptop", "--in-home"],
  ])
    expect.soft((await site.try(...command)).stderr).toContain("laptop is stopped. Run `keelson start laptop` first.");

  await cluster.keelson("start", "--timeout", "90s");
  // The answer comes from a new DNS pod, as the old ones' addresses lead nowhere.
  const lookUp = 'new (require("dns").promises.Resolver)({ tries: 1 })';
  const script = `const r = ${lookUp}; r.setServers(["10.96.0.10"]); r.resolve4("web.default.svc.cluster.local").then(console.log)`;
  for (const machine of ["workers-0", "workers-1"])
    expect(await cluster.on(machine, "/opt/keelson/agent/node", "--eval", script)).toContain("10.96.");
  await serves(8082, "second");
  await serves(8081, "second");
  const events = (await site.json("events", "laptop", "--lines", "10000")).slice(earlier);
  expect(events.filter(({ level }) => level !== "info")).toEqual([]);
  expect(events.filter(({ message }) => /which had been|restarting/.test(message))).toEqual([]);
});

test("frozen for longer than a node may be silent, it uses no processor time, and thaws with no pod restarted", async () => {
  const restarts = async () => (await cluster.get("pod", "web")).status.containerStatuses[0].restartCount;
  const before = await restarts();
  const earlier = (await cluster.events()).length;
  await cluster.keelson("stop");
  const { uuid, pause } = await cluster.status();
  const ticks = await ticksOf(uuid);
  // Kubernetes gives a node up after 50 seconds, so here it is the time itself that is under test.
  await eventually(() => expect(Date.now() - Date.parse(pause.since)).toBeGreaterThan(55_000));
  expect(await ticksOf(uuid)).toBe(ticks);
  await cluster.keelson("start", "--timeout", "60s");
  expect([await page(8081), await restarts()]).toEqual(["second", before]);
  expect(await cluster.readyNodes()).toHaveLength(3);
  const events = (await site.json("events", "laptop", "--lines", "10000")).slice(earlier);
  expect(events.filter(({ level, message }) => level !== "info" || /which had been/.test(message))).toEqual([]);
});

test("a shell is a real terminal", () => expectShellWorks(site, "laptop", "workers-0"));

test("status shows a cordon for as long as it stands", async () => {
  await cluster.kubectl("cordon", "workers-0");
  await eventually(async () => expect(await cluster.keelson("status")).toContain("workers-0 is cordoned"), 40_000);
  await cluster.kubectl("uncordon", "workers-0");
  await eventually(async () => expect(await cluster.keelson("status")).not.toContain("cordoned"), 40_000);
});

test("a removed image leaves every node, and its pod runs on", async () => {
  const imagesOn = (machine) => cluster.on(machine, "ctr", "--namespace=k8s.io", "images", "list");
  expect(await site.json("images", "list", "laptop")).toMatchObject([{ name: image }]);
  const [, , digest] = (await imagesOn("workers-0"))
    .split("\n")
    .find((line) => line.startsWith(image))
    .split(/\s+/);
  await cluster.keelson("images remove", "test/busybox:1");
  expect(await site.json("images", "list", "laptop")).toEqual([]);
  for (const machine of ["control-0", "workers-1"]) expect(await imagesOn(machine)).not.toContain(digest);
  expect(await page(8082)).toBe("second");
});

test("ports change at once, and lead to the ingress when there is one", async () => {
  cluster.spec = {
    ...cluster.spec,
    provider: { ...provider, ports: ["8080:80", "8082:8082"] },
    addons: { ingress: true },
  };
  await site.run("up", cluster.file, "--timeout", "90s");
  const backend = { service: { name: "web", port: { number: 80 } } };
  const rules = [{ http: { paths: [{ path: "/", pathType: "Prefix", backend }] } }];
  await cluster.apply({
    apiVersion: "networking.k8s.io/v1",
    kind: "Ingress",
    metadata: { name: "web" },
    spec: { rules },
  });
  await serves(8080, "second");
  await listenOn(8081);
});

test("the stock kubectl works with a merged context", async () => {
  const env = { ...process.env, KEELSON_HOME: site.home, KUBECONFIG: kubeconfig };
  expect((await site.start(["kubeconfig", "laptop", "--merge"], { env }).ended).code).toBe(0);
  const kubectl = (...args) => cluster.kubectl(`--kubeconfig=${kubeconfig}`, ...args);
  expect(await kubectl("config", "current-context")).toBe("keelson-laptop");
  expect(await kubectl("get", "pods", "--output=name")).toBe("pod/web");
  // kubectl writes the whole file anew, and `down` must still know its own entries.
  await kubectl("config", "set-context", "--current", "--namespace=kube-system");
});

test("`down` ends even a frozen cluster, takes the context out, and leaves the mounted folder as it was", async () => {
  await cluster.keelson("stop");
  const { uuid } = await cluster.status();
  const before = readdirSync(source);
  await cluster.keelson("down", "--yes");
  expect(readdirSync(source)).toEqual(before);
  expect(readFileSync(join(source, "index.html"), "utf8")).toBe("second");
  await expectNothingRuns(uuid);
  expect(readFileSync(kubeconfig, "utf8")).not.toContain("laptop");
  expect(await cluster.keelson("down", "--if-exists")).toBe("There is no cluster named laptop.\n");
});

test("three control planes start together, and ports lead to a balanced ingress and to a UDP Service", async () => {
  const addons = { loadBalancer: true, ingress: true };
  const more = { provider: { ports: ["8080:80", "5353:30053/udp"] }, addons, network: { apiAddress: "auto" } };
  const trio = new Cluster(site, specOf("laptop", { control: 3, workers: 0, ...more }));
  await trio.up("--timeout", "150s");
  const ports = [{ port: 53, nodePort: 30_053, protocol: "UDP" }];
  await trio.apply({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "outside", namespace: "kube-system" },
    spec: { type: "NodePort", selector: { "k8s-app": "kube-dns" }, ports },
  });
  await trio.keelson("stop", "--power-off");
  await trio.keelson("start", "--timeout", "120s");
  expect(await trio.readyNodes()).toHaveLength(3);
  await serves(8080, "404 page not found");
  const resolver = new Resolver();
  resolver.setServers(["127.0.0.1:5353"]);
  expect(await resolver.resolve4("kubernetes.default.svc.cluster.local")).toEqual(["10.96.0.1"]);
});
