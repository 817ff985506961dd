/** What must hold of a new cluster on every release. */
import { expect } from "vitest";
import type { Cluster } from "./cluster.ts";
import { eventually } from "./site.ts";

/** Asks the running programs themselves for their versions. */
export async function expectRuns(cluster: Cluster, { kubernetes, etcd, containerd }) {
  expect(await cluster.status()).toMatchObject({ state: "ready", version: kubernetes });
  expect(JSON.parse(await cluster.kubectl("get", "--raw=/version")).gitVersion).toBe(`v${kubernetes}`);
  const { items: nodes } = await cluster.get("nodes");
  expect(await cluster.readyNodes()).toHaveLength(2);
  for (const { status } of nodes) {
    expect(status.nodeInfo.kubeletVersion).toBe(`v${kubernetes}`);
    expect(status.nodeInfo.containerRuntimeVersion).toContain(`containerd://${containerd}`);
  }
  const [member] = JSON.parse(await cluster.on("control-0", "etcdctl", "endpoint", "status", "--write-out=json"));
  expect(member.Status.version).toBe(etcd);
}

/** A watch that names no resourceVersion first tells of what there is, and then of each change. */
export async function expectPlainWatchWorks(cluster: Cluster) {
  await cluster.kubectl("create", "namespace", "watched");
  await cluster.kubectl("create", "configmap", "earlier", "--namespace=watched");
  const watch = cluster.startKubectl("get", "--raw=/api/v1/namespaces/watched/configmaps?watch=true");
  const events = () =>
    watch.output.stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .map(({ type, object }) => `${type} ${object.metadata.name ?? object.message}`);
  try {
    await eventually(() => expect(events(), watch.output.stderr).toContain("ADDED earlier"), 60_000);
    await cluster.kubectl("delete", "configmap", "earlier", "--namespace=watched");
    await eventually(() => expect(events(), watch.output.stderr).toContain("DELETED earlier"), 60_000);
    expect(events().filter((event) => event.startsWith("ERROR"))).toEqual([]);
  } finally {
    watch.child.kill();
    await watch.ended;
  }
}
