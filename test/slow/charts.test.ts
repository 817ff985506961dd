/** `charts` and `manifests` on a real cluster, with the real Helm, a real registry and a chart repository. */
import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { pinnedHelm } from "../../src/releases/releases.ts";
import { programPath } from "../mirror/places.ts";
import { specOf } from "../support/any-cluster.ts";
import { serveRepository, writeChart, writeFiles } from "../support/charts.ts";
import { Cluster } from "../support/cluster.ts";
import { bridge, gateway, Lan } from "../support/hosts.ts";
import { PrivateRegistry } from "../support/private-registry.ts";
import { eventually, Site, succeed } from "../support/site.ts";

const planted = 'hush-planted "$(x)" 7';
const login = { username: "ci", password: "hush-registry" };
const lan = new Lan();
const site = new Site({
  SHOP_PASSWORD: planted,
  REGISTRY_PASSWORD: login.password,
  KEELSON_PASSPHRASE: "correct horse",
});
const registry = new PrivateRegistry(site, gateway, login);
const repositoryHost = `${gateway}:5443`;
const image = `${registry.host}/team/app:1`;
const access = { ca: { file: "ca.pem" }, username: "ci", password: { env: "REGISTRY_PASSWORD" } };

const shop = {
  chart: "./shop",
  namespace: "shop",
  values: { image, claim: "orders", login: { password: { env: "SHOP_PASSWORD" } } },
};
// The cache keeps a remote chart by its version, and outlives this test.
const remoteVersion = `2.0.${Date.now()}`;
const cluster = new Cluster(
  site,
  specOf("charts", {
    workers: 0,
    registries: { [registry.host]: access, [repositoryHost]: access },
    charts: {
      shop,
      listed: { chart: "shop", repository: `https://${repositoryHost}`, version: remoteVersion },
      pushed: { chart: `oci://${registry.host}/charts/shop`, version: remoteVersion },
    },
    manifests: ["./base", "widget.yaml"],
  }),
);
const outputs = [];
let stopRepository;

const object = (apiVersion, kind, name, namespace, more = {}) => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
  ...more,
});

const definition = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.shop.example", undefined, {
  spec: {
    group: "shop.example",
    names: { kind: "Widget", plural: "widgets" },
    scope: "Namespaced",
    versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }],
  },
});

const worker = object("apps/v1", "Deployment", "worker", "base", {
  spec: {
    selector: { matchLabels: { app: "worker" } },
    template: {
      metadata: { labels: { app: "worker" } },
      spec: { terminationGracePeriodSeconds: 0, containers: [{ name: "main", image }] },
    },
  },
});

const helm = (...words) =>
  succeed([programPath("helm", pinnedHelm), ...words], {
    cwd: site.directory,
    env: { HOME: site.directory, KUBECONFIG: join(site.directory, "charts.kubeconfig") },
  });

const history = async (name = "shop", namespace = "shop") =>
  JSON.parse(await helm("history", name, `--namespace=${namespace}`, "--output=json")).map(({ status }) => status);

async function attempt(...words) {
  const result = await site.try(...words);
  outputs.push(result.stdout, result.stderr);
  return result;
}

const tryUp = (...flags) => attempt("up", cluster.file, "--timeout=100s", ...flags);

async function up(...flags) {
  const { code, stderr } = await tryUp(...flags);
  expect(code, stderr).toBe(0);
}

async function plan() {
  const { stdout, stderr, code } = await attempt("plan", cluster.file, "--format=json");
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout).changes.map(
    ({ action, kind, name, confirm }) => `${action} ${kind} ${name}${confirm ? "!" : ""}`,
  );
}

const installation = async (name) => (await cluster.status()).installations?.find((each) => each.name === name);
const names = async (kinds, namespace) =>
  (await cluster.kubectl("get", kinds, `--namespace=${namespace}`, "--output=name")).split("\n").filter(Boolean);
const secretOf = async (name, namespace, key) =>
  atob((await cluster.get("secret", name, `--namespace=${namespace}`)).data[key]);

beforeAll(async () => {
  await lan.open();
  await lan.firewall(`insert rule ip ${bridge} input tcp dport { 5000, 5001, 5443 } accept`);
  await registry.open();
  await registry.push("team/app:1");
  await helm("package", writeChart(site, "remote", remoteVersion), "--destination=repository");
  await helm("repo", "index", "repository");
  await helm("push", `repository/shop-${remoteVersion}.tgz`, `oci://${registry.openHost}/charts`, "--ca-file=ca.pem");
  stopRepository = await serveRepository(site, "repository", gateway, 5443, login);

  writeChart(site, "shop", "1.0.0", { "crds/widgets.yaml": definition });
  writeFiles(site, "base", {
    "worker.yaml": worker,
    "settings/colour.yaml": object("v1", "ConfigMap", "colour", "base", { data: { colour: "red" } }),
    "z-namespace.yaml": object("v1", "Namespace", "base"),
  });
  // Its kind and its namespace both come with the chart.
  site.write("widget.yaml", object("shop.example/v1", "Widget", "first", "shop"));
});

afterEach(async ({ task }) => {
  if (task.result?.state !== "fail") return;
  console.error(task.name, task.result.errors?.[0]?.message);
  for (const command of [["why"], ["events", "--lines", "25"]])
    console.error((await site.try(...command, cluster.name)).stdout);
  console.error(await helm("history", "shop", "--namespace=shop").catch(String));
});

afterAll(async () => {
  stopRepository?.();
  await registry.close();
  await site.close();
  await lan.close();
});

test("one up installs a folder's chart, a repository's, a registry's and the manifests, and a second changes nothing", async () => {
  expect(await plan()).toEqual(expect.arrayContaining(["add chart shop", "add object Deployment base/worker"]));
  await up().finally(() => cluster.connect());
  expect((await cluster.status()).installations).toMatchObject([
    { kind: "chart", name: "shop", namespace: "shop", health: "healthy", version: "1.0.0", revision: 1 },
    { kind: "chart", name: "listed", health: "healthy", version: remoteVersion, revision: 1 },
    { kind: "chart", name: "pushed", health: "healthy", version: remoteVersion, revision: 1 },
    { kind: "manifests", health: "healthy", message: "4 objects" },
  ]);
  expect((await cluster.get("deployment", "worker", "--namespace=base")).status.readyReplicas).toBe(1);
  expect(await names("widgets", "shop")).toEqual(["widget.shop.example/first"]);
  expect(await secretOf("shop", "shop", "password")).toBe(planted);
  const installed = (await cluster.events()).flatMap((event) => /installed chart (\w+)/.exec(event)?.[1] ?? []);
  expect(installed).toEqual(["shop", "listed", "pushed"]);

  // The same files with other dates are the same chart, and an exact version is not downloaded again.
  writeChart(site, "shop", "1.0.0");
  stopRepository();
  const before = await cluster.events();
  expect(await plan()).toEqual([]);
  await up();
  expect(await cluster.events()).toEqual(before);
  expect(await history()).toEqual(["deployed"]);
});

test("a chart that is not there is refused with its line", async () => {
  const charts = { gone: { chart: `oci://${registry.host}/charts/gone`, version: "1.0.0" } };
  const { code, stderr } = await attempt("plan", site.write("gone.yaml", { ...cluster.spec, charts }));
  expect(stderr).toMatch(/gone\.yaml:\d+:\d+ {2}charts\.gone\.chart: oci:.*not found/);
  expect(code).toBe(2);
});

test("an upgrade that fails gives Helm's reason, leaves the last good release, and is tried only when asked", async () => {
  const pods = await names("pods", "shop");
  cluster.spec.charts.shop = { ...shop, timeout: "8s", values: { ...shop.values, image: `${image}-missing` } };
  const { code, stderr } = await tryUp();
  expect(stderr).toMatch(/chart shop: Upgrade "shop" failed: .*Deployment/);
  expect(stderr).toMatch(/Helm was waiting for Deployment shop\/shop \((ErrImagePull|ImagePullBackOff)/);
  expect(code).toBe(1);
  expect(await installation("shop")).toMatchObject({ health: "failed", revision: 3 });
  await eventually(async () => expect(await names("pods", "shop")).toEqual(pods), 30_000);
  expect(await history()).toEqual(["superseded", "failed", "deployed"]);
  expect(await plan()).toEqual(["change chart shop"]);

  cluster.spec.charts.shop = { ...shop, values: { ...shop.values, quote: true } };
  expect((await tryUp()).stderr).toContain("the password [redacted] is too weak");
  cluster.spec.charts.shop = shop;
  await up();
  expect(await history()).toHaveLength(3);
});

test("an upgrade whose agent is killed is finished, and a claim that leaves the chart stays", async () => {
  writeChart(site, "shop", "1.1.0");
  cluster.spec.charts.shop = { ...shop, values: { ...shop.values, claim: "stock", minReadySeconds: 5 } };
  await up("--no-wait");
  await eventually(async () => expect((await history()).at(-1)).toBe("pending-upgrade"), 30_000);
  await attempt("exec", cluster.name, "control-0", "--", "systemctl", "kill", "--signal=KILL", "keelson-agent");
  await up();
  expect((await history()).slice(-3)).toEqual(["superseded", "failed", "deployed"]);
  expect(await secretOf("shop", "shop", "version")).toBe("1.1.0");
  expect(await names("pvc", "shop")).toEqual(["persistentvolumeclaim/orders", "persistentvolumeclaim/stock"]);
  expect((await cluster.get("pvc", "orders", "--namespace=shop")).metadata.deletionTimestamp).toBeUndefined();
});

test("drift in a manifest is undone, and a manifest that the server refuses fails at once", async () => {
  await cluster.kubectl("patch", "configmap", "colour", "--namespace=base", '--patch={"data":{"colour":"blue"}}');
  await up();
  expect((await cluster.get("configmap", "colour", "--namespace=base")).data).toEqual({ colour: "red" });

  site.write("base/typo.yaml", object("v1", "ConfigMap", "typo", "base", { date: { a: "b" } }));
  const { stderr } = await tryUp();
  rmSync(join(site.directory, "base/typo.yaml"));
  expect(stderr).toMatch(/has failed.*manifests: ConfigMap base\/typo: .*field not declared/s);
});

test("a Job that fails says so, and a Secret's value is not quoted", async () => {
  const pod = { restartPolicy: "Never", containers: [{ name: "main", image, command: ["/busybox", "false"] }] };
  site.write(
    "base/extra.yaml",
    object("batch/v1", "Job", "migrate", "base", { spec: { backoffLimit: 0, template: { spec: pod } } }),
  );
  const ofJob = await tryUp();
  site.write("base/extra.yaml", object("v1", "Secret", "pin", "base", { stringData: { pin: 918273 } }));
  const ofSecret = await tryUp();
  rmSync(join(site.directory, "base/extra.yaml"));
  expect(ofJob.stderr).toContain("manifests: Job base/migrate (BackoffLimitExceeded) has failed");
  expect(ofSecret.stderr).toMatch(/manifests: Secret base\/pin: .*expected string/);
  expect(ofSecret.stderr).not.toContain("918273");
});

test("a release that Keelson did not install is taken over only when the file says so", async () => {
  for (const name of ["theirs", "bystander"]) await helm("install", name, "./remote");
  cluster.spec.charts.theirs = { chart: "./remote", values: { login: { password: "adopted" } } };
  expect((await tryUp()).stderr).toContain("a release of this name that Keelson did not install");
  expect(await history("theirs", "default")).toEqual(["deployed"]);
  cluster.spec.charts.theirs.adopt = true;
  await up();
  expect(await secretOf("theirs", "default", "password")).toBe("adopted");
});

test("a release that is changed by hand is reported, and the next up puts it back", async () => {
  await helm("upgrade", "listed", "./remote", "--set=login.password=by-hand");
  await eventually(
    async () => expect(await installation("listed")).toMatchObject({ health: "modified", revision: 2 }),
    40_000,
  );
  expect(await plan()).toEqual(["change chart listed"]);
  await up();
  expect(await secretOf("listed", "default", "password")).toBe("none");
});

test("the planted secret is only in the release", async () => {
  const exported = await cluster.keelson("export");
  expect(exported).toContain("chart: ./shop");
  expect(exported).toContain("env: SHOP_PASSWORD");
  expect(exported).not.toContain("contents");
  for (const command of [["events"], ["status", "--format=json"], ["config", "keelson-installer"], ["logs"]])
    outputs.push(await cluster.keelson(...command));
  const search =
    "journalctl --all; grep -rls 'hush-plante[d]' /etc /run/keelson /root /tmp /var/lib/keelson/services; true";
  outputs.push(
    exported,
    await cluster.on("control-0", "sh", "-c", search).then((text) => text.replace(/^\/.*/gm, "hush-planted in $&")),
  );
  outputs.push(
    await succeed([
      "sh",
      "-c",
      'grep -rlas hush-planted "$0" --exclude-dir=clusters | sed "s/^/hush-planted in /"',
      site.home,
    ]),
  );
  expect(outputs.join("\n").match(/.*hush-planted.*/g)).toBeNull();
});

test("what leaves the file is removed, its data only when confirmed, and nothing else is", async () => {
  await cluster.kubectl("create", "configmap", "mine", "--namespace=base");
  rmSync(join(site.directory, "base/settings"), { recursive: true });
  delete cluster.spec.charts.pushed;
  expect(await plan()).toEqual(["remove chart pushed!", "remove object ConfigMap base/colour"]);
  await up("--yes");
  expect(await names("configmaps", "base")).toEqual(["configmap/kube-root-ca.crt", "configmap/mine"]);
  const releases = async () => (await helm("list", "--all-namespaces", "--short")).trim().split("\n");
  expect(await releases()).toEqual(["bystander", "listed", "shop", "theirs"]);

  delete cluster.spec.charts;
  delete cluster.spec.manifests;
  const erased = ["remove object PersistentVolumeClaim shop/stock!", "remove object Namespace base!"];
  expect(await plan()).toEqual(expect.arrayContaining(erased));
  expect((await tryUp()).code).not.toBe(0);
  await up("--yes");
  expect(await releases()).toEqual(["bystander"]);
  expect((await cluster.status()).installations).toBeUndefined();
  expect(await plan()).toEqual([]);
  await eventually(async () => {
    expect(await names("deployments,secrets,widgets,pvc", "shop")).toEqual(["persistentvolumeclaim/orders"]);
    expect(await names("namespaces", "default")).not.toContain("namespace/base");
  }, 40_000);
});

test("a first install that fails is tried again by the next up, with its install hook, and its addresses show", async () => {
  const hook = object("batch/v1", "Job", "prepare", undefined, {
    spec: {
      template: {
        spec: {
          restartPolicy: "Never",
          containers: [{ name: "main", image: `${registry.host}/team/app:2`, command: ["/busybox", "true"] }],
        },
      },
    },
  });
  hook.metadata.annotations = { "helm.sh/hook": "pre-install" };
  const service = object("v1", "Service", "door", undefined, { spec: { type: "LoadBalancer", ports: [{ port: 80 }] } });
  writeChart(site, "hooked", "1.0.0", { "templates/hook.yaml": hook, "templates/service.yaml": service });
  const hooked = { chart: "./hooked", namespace: "hooked", values: { image, login: shop.values.login } };
  cluster.spec.charts = { hooked: { ...hooked, timeout: "5s" } };
  expect((await tryUp()).stderr).toMatch(/chart hooked: .*pre-install/);

  await registry.push("team/app:2");
  cluster.spec.charts = { hooked };
  await up();
  expect(await history("hooked", "hooked")).toEqual([expect.any(String), "deployed"]);
  expect((await cluster.get("job", "prepare", "--namespace=hooked")).status.succeeded).toBe(1);
  const patch = '--patch={"status":{"loadBalancer":{"ingress":[{"ip":"192.0.2.7"}]}}}';
  await cluster.kubectl("patch", "service", "door", "--namespace=hooked", "--subresource=status", patch);
  await up();
  expect((await installation("hooked")).addresses).toEqual(["192.0.2.7:80"]);
});

test("a backup holds the charts and manifests, at their limit of size, and a restore installs nothing again", async () => {
  for (const name of ["a", "b", "c"])
    writeFiles(site, "large", {
      [`${name}.json`]: JSON.stringify(
        object("v1", "ConfigMap", name, "hooked", { data: { noise: randomBytes(670_000).toString("base64") } }),
      ),
    });
  cluster.spec.manifests = ["large"];
  await up();
  const before = await history("hooked", "hooked");
  await cluster.keelson("backup", "charts.backup");
  await cluster.keelson("down", "--yes");
  await site.run("restore", "charts.backup", "--onto", cluster.file, "--timeout=100s");
  await cluster.connect();
  expect((await cluster.status()).installations).toMatchObject([
    { name: "hooked", health: "healthy" },
    { message: "3 objects" },
  ]);
  expect(await history("hooked", "hooked")).toEqual(before);
  expect(await plan()).toEqual([]);
});

test("a chart and a manifest get the Gateway API from an add-on that the same up turns on", async () => {
  const route = (name) => object("gateway.networking.k8s.io/v1", "HTTPRoute", name, "default", { spec: {} });
  const condition = '.Capabilities.APIVersions.Has "gateway.networking.k8s.io/v1/HTTPRoute"';
  const template = `{{- if ${condition} }}\n${JSON.stringify(route("of-chart"))}\n{{- end }}`;
  writeChart(site, "routed", "1.0.0", { "templates/route.yaml": template });
  site.write("route.yaml", route("of-manifest"));
  Object.assign(cluster.spec, { charts: {}, manifests: [] });
  await up("--yes");
  Object.assign(cluster.spec, {
    addons: { ingress: true },
    charts: { routed: { chart: "./routed" } },
    manifests: ["route.yaml"],
  });
  await up();
  await cluster.connect();
  expect((await names("httproutes", "default")).map((name) => name.split("/")[1])).toEqual(["of-chart", "of-manifest"]);
});
