/** The end point that every contender runs to: three nodes are Ready, and a pod has resolved a name. */
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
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

async function until<T>(what: string, look: () => Promise<T | false | undefined>): Promise<T> {
  let failure: unknown;
  for (const deadline = Date.now() + 180_000; Date.now() < deadline; await sleep(100)) {
    const found = await look().catch((error: unknown) => {
      failure = error;
    });
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what}: ${failure}`);
}

/** It needs no image of its own: busybox comes from the cache, which every machine has mounted. */
function probe(busybox: Blob): object {
  const script =
    "until busybox timeout 0.3 busybox nslookup -type=a kubernetes.default.svc.cluster.local; do busybox sleep 0.05; done; echo resolved";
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
}

/** Returns once this many nodes are Ready. */
export async function untilReady(find: Find, nodes: number): Promise<Kubernetes> {
  const access = await until("a kubeconfig", async () => {
    const found = find();
    return (
      found &&
      existsSync(found.path) && { ...(await readKubeconfig(found.path)), server: `https://${found.address}:6443` }
    );
  });
  const api = new Kubernetes({ request, watch: () => undefined }, access);
  await until("the nodes", async () => (await api.list<Node>("/api/v1/nodes")).filter(isReady).length === nodes);
  return api;
}

/** Returns the seconds until the fourth node is Ready, whether or not the command that adds it has ended by then. */
export async function timeJoin(find: Find, add: () => Promise<unknown>): Promise<number> {
  const [seconds] = await Promise.all([secondsOf(() => untilReady(find, 4)), add()]);
  return seconds;
}

/** Returns the moment at which the nodes were Ready. */
export async function crossFinishLine(find: Find, busybox: Blob): Promise<number> {
  const api = await untilReady(find, 3);
  const readyAt = performance.now();
  await until("the pod to be accepted", () => api.create(pods, probe(busybox)));
  await until("a name to resolve", async () => (await api.text(`${pods}/probe/log`)).includes("resolved"));
  return readyAt;
}
