/** What must hold of a new cluster on every release. */
import { expect } from "vitest";
import type { Cluster } from "./cluster.ts";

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
