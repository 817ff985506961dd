/** What a cluster writes while it is left alone: to the store, to etcd, and by starting services. */
import { setTimeout as sleep } from "node:timers/promises";
import type { ControllerInfo } from "../../src/rpc/session-methods.ts";
import type { SoakedCluster } from "./cluster.ts";

/** Kubernetes finishes with the last fault in this time, as by removing the pods of a node that has gone. */
const aftermathMs = 90_000;

/** Leases are renewed every few seconds, and a kubelet also writes its Node every five minutes. */
const isHeartbeat = (key: string): boolean => /^\/registry\/(leases|masterleases|peerserverleases|minions)\//.test(key);

/** Returns the keys that are written. Those that are deleted are left out, as old events expire all the time. */
async function watchEtcd(cluster: SoakedCluster, milliseconds: number): Promise<string[]> {
  const watch = `timeout ${milliseconds / 1000} etcdctl watch --prefix /registry --write-out=json || [ $? = 124 ]`;
  const lines = (await cluster.on("control-0", watch)).split("\n").filter(Boolean);
  return lines.flatMap((line) => {
    const { Events: events }: { Events: { type?: number; kv: { key: string } }[] } = JSON.parse(line);
    return events.filter(({ type }) => !type).map(({ kv }) => Buffer.from(kv.key, "base64").toString());
  });
}

/** Returns a line for each service, which changes whenever it is started. */
async function servicesOf(cluster: SoakedCluster): Promise<string[]> {
  const listing = "systemctl show --value --property=Id,InvocationID 'kube*' 'etcd*' 'containerd*' 'keelson-*'";
  const lines: string[] = [];
  for (const { name } of (await cluster.status()).machines) {
    const services = (await cluster.on(name, listing)).trim().split("\n\n");
    lines.push(...services.map((service) => `${name}: ${service.replace("\n", " ")}`));
  }
  return lines;
}

export async function writesDuring(
  cluster: SoakedCluster,
  milliseconds: number,
): Promise<{ heartbeats: number; others: string[] }> {
  const revision = async (): Promise<number> =>
    (await cluster.keelson<ControllerInfo>("controller", "status")).revision;
  await sleep(aftermathMs);
  const services = await servicesOf(cluster);
  // Each `exec` goes into the trail of what users did, so the store is counted from after this one has begun.
  const watching = watchEtcd(cluster, milliseconds);
  await sleep(5000);
  const before = await revision();
  const keys = await watching;
  const transactions = (await revision()) - before;
  const started = (await servicesOf(cluster)).filter((line) => !services.includes(line));
  return {
    heartbeats: keys.filter(isHeartbeat).length,
    others: [
      ...keys.filter((key) => !isHeartbeat(key)).map((key) => `etcd: ${key}`),
      ...started.map((line) => `started on ${line}`),
      ...(transactions > 0 ? [`the store: ${transactions} transactions`] : []),
    ],
  };
}
