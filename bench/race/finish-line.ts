/** The end point that every contender runs to: three nodes are Ready, and a pod has resolved a name. */
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Event } from "kubernetes-types/core/v1.js";
import { Kubernetes } from "../../src/clients/kubernetes/client.ts";
import { isReady, type Node } from "../../src/clients/kubernetes/objects.ts";
import { request } from "../../src/host/http.ts";
import { machinePaths } from "../../src/host/paths.ts";
import type { Blob } from "../../src/model/state/entities.ts";
import { readKubeconfig } from "../../src/providers/existing/kubeconfig.ts";
import { pauseImage } from "../../src/releases/images.ts";
import { secondsOf } from "../figures.ts";
import { versions } from "../versions.ts";

const pods = "/api/v1/namespaces/default/pods";

/** Looking costs the cluster processor time, so each `interval` is no shorter than its figure needs. */
async function until<T>(what: string, interval: number, look: () => Promise<T | false | undefined>): Promise<T> {
  let failure: unknown;
  for (const deadline = Date.now() + 90_000; Date.now() < deadline; await sleep(interval)) {
    failure = "not yet";
    const found = await look().catch((error: unknown) => {
      failure = error;
    });
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what}: ${failure}`);
}

/** It needs no image of its own: busybox comes from the cache, which every machine has mounted. */
function probe(busybox: Blob): object {
  // A question that is lost would cost seconds, so no try waits for the one before it.
  const lookUp =
    "busybox nslookup -type=a kubernetes.default.svc.cluster.local >/dev/null 2>&1 && echo resolved && kill -TERM 1";
  const script = `trap exit TERM; while :; do (${lookUp}) & busybox sleep 0.1; done`;
  const container = {
    name: "probe",
    image: pauseImage(versions.pause),
    imagePullPolicy: "Never",
    command: ["/bin/busybox", "sh", "-c", script],
    volumeMounts: [{ name: "busybox", mountPath: "/bin/busybox" }],
  };
  const volumes = [{ name: "busybox", hostPath: { path: `${machinePaths.sharedBlobs}/${busybox.sha256}` } }];
  const spec = { containers: [container], volumes, restartPolicy: "Never", automountServiceAccountToken: false };
  return { apiVersion: "v1", kind: "Pod", metadata: { name: "probe" }, spec };
}

/** This gives the kubeconfig's path and the server's address, once they are known. */
export type Find = () => { path: string; address: string } | undefined;

/** These are a contender's times in seconds. */
export interface Result {
  readonly ready: number;
  readonly resolved: number;
  /** This runs from the command that adds a fourth node until that node is Ready. */
  readonly joined: number;
  /** This is the same for the two nodes that join the moment that `kubeadm init` has ended. */
  readonly joinedAtOnce?: number;
}

/** Returns once this many nodes are Ready. */
export async function untilReady(find: Find, nodes: number, interval: number): Promise<Kubernetes> {
  const access = await until("a kubeconfig", 100, async () => {
    const found = find();
    return (
      found &&
      existsSync(found.path) && { ...(await readKubeconfig(found.path)), server: `https://${found.address}:6443` }
    );
  });
  const api = new Kubernetes({ request, watch: () => undefined }, access);
  await until(
    "the nodes",
    interval,
    async () => (await api.list<Node>("/api/v1/nodes")).filter(isReady).length === nodes,
  );
  return api;
}

/** Returns the seconds until the fourth node is Ready, whether or not the command that adds it has ended by then. */
export async function timeJoin(find: Find, add: () => Promise<unknown>): Promise<number> {
  const [seconds] = await Promise.all([secondsOf(() => untilReady(find, 4, 50)), add()]);
  return seconds;
}

/** Returns the seconds since `start`, which is a time of day. The second figure is the time of the pod's own line in its log. */
export async function crossFinishLine(find: Find, busybox: Blob, start: number): Promise<Omit<Result, "joined">> {
  const api = await untilReady(find, 3, 200);
  const ready = (Date.now() - start) / 1000;
  await until("the pod to be accepted", 100, () => api.create(pods, probe(busybox)));
  try {
    const readLog = (): Promise<string> => api.text(`${pods}/probe/log?timestamps=true`);
    const time = await until("a name to resolve", 1000, async () => /^(\S+) resolved$/m.exec(await readLog())?.[1]);
    return { ready, resolved: (Date.parse(time) - start) / 1000 };
  } catch (error) {
    for (const { message } of await api.list<Event>("/api/v1/events?fieldSelector=type%3DWarning"))
      console.error(message);
    throw error;
  }
}
