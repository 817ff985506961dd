import { afterAll, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { eventually, Site } from "../support/site.ts";

const site = new Site();
const ha = new Cluster(site, specOf("ha", { workers: 1 }));
const unitsOf = async (application) => (await ha.status()).applications.find(({ name }) => name === application).units;
const renewedAt = async () =>
  Date.parse((await ha.get("lease", "workers-0", "--namespace=kube-node-lease")).spec.renewTime);
let kubeletStart;
let token;

beforeAll(async () => {
  await ha.up();
  await ha.kubectl("create", "configmap", "first", "--from-literal=a=b");
  kubeletStart = (await ha.startsOn("workers-0")).kubelet;
  token = await ha.tokenOf("workers-0", "kubelet");
});
afterAll(() => site.close());

test("one control plane becomes three, and an even count is refused", async () => {
  expect(await site.try("scale", "ha", "control", "2")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("odd count"),
  });
  await ha.keelson("scale", "control", "3");
  expect(await ha.etcdMembers("control-2")).toEqual(["control-0", "control-1", "control-2"]);
  expect((await site.json("kubeconfig", "ha")).contexts).toHaveLength(3);
});

test("with the first powered off, the worker stays Ready and writes succeed", async () => {
  const readySince = (await ha.get("node", "workers-0")).status.conditions.find(
    ({ type }) => type === "Ready",
  ).lastTransitionTime;
  await ha.keelson("local stop", "control-0");
  await ha.connect();
  await eventually(() => ha.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "second" } }));
  await eventually(async () =>
    expect((await unitsOf("control")).find(({ leader }) => leader).name).not.toBe("control/0"),
  );
  // By the time that Kubernetes has given up on the dead node, it would have given up on a worker that was cut off.
  await eventually(async () => expect(await ha.readyNodes()).not.toContain("control-0"));
  const noticedAt = Date.now();
  await eventually(async () => expect(await renewedAt()).toBeGreaterThan(noticedAt));
  const { conditions } = (await ha.get("node", "workers-0")).status;
  expect(conditions.find(({ type }) => type === "Ready")).toMatchObject({
    status: "True",
    lastTransitionTime: readySince,
  });
  expect((await ha.status()).state).toBe("degraded");
  expect(await ha.keelson("why")).toMatch(/control-0: stopped: powered off[\s\S]*--force --replace/);
});

test("with two off, the quorum is lost: that fails, names restore, and no member can be forced out", async () => {
  await ha.keelson("local stop", "control-1");
  await eventually(async () =>
    expect(await ha.keelson("why")).toMatch(/ha has failed:[\s\S]*lost its quorum[\s\S]*keelson restore/),
  );
  expect(await site.try("remove-machine", "ha", "control-0", "--force", "--replace", "--yes")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no quorum"),
  });
  await ha.keelson("local start", "control-1");
  await eventually(async () =>
    expect((await unitsOf("etcd")).slice(1).map(({ status }) => status)).toEqual(["active", "active"]),
  );
});

test("--force --replace brings back three members", async () => {
  await ha.keelson("remove-machine", "control-0", "--force", "--replace", "--yes");
  expect(await ha.etcdMembers("control-3")).toEqual(["control-1", "control-2", "control-3"]);
  await ha.connect();
  expect(await ha.readyNodes()).toEqual(["control-1", "control-2", "control-3", "workers-0"]);
});

test("three become one, with the data, the worker's token and its kubelet untouched", async () => {
  await ha.keelson("scale", "control", "1", "--yes");
  await ha.connect();
  expect(await ha.etcdMembers("control-1")).toEqual(["control-1"]);
  expect(await ha.readyNodes()).toEqual(["control-1", "workers-0"]);
  expect((await ha.get("configmaps", "first", "second")).items).toHaveLength(2);
  expect(await ha.tokenOf("workers-0", "kubelet")).toBe(token);
  expect((await ha.startsOn("workers-0")).kubelet).toBe(kubeletStart);
});
