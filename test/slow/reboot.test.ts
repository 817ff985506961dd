/** `keelson reboot` on real clusters, whose machines really shut down and boot. */
import { readFileSync } from "node:fs";
import { afterAll, beforeEach, describe, expect, onTestFailed, test } from "vitest";
import { image, specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { Lan } from "../support/hosts.ts";
import { budgetOf, deployWeb } from "../support/polled-service.ts";
import { eventually, Site } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const site = new Site();
afterAll(() => site.close());

function explainFailures(name) {
  beforeEach(() =>
    onTestFailed(async () => {
      console.log((await site.try("why", name)).stdout, (await site.try("events", name, "--lines", "80")).stdout);
    }),
  );
}

/** Has each machine count its boots from now on, apart from anything that Keelson records. */
async function countBoots(cluster, machines) {
  const unit = "[Service]\nExecStart=/bin/sh -c 'echo boot >>/var/boots'\n[Install]\nWantedBy=multi-user.target\n";
  const script = 'printf %s "$1" >/etc/systemd/system/boots.service; touch /var/boots; systemctl enable boots';
  await Promise.all(machines.map((name) => cluster.on(name, "sh", "-c", script, "sh", unit)));
  return () =>
    Promise.all(machines.map(async (name) => Number(await cluster.on(name, "sh", "-c", "wc -l </var/boots"))));
}

/** Two pods ask the Service by its name without pause. They move like any others, and leave each answer on their node. */
async function deployPollers(cluster) {
  const labels = { app: "poller" };
  const ask = "busybox timeout 10 wget -qO- http://web.default.svc.cluster.local || echo failed at $(busybox date)";
  const container = {
    name: "poller",
    image,
    imagePullPolicy: "Never",
    command: ["sh", "-c", `trap exit TERM; while true; do ${ask}; sleep 0.1; done >>/answers/$HOSTNAME 2>&1`],
    volumeMounts: [{ name: "answers", mountPath: "/answers" }],
  };
  const volumes = [{ name: "answers", hostPath: { path: "/var/answers", type: "DirectoryOrCreate" } }];
  const template = { metadata: { labels }, spec: { containers: [container], volumes } };
  const spec = { replicas: 2, selector: { matchLabels: labels }, template };
  await cluster.apply(
    { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "poller" }, spec },
    budgetOf("poller", 1),
  );
  await cluster.kubectl("rollout", "status", "deployment/poller", "--timeout=120s");
}

describe("three control planes and two workers", () => {
  const cluster = new Cluster(site, specOf("roll", { control: 3, workers: 2, network: { apiAddress: "auto" } }));
  const workers = ["workers-0", "workers-1"];
  const machines = ["control-0", "control-1", "control-2", ...workers];
  explainFailures("roll");
  afterAll(() => site.try("down", "roll", "--yes", "--force"));

  test("each reboots once, though the command and the controller are killed, and no request is dropped", async () => {
    await cluster.up();
    const ownBoot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8");
    await deployWeb(cluster);
    await deployPollers(cluster);
    const boots = await countBoots(cluster, machines);
    await cluster.kubectl("cordon", "control-1");
    await cluster.on("workers-1", "touch", "/run/reboot-required");

    const started = Date.now();
    const command = site.start(["reboot", "roll", "--yes"]);
    await eventually(async () => expect(await cluster.events()).toContain("control-0: has rebooted"), 90_000);
    expect(await cluster.keelson("status")).toContain("workers-1 needs a reboot");
    command.child.kill("SIGKILL");
    await site.killController();
    await cluster.keelson("reboot", "--yes", "--timeout", "4m");
    const seconds = (Date.now() - started) / 1000;

    const read = (name) => cluster.on(name, "sh", "-c", "cat /var/answers/*");
    const answers = (await Promise.all(workers.map(read))).join("\n").split("\n");
    console.log(`the roll took ${seconds} s, and ${answers.length} requests were made`);
    expect.soft(answers.filter((answer) => !answer.startsWith("web-")).slice(0, 20)).toEqual([]);
    expect(answers.length).toBeGreaterThan(seconds);
    expect(await boots()).toEqual([1, 1, 1, 1, 1]);
    const { items } = await cluster.get("nodes");
    expect(items.filter(({ spec }) => spec.unschedulable).map(({ metadata }) => metadata.name)).toEqual(["control-1"]);
    expect(await cluster.keelson("status")).not.toContain("needs a reboot");
    expect(readFileSync("/proc/sys/kernel/random/boot_id", "utf8")).toBe(ownBoot);
  });
});

describe("a swarm on SSH hosts", () => {
  const lan = new Lan();
  const swarm = new Swarm(site, {
    name: "hive",
    engine: "swarm",
    provider: { type: "ssh", configFile: lan.configFile },
    nodeGroups: { managers: { role: "manager", hosts: ["alpha"] }, workers: { role: "worker", hosts: ["beta"] } },
  });
  explainFailures("hive");

  afterAll(async () => {
    await site.try("down", "hive", "--yes", "--force");
    await lan.close();
  });

  test("the manager and then the worker reboot once, and both take tasks again", async () => {
    lan.offer = "swarm";
    await lan.open();
    const hosts = [await lan.add("alpha"), await lan.add("beta")];
    await swarm.up();
    const boots = await countBoots(swarm, ["managers-0", "workers-0"]);
    expect((await site.try("reboot", "hive")).stderr).toContain("the API is away");
    await swarm.keelson("reboot", "--yes", "--no-wait");
    // A test host is a container, which ends when it reboots, so the test plays its firmware.
    for (const host of hosts) {
      await eventually(async () => expect((await lan.runc.state(host.id)).status).toBe("stopped"), 90_000);
      await host.reboot();
    }
    await swarm.up("--timeout", "90s");
    expect(await boots()).toEqual([1, 1]);
    const nodes = await swarm.on("managers-0", "docker", "node", "ls", "--format", "{{.Status}} {{.Availability}}");
    expect(nodes.split("\n")).toEqual(["Ready Active", "Ready Active"]);
  });
});
