/** One cluster goes through scaling, removal and rotation, while its Service is polled. */
import { X509Certificate } from "node:crypto";
import { afterAll, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { budgetOf, startPolledService } from "../support/polled-service.ts";
import { defaultVersions, previousRelease } from "../support/releases.ts";
import { eventually, Site } from "../support/site.ts";
import { servedCertificate } from "../support/tls.ts";

const site = new Site();
const shop = new Cluster(site, specOf("shop"));
let web;

beforeAll(async () => {
  await shop.up();
  web = await startPolledService(shop);
});

afterAll(async () => {
  await web?.stop();
  await site.close();
});

test("scaling out restarts nothing, and the new node has the loaded image", async () => {
  const started = await shop.starts();
  await shop.keelson("scale", "workers", "3");
  expect(await shop.readyNodes()).toEqual(["control-0", "workers-0", "workers-1", "workers-2"]);
  expect(await shop.starts()).toMatchObject(started);
  await shop.runPod("newcomer", "workers-2");
  await shop.kubectl("delete", "pod", "newcomer");
  await web.expectStillAnswering();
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
  await web.expectStillAnswering();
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
  await web.expectStillAnswering();
});

test("a downgrade is refused", async () => {
  const older = site.write("older.yaml", { ...shop.spec, version: previousRelease.minor });
  expect(await site.try("up", older)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`cannot be downgraded from ${defaultVersions.kubernetes}`),
  });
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
  await web.expectStillAnswering();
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
