/** Clusters and a backup that Keelson's first release made go all the way to the newest Kubernetes and etcd. */
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { firstEtcd } from "../../src/releases/etcd-facts.ts";
import { etcdPatches, releases } from "../../src/releases/releases.ts";
import { specOf } from "../support/any-cluster.ts";
import { claimedWorkload } from "../support/claimed-workload.ts";
import { Cluster } from "../support/cluster.ts";
import { earlierProgram } from "../support/earlier-release.ts";
import { expectEtcdConfined, expectEtcdOn, memberIdOf } from "../support/etcd.ts";
import { startPolledService } from "../support/polled-service.ts";
import { eventually, Site } from "../support/site.ts";
import { startWriter } from "../support/writer.ts";

const longStep = 1_800_000;
const firstIndex = releases.findIndex(({ minor }) => minor === "1.34");
const sameMinor = releases[firstIndex].upstream;
const firstEtcdSteps = [`${firstEtcd} → ${etcdPatches["3.5"]}`, `${etcdPatches["3.5"]} → ${etcdPatches["3.6"]}`];

/** `build` runs under the first release. The present one then has the home. */
async function byFirstRelease({ site }: Cluster, build) {
  const present = site.program;
  site.program = [earlierProgram];
  try {
    await build();
  } finally {
    await site.run("controller", "stop");
    site.program = present;
  }
}

function explainFailures({ site, name }: Cluster) {
  afterEach(async ({ task }) => {
    if (task.result?.state !== "fail") return;
    for (const command of [["why"], ["events", "--lines=80"]]) console.error((await site.try(...command, name)).stdout);
  });
}

/** Each step of the plan, as its part and its versions. */
async function plannedSteps(cluster: Cluster) {
  const { changes } = await cluster.site.json("plan", cluster.file);
  return changes.filter(({ kind }) => kind === "upgrade").map(({ name, detail }) => [name, detail.split(";")[0]]);
}

async function finishUp(cluster: Cluster) {
  await cluster.site.run("up", cluster.file, "--yes", "--timeout", "25m");
  await cluster.connect();
  const { state, upgrade, components } = await cluster.status();
  expect([state, upgrade]).toEqual(["ready", undefined]);
  expect(await plannedSteps(cluster)).toEqual([]);
  return components;
}

/** The agents have updated themselves once etcd runs as its own user, which the first release did not have. */
async function awaitTakeover(cluster: Cluster, controlPlanes) {
  await eventually(async () => {
    for (const machine of controlPlanes) await expectEtcdConfined(cluster, machine);
    expect((await cluster.status()).state).toBe("ready");
  }, 480_000);
}

describe("a cluster with a Secret, a volume and a polled Service", () => {
  const site = new Site({ KEELSON_PASSPHRASE: "correct horse" });
  const elder = new Cluster(site, specOf("elder"));
  let web;
  let memberId;
  explainFailures(elder);

  const secret = async () => atob((await elder.get("secret", "password")).data.value);
  const snapshots = async () => (await elder.on("control-0", "ls", "/var/lib/etcd/snapshots")).split("\n");

  async function expectNothingLost() {
    expect(await secret()).toBe("hunter2");
    await elder.kubectl("rollout", "status", "deployment/keeper", "--timeout=180s");
    expect(await elder.inPod("deployment/keeper", "cat", "/data/file")).toBe("precious");
    expect(await memberIdOf(elder, "control-0")).toBe(memberId);
    await web.expectStillAnswering();
  }

  beforeAll(
    () =>
      byFirstRelease(elder, async () => {
        await elder.up();
        web = await startPolledService(elder);
        await elder.apply(...claimedWorkload("keeper"));
        await elder.kubectl("create", "secret", "generic", "password", "--from-literal=value=hunter2");
        await elder.kubectl("rollout", "status", "deployment/keeper", "--timeout=180s");
        await elder.inPod("deployment/keeper", "sh", "-c", "echo precious > /data/file");
        await elder.keelson("backup", "elder.backup");
        memberId = await memberIdOf(elder, "control-0");
      }),
    longStep,
  );

  afterAll(() => site.close());

  test("is taken over with no version moved", async () => {
    await awaitTakeover(elder, ["control-0"]);
    await elder.connect();
    const { components, upgrade } = await elder.status();
    expect(components).toMatchObject({ kubernetes: "1.34.3", etcd: firstEtcd, coredns: "1.8.4", containerd: "host" });
    expect(upgrade).toBeUndefined();
    await expectEtcdOn(elder, "control-0", firstEtcd);
    await expectNothingLost();
  });

  test("gets its own minor's components, though the controller is killed in each step of etcd's", {
    timeout: longStep,
  }, async () => {
    expect(await plannedSteps(elder)).toEqual([
      ["container runtime", expect.stringContaining(`containerd ${sameMinor.containerd}`)],
      ...firstEtcdSteps.map((step) => ["etcd", step]),
      ["CoreDNS", `1.8.4 → ${sameMinor.coredns}`],
    ]);
    await site.run("up", elder.file, "--yes", "--no-wait");
    for (const step of firstEtcdSteps) {
      await eventually(async () => expect(await elder.events()).toContain(`elder: upgrading etcd (${step})`), 900_000);
      expect(await elder.events()).not.toContain(`elder: upgraded etcd (${step})`);
      await site.killController();
    }
    expect(await finishUp(elder)).toEqual(sameMinor);
    await expectEtcdOn(elder, "control-0", sameMinor.etcd);
    const labels = (await snapshots()).map((name) => /before-([a-z]+)/.exec(name)?.[1]).filter(Boolean);
    expect(labels).toEqual(["runtime", "etcd", "etcd", "dns"]);
    await expectNothingLost();
  });

  test.each(releases.slice(firstIndex + 1))("goes to $minor", { timeout: longStep }, async ({ minor, upstream }) => {
    const { components: before } = await elder.status();
    elder.spec.version = minor;
    const steps = await plannedSteps(elder);
    expect(steps).toContainEqual(["Kubernetes", `${before.kubernetes} → ${upstream.kubernetes}`]);
    const etcdSteps = before.etcd === upstream.etcd ? [] : [["etcd", `${before.etcd} → ${upstream.etcd}`]];
    expect(steps.filter(([name]) => name === "etcd")).toEqual(etcdSteps);

    expect(await finishUp(elder)).toEqual(upstream);
    const kubelets = (await elder.get("nodes")).items.map(({ status }) => status.nodeInfo.kubeletVersion);
    expect(kubelets).toEqual(Array(3).fill(`v${upstream.kubernetes}`));
    await expectEtcdOn(elder, "control-0", upstream.etcd);
    await expectNothingLost();
  });

  test("has a backup from the first release, which restores on a current etcd", async () => {
    const { metadata } = JSON.parse(await elder.kubectl("get", "--raw=/api/v1/secrets"));
    await elder.keelson("down", "--yes");
    await site.run("restore", "elder.backup", "--timeout", "8m");
    await elder.connect();
    expect(await secret()).toBe("hunter2");
    await expectEtcdOn(elder, "control-0", sameMinor.etcd);
    expect(await elder.etcdMembers("control-0")).toEqual(["control-0"]);

    // A client that watched the former cluster is told to list afresh, and is not left waiting for its revision.
    const watch = `/api/v1/secrets?watch=1&timeoutSeconds=10&resourceVersion=${metadata.resourceVersion}`;
    expect(JSON.parse(await elder.kubectl("get", `--raw=${watch}`))).toMatchObject({ object: { code: 410 } });
  });
});

describe("three members", () => {
  const site = new Site();
  const trio = new Cluster(site, specOf("trio", { control: 3, workers: 0 }));
  const machines = ["control-0", "control-1", "control-2"];
  const memberIds = () => Promise.all(machines.map((machine) => memberIdOf(trio, machine)));
  let writer;
  explainFailures(trio);
  beforeAll(() => byFirstRelease(trio, () => trio.up()), longStep);

  afterAll(async () => {
    await writer?.stop();
    await site.close();
  });

  test("step from 3.4 to 3.6 with no failed write", { timeout: longStep }, async () => {
    await awaitTakeover(trio, machines);
    const ids = await memberIds();
    writer = await startWriter(trio);
    expect(await finishUp(trio)).toEqual(sameMinor);
    for (const machine of machines) await expectEtcdOn(trio, machine, sameMinor.etcd);
    expect(await memberIds()).toEqual(ids);
    expect(await trio.etcdMembers("control-0")).toEqual(machines);
    await writer.expectNoneFailedOrLost();
  });
});
