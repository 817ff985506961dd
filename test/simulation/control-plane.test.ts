/** What the control plane and the DNS charm keep in Kubernetes, played through the real controller, agents and charms. */
import { once } from "node:events";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { timedOut } from "../../src/sdk/host.ts";
import { cluster, World } from "./world.ts";

const specOf = (more = {}) => ({
  nodeGroups: {
    control: { role: "control-plane", count: 1 },
    workers: { role: "worker", count: 1, labels: { tier: "web" } },
  },
  ...more,
});
let world: World;

const up = () => world.up(specOf());
const unit = (status, name) => status.applications.flatMap(({ units }) => units).find((each) => each.name === name);
const repairs = async () =>
  (await world.call("Clusters.Events", { cluster, limit: 1000 })).events
    .map(({ message }) => message)
    .filter((message) => message.startsWith("put back"));

beforeEach(() => {
  world = new World();
});

afterEach(() => {
  world.close();
  expect(world.violations).toEqual([]);
});

describe("a leader that may have been replaced", () => {
  test("leaves Kubernetes alone before its lease can move, and goes on once it is connected again", async () => {
    const dial = world.dial.bind(world);
    let leadersClient;
    world.dial = async (login, process) => {
      const client = await dial(login, process);
      if (login.tag === "machine-0") leadersClient = client;
      return client;
    };
    await up();
    const call = leadersClient.call.bind(leadersClient);
    let isUnanswered = false;
    leadersClient.call = (method, params) => {
      if (method !== "Pinger.Ping") return call(method, params);
      isUnanswered = true;
      return once(leadersClient.closed, "abort");
    };
    while (!isUnanswered) await world.clock.advance(100);

    // The last ping that was answered is now 16 s old, and a lease can move after 20 s.
    await world.clock.advance(11_000);
    world.kubernetes.deleteNode("workers-0");
    await world.clock.advance(3000);
    expect(leadersClient.closed.aborted).toBe(false);
    expect(world.kubernetes.nodes.has("workers-0")).toBe(false);

    await world.clock.advance(30_000);
    await world.ready();
    expect(world.kubernetes.nodes.has("workers-0")).toBe(true);
  });

  test("leaves no Node behind: one that it made too late is removed, and one that has a kubelet is not", async () => {
    await up();
    const { annotations } = world.kubernetes.nodes.get("workers-0").metadata;
    const status = { nodeInfo: { kubeletVersion: "v1.34.3" } };
    world.kubernetes.putNode({ metadata: { name: "workers-7", annotations } });
    world.kubernetes.putNode({ metadata: { name: "registered", annotations }, status });
    world.kubernetes.putNode({ metadata: { name: "users-own" } });
    await up();
    expect([...world.kubernetes.nodes.keys()].sort()).toEqual(["control-0", "registered", "users-own", "workers-0"]);
  });
});

test.each([
  ["does not answer", { status: 0, body: timedOut }, false],
  ["answers that something else timed out", { status: 500, body: `[-]etcd failed: request ${timedOut}` }, true],
])("whether a leader goes on with its work when its only API server %s", async (_, health, goesOn) => {
  await up();
  const { outside } = world.machines.get("control-0").system;
  const { request } = outside;
  outside.request = (asked) => (/:6443\/(readyz|livez)/.test(asked.url) ? health : request(asked));
  const binding = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/keelson:admins";

  world.kubernetes.applied.delete(binding);
  world.machines.get("control-0").agent.kill();
  await world.clock.advance(120_000);

  expect(world.kubernetes.applied.has(binding)).toBe(goesOn);
});

describe("repair", () => {
  test("up puts back what was deleted or changed a moment ago, and each is an event, also after a restart", async () => {
    const binding = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/keelson:admins";
    const corefile = "/api/v1/namespaces/kube-system/configmaps/coredns";
    const { applied } = world.kubernetes;
    await up();
    expect(await repairs()).toEqual([]);
    applied.delete(binding);
    await up();
    expect(applied.has(binding)).toBe(true);

    world.kubernetes.put(corefile, { ...applied.get(corefile), data: { Corefile: "" } });
    world.machines.get("control-0").agent.kill();
    await up();
    expect(await repairs()).toEqual([
      "put back ClusterRoleBinding keelson:admins, which had been deleted",
      "put back ConfigMap kube-system/coredns, which had been changed",
    ]);
  });

  test("a deleted Node comes back with the labels that its kubelet gives it", async () => {
    await up();
    const { labels } = world.kubernetes.nodes.get("workers-0").metadata;
    world.kubernetes.deleteNode("workers-0");
    await world.clock.advance(5000);
    await world.ready();
    expect(world.kubernetes.nodes.get("workers-0").metadata.labels).toEqual(labels);
    expect(await repairs()).toEqual([expect.stringContaining("the Node workers-0")]);
  });

  test("a label that was taken off is an event, and one that the file changes is not", async () => {
    await up();
    const node = structuredClone(world.kubernetes.nodes.get("workers-0"));
    delete node.metadata.labels.tier;
    world.kubernetes.putNode(node);
    await up();
    const changed = specOf();
    changed.nodeGroups.workers.labels.tier = "db";
    await world.up(changed);
    expect(await repairs()).toEqual(["put back label tier on node workers-0"]);
  });

  test("the local class is the default only until the user says otherwise", async () => {
    const annotation = "storageclass.kubernetes.io/is-default-class";
    const { classes } = world.kubernetes.storage;
    await up();
    expect(classes.get("local").metadata.annotations[annotation]).toBe("true");
    classes.get("local").metadata.annotations = {};
    classes.set("fast", { metadata: { name: "fast", annotations: { [annotation]: "true" } } });
    await up();
    // The leader also applies its objects again unasked, about once a minute.
    await world.clock.advance(120_000);
    expect(classes.get("local").metadata.annotations).toEqual({});
    classes.delete("local");
    await up();
    expect(classes.get("local").metadata.annotations[annotation]).toBe("false");
  });
});

describe("drains", () => {
  test("a pod that keeps landing on the node is evicted once, also across a restart of the leader", async () => {
    const { pods } = world.kubernetes;
    await up();
    pods.addTolerant("limpet", "workers-0");
    pods.add("guarded", "workers-0", { budget: "guard" });
    await world.change("Clusters.RemoveMachine", { cluster, machine: "workers-0" });
    await world.until(() => pods.evicted.includes("limpet"), 60_000);
    world.machines.get("control-0").agent.kill();
    await world.clock.advance(10_000);
    pods.get("guarded").budget = undefined;
    await world.ready();
    expect(pods.evicted.filter((name) => !name.startsWith("coredns"))).toEqual(["limpet", "guarded"]);
  });

  test("an upgrade's plan lists the user's pods that would be lost, and no others", async () => {
    const { pods } = world.kubernetes;
    await world.up(specOf({ version: "1.33" }));
    pods.addBare("loner", "workers-0");
    pods.addScratch("cache", "control-0");
    pods.addTolerant("web", "workers-0");
    pods.add("done", "workers-0", { status: { phase: "Succeeded" } });
    const spec = { name: cluster, ...specOf({ version: "1.34" }) };
    const { changes } = await world.call("Clusters.Apply", { spec, dryRun: true });
    expect(changes.filter(({ kind }) => kind === "pod").map(({ name }) => name)).toEqual([
      "default/cache",
      "default/loner",
    ]);
  });
});

describe("DNS", () => {
  const setResolver = (machine, address) =>
    world.machines.get(machine).system.files.set("/etc/resolv.conf", `nameserver ${address}\n`);
  const forwarding = () =>
    /forward \. (.*)/.exec(
      world.kubernetes.applied.get("/api/v1/namespaces/kube-system/configmaps/coredns").data.Corefile,
    )?.[1];

  test("pods borrow another node's resolver for as long as their own has none that they can reach", async () => {
    await up();
    expect(forwarding()).toBeUndefined();
    setResolver("control-0", "127.0.0.1");
    setResolver("workers-0", "192.0.2.53");
    await up();
    expect(forwarding()).toBe("192.0.2.53");
    setResolver("control-0", "192.0.2.54");
    await up();
    expect(forwarding()).toBe("/etc/resolv.conf");
  });

  test("pods are replaced when a host gets another resolver, since they keep the one that they were made with", async () => {
    const pods = () => world.kubernetes.pods.dns.map(({ metadata }) => metadata.name);
    await up();
    for (const machine of ["control-0", "workers-0"]) setResolver(machine, "192.0.2.53");
    await up();
    const before = pods();
    setResolver("workers-0", "192.0.2.54");
    await up();
    expect([pods().length, pods().filter((name) => before.includes(name))]).toEqual([2, []]);
  });

  test("a refusal to create its pods is passed on, even while older pods answer", async () => {
    await up();
    world.kubernetes.creationFault = { reason: "FailedCreate", message: "exceeded quota: no-pods" };
    setResolver("control-0", "192.0.2.53");
    const expected = "waiting for the CoreDNS pods to be created (FailedCreate: exceeded quota: no-pods)";
    const status = await world.until((each) => unit(each, "coredns/0").message === expected, 120_000);
    expect(status.state).not.toBe("ready");
  });
});
