/** One `up` of examples/shop, as its README says to run it. */
import { cpSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { launchBrowser, openDashboard, visit } from "../support/browser.ts";
import { Cluster } from "../support/cluster.ts";
import { bridge, gateway, Lan } from "../support/hosts.ts";
import { PrivateRegistry } from "../support/private-registry.ts";
import { eventually, repository, Site, succeed } from "../support/site.ts";

const registryPassword = "planted-for-the-registry";
const staffPassword = 'planted-for-the-staff "$(x)", {{ .y }}';
const lan = new Lan();
const site = new Site({
  REGISTRY_USERNAME: "shopkeeper",
  REGISTRY_PASSWORD: registryPassword,
  SHOP_STAFF_PASSWORD: staffPassword,
});
const registry = new PrivateRegistry(site, gateway, { username: "shopkeeper", password: registryPassword });
const example = join(repository, "examples/shop");
const text = readFileSync(join(example, "cluster.yaml"), "utf8").replaceAll("registry.example:5000", registry.host);
const cluster = new Cluster(site, parse(text));
const file = join(site.directory, "cluster.yaml");
const printed = [];
let address;

const filesIn = (directory) =>
  readdirSync(directory, { recursive: true })
    .map((name) => join(directory, name))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());

/** These are the files of the image that the Containerfile describes. */
function imageFiles() {
  const links = ["sh", "httpd", "timeout", "wget", "head", "cat", "printf"].map((name) => ({
    name: `bin/${name}`,
    type: "symlink",
    linkname: "/busybox",
  }));
  const own = filesIn(join(example, "image/srv")).map((path) => ({
    name: relative(join(example, "image"), path),
    mode: statSync(path).mode & 0o777,
    content: readFileSync(path),
  }));
  return [...links, ...own];
}

/** Returns the body and then the status. The request comes from outside the cluster. */
async function ask(host, path, ...flags) {
  const curl = ["curl", "--silent", "--noproxy", "*", "--max-time", "10", "--write-out", "%{http_code}"];
  return succeed([...curl, "--header", `Host: ${host}`, ...flags, `http://${address}${path}`]);
}

const buy = (item) => ask("shop.example", "/cgi-bin/buy", "--data", `item=${item}`);
const listOrders = (password) => ask("orders.shop.example", "/cgi-bin/list", "--header", `Staff-Password: ${password}`);

async function keelson(...args) {
  const { code, stdout, stderr } = await site.try(...args);
  printed.push(stdout, stderr);
  expect(code, stderr).toBe(0);
  return stdout;
}

beforeAll(async () => {
  await lan.open();
  await lan.firewall(`insert rule ip ${bridge} input tcp dport 5000 accept`);
  await registry.open();
  await registry.push("shop:1", imageFiles());
  cpSync(example, site.directory, { recursive: true, filter: (path) => !path.endsWith("ca.pem") });
  site.write("cluster.yaml", text);
});

afterEach(async ({ task }) => {
  if (task.result?.state !== "fail") return;
  console.error(task.name, task.result.errors?.[0]?.message);
  console.error((await site.try("status", "shop", "--all")).stdout);
  const kubectl = ["kubectl", "get", "pods,services,horizontalpodautoscalers", "--all-namespaces"];
  console.error((await site.try("exec", "shop", "control-0", "--", ...kubectl)).stdout);
});

afterAll(async () => {
  await registry.close();
  await site.close();
  await lan.close();
});

test("as soon as `up` ends, the shop answers through its Ingress and its HTTPRoute at a LoadBalancer address", async () => {
  await keelson("plan", file);
  await keelson("up", file, "--timeout", "5m");
  await cluster.connect();
  const { items } = await cluster.get("services", "--all-namespaces", "--field-selector=spec.type=LoadBalancer");
  address = items[0].status.loadBalancer.ingress[0].ip;

  expect(await ask("shop.example", "/")).toMatch(/The chandlery.*200$/s);
  expect(await buy("rope")).toBe("Thank you. Your rope is on its way.\n200");
  expect(await listOrders(staffPassword)).toBe("rope\n200");
  expect(await listOrders("a guess")).toBe("This is for the staff.\n403");
  expect(await ask("orders.shop.example", "/cgi-bin/add?stolen")).toMatch(/404$/);
});

test("a second `up` changes nothing", async () => {
  const before = await cluster.starts();
  expect((await site.json("plan", file)).changes).toEqual([]);
  await keelson("up", file);
  expect(await cluster.starts()).toEqual(before);
  expect((await cluster.get("secrets", "--namespace=shop", "--selector=owner=helm")).items).toHaveLength(1);
});

test("a pod of another namespace cannot reach the orders", async () => {
  await cluster.kubectl(
    "run",
    "stranger",
    `--image=${registry.host}/shop:1`,
    "--overrides",
    '{"spec":{"terminationGracePeriodSeconds":0}}',
  );
  await cluster.kubectl("wait", "--for=condition=Ready", "pod/stranger", "--timeout=120s");
  const fetch = (...args) => cluster.inPod("stranger", "timeout", "5", "wget", "-qO-", ...args);
  expect(await fetch("--header=Host: shop.example", `http://${address}/`)).toContain("The chandlery");
  // The packets are dropped, so `timeout` ends the request with SIGTERM.
  await expect(fetch("http://orders.shop/cgi-bin/add?stolen")).rejects.toThrow("exit code 143");
});

test("`status` and the dashboard show the add-ons and the chart, with their health and addresses", async () => {
  const status = await keelson("status", "shop");
  expect(status).toMatch(new RegExp(`✔ ingress .*${address}`));
  expect(status).toMatch(/✔ shop .*1\.0\.0.*shop\.example/);

  const browser = await launchBrowser();
  try {
    const { page, errors } = await openDashboard(browser, site);
    await visit(page, "shop");
    const panel = page.getByRole("region", { name: "Add-ons and charts" });
    await panel.waitFor();
    const rows = await panel.getByRole("row").allInnerTexts();
    expect(rows.filter((row) => row.includes("healthy"))).toHaveLength(5);
    expect(rows.find((row) => row.startsWith("ingress"))).toContain(address);
    expect(rows.find((row) => row.startsWith("shop"))).toContain("shop.example");
    printed.push(await page.content());
    expect(errors).toEqual([]);
  } finally {
    await browser.close();
  }
});

test("the storefront gets more pods while it is busy", async () => {
  expect(await cluster.kubectl("top", "nodes")).toMatch(/workers-1 +\d+m/);
  await eventually(async () => {
    await Promise.all(Array.from({ length: 10 }, () => buy("anchor")));
    const { status } = await cluster.get("horizontalpodautoscaler", "front", "--namespace=shop");
    expect(status.desiredReplicas).toBeGreaterThan(2);
  });
});

test("the passwords are in no output, no journal and none of the controller's own files", async () => {
  for (const command of [["export"], ["events", "--lines", "10000"], ["status", "--format=json"], ["why"]])
    await keelson(command[0], "shop", ...command.slice(1));
  await keelson("report", "shop", "report.tar.gz");
  printed.push(await succeed(["tar", "--extract", "--to-stdout", "--file", join(site.directory, "report.tar.gz")]));
  for (const { name } of (await cluster.status()).machines) printed.push(await cluster.on(name, "journalctl"));
  expect(printed.filter((output) => output.includes("planted-"))).toEqual([]);

  // The machines' disks are in the home too, and they hold the passwords where those are used.
  const search = [
    "grep",
    "--recursive",
    "--files-with-matches",
    "--exclude-dir=machines",
    "--devices=skip",
    "planted-",
  ];
  expect(await succeed(["sh", "-c", '"$@" || [ $? = 1 ]', "sh", ...search, site.home])).toBe("");
});
