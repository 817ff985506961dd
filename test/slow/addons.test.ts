/** metrics-server, MetalLB and Traefik on one real cluster. Each test goes on from where the one before it ended. */
import { request as plain } from "node:http";
import { request as secure } from "node:https";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { image, specOf } from "../support/any-cluster.ts";
import { Cluster, serverPodSpec, serviceOf } from "../support/cluster.ts";
import { eventually, Site } from "../support/site.ts";

const site = new Site();
const cluster = new Cluster(
  site,
  specOf("front", {
    kubernetes: { podSecurity: "restricted" },
    addons: { metrics: true, loadBalancer: true, ingress: true },
  }),
);
const deadline = 60_000;
const inShop = (object) => ({ ...object, metadata: { ...object.metadata, namespace: "shop" } });
const shop = (...args) => cluster.get("--namespace=shop", ...args);

/** Asks from this machine, which is outside the cluster. */
function ask(url, host?) {
  const options = { headers: host ? { host } : {}, agent: false, rejectUnauthorized: false };
  return new Promise((resolve, reject) => {
    const send = url.startsWith("https") ? secure : plain;
    send(url, { ...options, signal: AbortSignal.timeout(2000) }, (response) =>
      response.toArray().then((chunks) => resolve(chunks.join("").trim()), reject),
    )
      .on("error", reject)
      .end();
  });
}

const expectShopAt = (url, host?) => eventually(async () => expect(await ask(url, host)).toMatch(/^web-/), deadline);
const addressOf = (object) => object.status.loadBalancer.ingress[0].ip;
const ingressAddress = async () => addressOf(await cluster.get("--namespace=traefik", "service", "traefik"));

const standingOf = async (addon) => (await cluster.status()).installations.find(({ name }) => name === addon);

const up = (addons) => {
  cluster.spec = { ...cluster.spec, addons };
  return cluster.up("--yes", "--timeout=150s");
};

/** Names every object in the cluster, but for those that only report on others. */
async function inventory() {
  const kinds = (await cluster.kubectl("api-resources", "--verbs=list,watch", "--output=name")).split("\n");
  const stored = kinds.filter((kind) => !/^(events|leases|ipaddresses)/.test(kind));
  const { items } = await cluster.get(stored.join(), "--all-namespaces");
  return items.map(({ kind, metadata: { namespace = "", name, uid, generation } }) => ({
    name: `${kind} ${namespace}/${name}`,
    uid,
    generation,
  }));
}

const deploymentOf = (app, replicas, spec) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: app },
  spec: { replicas, selector: { matchLabels: { app } }, template: { metadata: { labels: { app } }, spec } },
});

/** One pod is on each worker, so the shop outlives either. */
const web = ["workers-0", "workers-1"].map((nodeName) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: `web-${nodeName}`, labels: { app: "web" } },
  spec: serverPodSpec({ nodeName, terminationGracePeriodSeconds: 1 }),
}));

const balanced = {
  ...serviceOf("web"),
  metadata: { name: "balanced" },
  spec: { ...serviceOf("web").spec, type: "LoadBalancer", externalTrafficPolicy: "Local" },
};

const backend = { service: { name: "web", port: { number: 80 } } };
const ingress = {
  apiVersion: "networking.k8s.io/v1",
  kind: "Ingress",
  metadata: { name: "web" },
  spec: { rules: [{ host: "shop.example", http: { paths: [{ path: "/", pathType: "Prefix", backend }] } }] },
};

const route = {
  apiVersion: "gateway.networking.k8s.io/v1",
  kind: "HTTPRoute",
  metadata: { name: "web" },
  spec: {
    parentRefs: [{ name: "traefik", namespace: "traefik" }],
    hostnames: ["route.example"],
    rules: [{ backendRefs: [{ name: "web", port: 80 }] }],
  },
};

/** It takes all the processor time that its limit allows, which is five times what it asks for. */
const busy = deploymentOf("busy", 1, {
  terminationGracePeriodSeconds: 0,
  containers: [
    {
      name: "busy",
      image,
      command: ["sh", "-c", "while :; do :; done"],
      resources: { requests: { cpu: "10m" }, limits: { cpu: "50m" } },
    },
  ],
});

const autoscaler = {
  apiVersion: "autoscaling/v1",
  kind: "HorizontalPodAutoscaler",
  metadata: { name: "busy" },
  spec: {
    scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "busy" },
    maxReplicas: 2,
    targetCPUUtilizationPercentage: 50,
  },
};

async function explain() {
  const attempt = (asking) => asking.catch(({ message }) => message);
  const reports = [await attempt(cluster.keelson("why")), await attempt(cluster.connect())];
  reports.push(await attempt(cluster.kubectl("get", "pods,services", "--all-namespaces", "--output=wide")));
  reports.push(await attempt(cluster.kubectl("events", "--all-namespaces", "--types=Warning")));
  const workloads = [
    ["kube-system", "k8s-app=metrics-server"],
    ["metallb-system", "app=metallb"],
    ["traefik", "app.kubernetes.io/name=traefik"],
  ];
  for (const [namespace, label] of workloads)
    reports.push(
      await attempt(cluster.kubectl("logs", `--namespace=${namespace}`, `--selector=${label}`, "--tail=25")),
    );
  console.error(reports.join("\n\n"));
}

beforeAll(async () => {
  await up(cluster.spec.addons).then(console.log, async (error) => {
    await explain();
    throw error;
  });
  await cluster.loadImage();
  const labels = { "pod-security.kubernetes.io/enforce": "baseline", "pod-security.kubernetes.io/warn": "baseline" };
  await cluster.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: "shop", labels } });
  await eventually(() => shop("serviceaccount", "default"), deadline);
  await cluster.apply(...[...web, serviceOf("web"), balanced, ingress, route, busy, autoscaler].map(inShop));
});

afterEach(({ task }) => (task.result?.state === "fail" ? explain() : undefined));
afterAll(() => site.close());

test("each add-on says what it does and where, and is among the cluster's versions", async () => {
  const subnet = (await cluster.status()).machines[0].address.replace(/\d+$/, "");
  const [pool, address] = [`${subnet}230-${subnet}253`, await ingressAddress()];
  const healthy = (text, addresses) => ({ health: "healthy", message: expect.stringContaining(text), addresses });
  expect(await standingOf("loadBalancer")).toMatchObject(healthy(pool, [pool]));
  expect(await standingOf("ingress")).toMatchObject(healthy(`http://${address}`, [`${address}:80`, `${address}:443`]));
  expect(await standingOf("metrics")).toMatchObject(healthy("kubectl top", []));
  expect(await cluster.keelson("versions")).toMatch(/metrics-server +\d.*MetalLB +\d.*Traefik +\d.*Gateway API +\d/s);
});

test("a Service answers at its LoadBalancer address", async () => {
  const address = await eventually(async () => addressOf(await shop("service", "balanced")), deadline);
  await expectShopAt(`http://${address}`);
});

test("an Ingress that names no class answers, and shows its address", async () => {
  const address = await ingressAddress();
  await expectShopAt(`http://${address}`, "shop.example");
  await expectShopAt(`https://${address}`, "shop.example");
  expect(await ask(`http://${address}`, "other.example")).toBe("404 page not found");
  await eventually(async () => expect(addressOf(await shop("ingress", "web"))).toBe(address), deadline);
});

test("an HTTPRoute of another namespace answers through the Gateway", async () => {
  const address = await ingressAddress();
  await expectShopAt(`http://${address}`, "route.example");
  const { status } = await cluster.get("--namespace=traefik", "gateway", "traefik");
  expect(status.addresses).toEqual([{ type: "IPAddress", value: address }]);
});

test("no add-on has been refused anything that it asked the API server for", async () => {
  const { items } = await cluster.get("pods", "--all-namespaces");
  const pods = items.filter(({ metadata }) => /^(metrics-server|controller|speaker|traefik)-/.test(metadata.name));
  expect(pods).toHaveLength(7);
  for (const { metadata } of pods) {
    const log = await cluster.kubectl("logs", `--namespace=${metadata.namespace}`, metadata.name);
    expect(log.split("\n").filter((line) => /forbidden/i.test(line))).toEqual([]);
  }
});

test("the add-ons' watches are not in the audit log", async () => {
  const lines = await site.json("logs", cluster.name, "--audit", "--lines=100000");
  const ofAccounts = lines.filter(({ event }) => event.user.username?.startsWith("system:serviceaccount:"));
  expect(ofAccounts).not.toEqual([]);
  expect(ofAccounts.filter(({ event }) => event.verb === "watch").map(({ message }) => message)).toEqual([]);
});

test("a second up changes nothing", async () => {
  const own = async () => (await inventory()).filter(({ name }) => !name.includes(" shop/"));
  const [objects, events] = [await own(), await cluster.events()];
  expect(await site.run("plan", cluster.file)).toContain("front has no changes");
  await cluster.up();
  expect(await own()).toEqual(objects);
  expect((await cluster.events()).slice(events.length).filter((event) => /put back|restart/.test(event))).toEqual([]);
});

test("a plan refuses addresses that a machine has, with the line", async () => {
  const { name, address } = (await cluster.status()).machines[0];
  const file = site.write("clash.yaml", { ...cluster.spec, addons: { loadBalancer: { addresses: [address] } } });
  const { stderr } = await site.try("plan", file);
  expect(stderr).toMatch(/clash.yaml:\d+:\d+ +addons.loadBalancer.addresses\[0\]: /);
  expect(stderr).toContain(`which is the address of ${name}`);
});

test("kubectl top works, and an autoscaler scales under load", async () => {
  expect(await cluster.kubectl("top", "nodes")).toMatch(/control-0 +\d+m.*workers-0 +\d+m.*workers-1 +\d+m/s);
  await eventually(async () => expect((await shop("deployment", "busy")).status.readyReplicas).toBe(2), 2 * deadline);
  expect(await cluster.kubectl("top", "pods", "--namespace=shop")).toMatch(/busy-\S+ +[1-9]\d*m/);
  await cluster.kubectl("delete", "--namespace=shop", "deployment/busy", "hpa/busy");
});

test("an address moves when its machine is powered off, with the controller stopped", async () => {
  const address = addressOf(await shop("service", "balanced"));
  const ingress = await ingressAddress();
  const holder = (await ask(`http://${address}`)).replace("web-", "");
  const other = holder === "workers-0" ? "workers-1" : "workers-0";
  await cluster.keelson("local stop", holder);
  const stoppedAt = Date.now();
  await site.run("controller", "stop");
  try {
    await eventually(async () => expect(await ask(`http://${address}`)).toBe(`web-${other}`), deadline);
    console.log(`the address moved within ${Date.now() - stoppedAt} ms`);
    await expectShopAt(`http://${ingress}`, "shop.example");
  } finally {
    await cluster.keelson("local start", holder);
  }
});

test("without the load balancer, Services lose their addresses and the ingress answers at every node", async () => {
  const addons = { metrics: true, ingress: true };
  const plan = await site.run("plan", site.write("less.yaml", { ...cluster.spec, addons }));
  expect(plan).toMatch(/- add-on metallb: with all that it made +\(Services of type LoadBalancer lose their/);
  await up(addons);
  expect((await shop("service", "balanced")).status.loadBalancer).toEqual({});
  expect((await inventory()).filter(({ name }) => /metallb/.test(name))).toEqual([]);
  expect((await standingOf("ingress")).message).toContain("port 30080 (HTTP) and 30443 (HTTPS)");
  for (const { address } of (await cluster.status()).machines) {
    await expectShopAt(`http://${address}:30080`, "shop.example");
    await expectShopAt(`http://${address}:30080`, "route.example");
  }
});

test("turning the others off removes what they made, and nothing of a user's", async () => {
  await cluster.kubectl("create", "secret", "generic", "mine", "--namespace=traefik");
  const before = await inventory();
  await up({});
  const after = await inventory();
  const isAddons = ({ name }) => /traefik|metrics|gateway\.networking|keelson:routes/.test(name);
  const others = (objects) => objects.filter((object) => !isAddons(object)).map(({ name, uid }) => `${name} ${uid}`);
  expect(others(after)).toEqual(others(before));
  expect(
    after
      .filter(isAddons)
      .map(({ name }) => name)
      .sort(),
  ).toEqual([
    "APIService /v1.gateway.networking.k8s.io",
    "APIService /v1beta1.gateway.networking.k8s.io",
    "ConfigMap kube-system/keelson-applied-traefik-foundation",
    "ConfigMap traefik/kube-root-ca.crt",
    "CustomResourceDefinition /httproutes.gateway.networking.k8s.io",
    "Namespace /traefik",
    "Secret traefik/mine",
    "ServiceAccount traefik/default",
  ]);
  expect((await cluster.status()).installations).toBeUndefined();
  expect((await cluster.events()).join("\n")).toContain("for the sake of HTTPRoute shop/web");
  expect(await site.run("plan", cluster.file)).toContain("front has no changes");
});

test("turned on again with settings, they serve what had stayed, and put back what is deleted", async () => {
  const subnet = (await cluster.status()).machines[0].address.replace(/\d+$/, "");
  await up({
    loadBalancer: { addresses: [`${subnet}240/30`], speaker: { args: { "log-level": "warn" } } },
    ingress: { address: `${subnet}243`, replicas: 1, args: { accessLog: true } },
  });
  await expectShopAt(`http://${subnet}243`, "route.example");
  await expectShopAt(`http://${addressOf(await shop("service", "balanced"))}`);
  expect((await cluster.get("--namespace=traefik", "pods")).items).toHaveLength(1);
  const log = await cluster.kubectl("logs", "--namespace=traefik", "deployment/traefik");
  expect(log).toContain('"GET / HTTP/1.1" 200');

  await cluster.kubectl("delete", "--namespace=traefik", "gateway", "traefik");
  await cluster.up();
  expect((await cluster.events()).join("\n")).toContain("put back Gateway traefik/traefik, which had been deleted");
  await expectShopAt(`http://${subnet}243`, "route.example");
});

test("a flag that Traefik refuses fails up with Traefik's own words, while the former pod serves on", async () => {
  const { addons } = cluster.spec;
  const failure = await up({ ...addons, ingress: { ...addons.ingress, args: { nonsense: true } } }).catch(String);
  expect(failure).toMatch(/keeps stopping.*nonsense.*Check addons.ingress.args/s);
  expect(await standingOf("ingress")).toMatchObject({ health: "failed" });
  expect(await ask(`http://${addons.ingress.address}`, "shop.example")).toMatch(/^web-/);

  await up({ ...addons, ingress: { ...addons.ingress, gateway: false } });
  expect(await cluster.kubectl("get", "crds", "--output=name")).not.toContain("/gateways.");
  await expectShopAt(`http://${addons.ingress.address}`, "shop.example");
});
