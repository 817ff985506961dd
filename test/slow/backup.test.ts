import { existsSync, readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster, serverPodSpec } from "../support/cluster.ts";
import { eventually, Site } from "../support/site.ts";

const env = { KEELSON_PASSPHRASE: "correct horse" };
const [lost, fresh] = [new Site(env), new Site({ ...env })];
const spec = specOf("saved", { network: { cni: "vxlan", dnsDomain: "saved.internal" } });
let backup;

beforeAll(async () => {
  const original = new Cluster(lost, spec);
  await original.up();
  await original.loadImage();
  const labels = { app: "web" };
  const deployment = {
    replicas: 2,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: serverPodSpec() },
  };
  await original.apply({ apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "web" }, spec: deployment });
  await original.kubectl("create", "secret", "generic", "password", "--from-literal=value=hunter2");
  await original.kubectl("rollout", "status", "deployment/web", "--timeout=180s");
  backup = readFileSync((await lost.json("backup", "saved", `${lost.directory}/saved.backup`)).file);
  expect(await lost.try("restore", "saved.backup")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("already exists"),
  });
  await lost.close();
});
afterAll(() => Promise.all([lost.close(), fresh.close()]));

test("a backup that is cut short, or a wrong passphrase, is refused and changes nothing", async () => {
  expect(backup.includes("PRIVATE KEY")).toBe(false);
  expect(await fresh.try("restore", fresh.write("short.backup", backup.subarray(0, -1000)))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("cut short or damaged"),
  });
  fresh.env.KEELSON_PASSPHRASE = "wrong";
  expect(await fresh.try("restore", fresh.write("saved.backup", backup))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("passphrase does not open"),
  });
  Object.assign(fresh.env, env);
  expect(existsSync(fresh.home)).toBe(false);
});

test("with every machine and the home gone, the file alone brings back Secrets, Deployments and DNS", async () => {
  await fresh.run("restore", "saved.backup", "--timeout", "5m");
  const restored = new Cluster(fresh, spec);
  await restored.connect();
  expect(await restored.readyNodes()).toEqual(["control-0", "workers-0", "workers-1"]);
  expect(atob((await restored.get("secret", "password")).data.value)).toBe("hunter2");
  await eventually(async () => {
    const { items } = await restored.get("pods", "--selector=app=web");
    expect(items).toHaveLength(2);
    for (const { metadata } of items)
      expect(await restored.inPod(metadata.name, "wget", "-qO-", "http://127.0.0.1:8080")).toBe(metadata.name);
  });
  expect(await restored.expectNetworkWorks("restored")).toBe(1450);
  expect((await fresh.json("plan", restored.file)).changes).toEqual([]);
});
