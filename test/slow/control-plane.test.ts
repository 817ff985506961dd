/** What the control plane puts back, explains and refuses to replace, on one cluster and on its restored copy. */
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster, serverPodSpec } from "../support/cluster.ts";
import { outsideAddress, startResolver, stopResolver } from "../support/outside-resolver.ts";
import { eventually, Site } from "../support/site.ts";

const site = new Site({ KEELSON_PASSPHRASE: "correct horse" });
const depot = new Cluster(site, specOf("depot"));
const patience = 90_000;

const up = () => site.run("up", depot.file, "--timeout", "3m");
const pinnedTo = (node) => ({ nodeSelector: { "kubernetes.io/hostname": node } });
const podsOf = async (app) => (await depot.get("pods", `--selector=app=${app}`)).items;

function deploymentOf(app, more) {
  const labels = { app };
  const template = { metadata: { labels }, spec: serverPodSpec({ terminationGracePeriodSeconds: 1, ...more }) };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: app },
    spec: { replicas: 1, selector: { matchLabels: labels }, template },
  };
}

const rolledOut = (app) => depot.kubectl("rollout", "status", `deployment/${app}`, `--timeout=${patience}ms`);

/** A Deployment on `node` with a claim of the same name, to which it has written. */
async function keepNotes(name, node) {
  const volumes = [{ name: "data", persistentVolumeClaim: { claimName: name } }];
  const deployment = deploymentOf(name, { ...pinnedTo(node), volumes });
  deployment.spec.template.spec.containers[0].volumeMounts = [{ name: "data", mountPath: "/data" }];
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } };
  await depot.apply({ apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name }, spec }, deployment);
  await rolledOut(name);
  await depot.inPod(`deployment/${name}`, "sh", "-c", "echo precious > /data/note");
}

async function expectLost(name) {
  await eventually(async () => expect((await depot.get("pvc", name)).status.phase).toBe("Lost"), patience);
  await eventually(async () => expect(await depot.keelson("why")).toContain(`claim default/${name} is Lost`), patience);
}

/** The pod is deleted, so that what is seen is what Kubernetes does with a new one. */
async function expectNoPodStarts(name) {
  await depot.kubectl("delete", "pods", `--selector=app=${name}`);
  await eventually(async () => {
    const messages = (await podsOf(name)).map(({ status }) => status.conditions?.[0].message);
    expect(messages).toEqual([expect.stringContaining("bound to non-existent persistentvolume")]);
  }, patience);
}

async function expectPlanNames(claim, ...command) {
  const { code, stderr } = await site.try(...command);
  expect([code, stderr]).toEqual([2, expect.stringContaining(`default/${claim}`)]);
}

beforeAll(async () => {
  await depot.up();
  await depot.loadImage();
});

afterEach(async ({ task }) => {
  if (task.result?.state !== "fail") return;
  console.log((await site.try("why", "depot")).stdout, (await site.try("events", "depot", "--lines", "25")).stdout);
  console.log(await depot.kubectl("get", "pods,pvc,pv", "--all-namespaces", "--output=wide").catch(String));
});

afterAll(() => site.close());

describe("objects", () => {
  test("up puts back a deleted object at once, with an event", async () => {
    await up();
    await depot.kubectl("delete", "--wait=false", "clusterrolebinding", "keelson:node-clients", "keelson:admins");
    await up();
    expect((await depot.get("clusterrolebinding", "keelson:node-clients")).roleRef.name).toBe("system:node-proxier");
    expect((await depot.events()).filter((event) => /put back [A-Z]/.test(event))).toEqual([
      "control/0: put back ClusterRoleBinding keelson:node-clients, which had been deleted",
      "control/0: put back ClusterRoleBinding keelson:admins, which had been deleted",
    ]);
  });

  test("the local class stays out of the way once the user says that it is not the default", async () => {
    const annotation = "storageclass.kubernetes.io/is-default-class";
    await depot.kubectl("annotate", "--overwrite", "storageclass", "local", `${annotation}=false`);
    await up();
    expect((await depot.get("storageclass", "local")).metadata.annotations[annotation]).toBe("false");
    await depot.kubectl("annotate", "--overwrite", "storageclass", "local", `${annotation}=true`);
  });

  test("a deleted Node comes back whole, and takes a pod with a claim", async () => {
    const { metadata, spec } = await depot.get("node", "workers-0");
    await depot.kubectl("delete", "node", "workers-0");
    await eventually(async () => {
      const node = await depot.get("node", "workers-0");
      expect([node.metadata.labels, node.metadata.annotations, node.spec]).toEqual([
        metadata.labels,
        metadata.annotations,
        spec,
      ]);
    }, patience);
    await keepNotes("memo", "workers-0");
    expect(await depot.events()).toContainEqual(expect.stringContaining("put back the Node workers-0"));
  });

  test("when Kubernetes refuses to create a DNS pod, why gives its reason", async () => {
    const inSystem = (...args) => depot.kubectl("--namespace=kube-system", ...args);
    await inSystem("create", "quota", "no-pods", "--hard=pods=0");
    try {
      await eventually(async () => expect(await inSystem("get", "quota", "no-pods")).toContain("/0"), patience);
      await inSystem("delete", "--wait=false", (await inSystem("get", "pods", "--output=name")).split("\n")[0]);
      const reason = /CoreDNS pods to be created \(FailedCreate: .*exceeded quota: no-pods/;
      await eventually(async () => expect(await depot.keelson("why")).toMatch(reason), patience);
    } finally {
      await inSystem("delete", "quota", "no-pods");
    }
    await up();
  });
});

describe("outside names", () => {
  const machines = ["control-0", "workers-0", "workers-1"];

  beforeAll(() => depot.runPod("asker", "workers-0"));

  async function expectResolvedByEveryPod(name) {
    const { items } = await depot.get("pods", "--namespace=kube-system", "--selector=k8s-app=kube-dns");
    const serving = items.filter(({ metadata }) => !metadata.deletionTimestamp);
    expect(serving.some(({ spec }) => spec.nodeName.startsWith("workers"))).toBe(true);
    for (const { status } of serving)
      expect(await depot.inPod("asker", "nslookup", "-type=a", name, status.podIP)).toContain(outsideAddress);
  }

  test("resolve through every pod when each host's only resolver is on its loopback", async () => {
    await Promise.all(machines.map((machine) => startResolver(depot, machine, "127.0.0.1")));
    await up();
    await expectResolvedByEveryPod("first.outside.test.");
  });

  test("resolve through every pod when only one host can resolve them", async () => {
    await Promise.all(machines.map((machine) => stopResolver(depot, machine)));
    const { address } = (await depot.status()).machines.find(({ name }) => name === "control-0");
    await startResolver(depot, "control-0", address);
    await up();
    await expectResolvedByEveryPod("second.outside.test.");
    expect((await depot.get("daemonsets", "--namespace=kube-system")).items).toEqual([]);
  });
});

describe("volumes", () => {
  beforeAll(() => keepNotes("ledger", "workers-0"));

  test("a claim whose directory vanishes is Lost, and is bound again when the data comes back", async () => {
    const directory = `/var/lib/keelson/runtime/volumes/${(await depot.get("pvc", "ledger")).spec.volumeName}`;
    await depot.on("workers-0", "mv", directory, "/var/lib/keelson/runtime/aside");
    await up();
    await expectLost("ledger");
    await expectNoPodStarts("ledger");
    await depot.on("workers-0", "test", "!", "-e", directory);

    await depot.on("workers-0", "mv", "/var/lib/keelson/runtime/aside", directory);
    await up();
    await rolledOut("ledger");
    expect(await depot.inPod("deployment/ledger", "cat", "/data/note")).toBe("precious");
  });

  test("the plans that would erase a claim name it", async () => {
    await keepNotes("diary", "workers-1");
    await expectPlanNames("diary", "remove-machine", "depot", "workers-1");
    await expectPlanNames("diary", "scale", "depot", "workers", "1");
    await expectPlanNames("diary", "down", "depot");
  });

  test("a drain ends though a pod keeps landing on the node, and the claim that was there is then Lost", async () => {
    await depot.apply(deploymentOf("limpet", { ...pinnedTo("workers-1"), tolerations: [{ operator: "Exists" }] }));
    await rolledOut("limpet");
    await depot.keelson("remove-machine", "workers-1", "--yes", "--timeout", "2m");
    depot.spec.nodeGroups.workers.count = 1;
    await expectLost("diary");
    await expectNoPodStarts("diary");
    expect((await depot.get("pvc", "ledger")).status.phase).toBe("Bound");
  });

  test("after a restore a claim is Lost, and no pod starts on it", async () => {
    await depot.keelson("backup", "depot.backup");
    await depot.keelson("down", "--yes");
    const { code, stderr } = await site.try("restore", "depot.backup", "--yes", "--timeout", "5m");
    expect([code, stderr]).toEqual([0, expect.stringContaining("default/ledger")]);
    await depot.connect();
    await expectLost("ledger");
    await expectNoPodStarts("ledger");
    expect(await depot.on("workers-0", "find", "/var/lib/keelson/runtime", "-maxdepth", "2", "-name", "pvc-*")).toBe(
      "",
    );
  });
});
