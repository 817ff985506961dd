/** Pods that use their service account without pause, to show that an operation locks none out. */
import { expect } from "vitest";
import { type Cluster, serverPodSpec, serviceOf } from "./cluster.ts";
import { eventually } from "./site.ts";

const account = "/var/run/secrets/kubernetes.io/serviceaccount";

/**
 * Asks four times a second, and prints a line for each answer. As any client does, it tries again while an API server
 * restarts, for `patience` milliseconds. A 401 is final.
 */
const pollingScript = `
  const [url, patience] = process.argv.slice(1);
  const once = () => fetch(url, { headers: { connection: "close" }, signal: AbortSignal.timeout(5000) })
    .then(async (response) => (await response.text(), response.status), (error) => error.message);
  const pause = () => new Promise((wake) => setTimeout(wake, 250));
  (async () => {
    for (;; await pause()) {
      const start = Date.now();
      let answer = await once();
      while (answer !== 200 && answer !== 401 && Date.now() - start < patience) answer = await pause().then(once);
      console.log(answer + " " + (Date.now() - start) + " " + new Date().toISOString());
    }
  })();`;

/** `kubectl proxy` is a long-lived client-go. Without this gate it reads `ca.crt` once, as every release before 1.36 does. */
function proxyPodSpec(kubectl, prelude = "") {
  const spec = serverPodSpec({
    nodeSelector: { "kubernetes.io/hostname": "control-0" },
    tolerations: [{ operator: "Exists", effect: "NoSchedule" }],
    volumes: [{ name: "kubectl", hostPath: { path: kubectl, type: "File" } }],
  });
  Object.assign(spec.containers[0], {
    command: ["sh", "-c", `${prelude}exec /kubectl proxy --address=0.0.0.0 --port=8080 --accept-hosts=.*`],
    env: [{ name: "KUBE_FEATURE_ClientsAllowCARotation", value: "false" }],
    volumeMounts: [{ name: "kubectl", mountPath: "/kubectl" }],
    readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
    lifecycle: { preStop: { exec: { command: ["sleep", "5"] } } },
  });
  return spec;
}

/** This client verifies no server, so only its token matters. */
const tokenOnly = JSON.stringify({
  clusters: [{ name: "a", cluster: { server: "https://kubernetes.default", "insecure-skip-tls-verify": true } }],
  users: [{ name: "a", user: { tokenFile: `${account}/token` } }],
  contexts: [{ name: "a", context: { cluster: "a", user: "a" } }],
  "current-context": "a",
});

/** Starts the Deployment `client`, and the pod `bare`, which nothing can restart. The busybox image must be loaded. */
export async function startApiClients(cluster: Cluster, patience: number) {
  const wrapper = await cluster.on("control-0", "cat", "/opt/keelson/bin/kubectl");
  const kubectl = await cluster.on("control-0", "readlink", "-f", /exec (\S+)/.exec(wrapper)[1]);
  const labels = { app: "client" };
  const template = { metadata: { labels }, spec: proxyPodSpec(kubectl) };
  await cluster.apply(
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name: "client" },
      spec: { selector: { matchLabels: labels }, template },
    },
    {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "bare", labels: { app: "bare" } },
      spec: proxyPodSpec(kubectl, `echo '${tokenOnly}' > /config; export KUBECONFIG=/config; `),
    },
    serviceOf("client"),
    serviceOf("bare"),
  );
  const names = ["client", "bare"];
  const node = ["/opt/keelson/agent/node", "-e"];
  for (const name of names) {
    // Any account may read this, and no request without one.
    const url = `http://${(await cluster.get("service", name)).spec.clusterIP}/api`;
    const askOnce =
      "fetch(process.argv[1], { signal: AbortSignal.timeout(2000) }).then(({ ok }) => process.exit(+!ok))";
    await eventually(() => cluster.on("control-0", ...node, askOnce, url), 60_000);
    const asService = ["systemd-run", `--unit=poll-${name}`, `--property=StandardOutput=file:/run/${name}.out`];
    await cluster.on("control-0", ...asService, ...node, pollingScript, url, `${patience}`);
  }
  const answersOf = async (name) => (await cluster.on("control-0", "cat", `/run/${name}.out`)).split("\n").slice(0, -1);
  return {
    /** Returns the longest that each had to wait for an answer, in milliseconds. */
    async expectNeverRefused() {
      const waits = {};
      for (const name of names) {
        const count = (await answersOf(name)).length;
        await eventually(async () => expect((await answersOf(name)).length, name).toBeGreaterThan(count + 2), 30_000);
        const answers = await answersOf(name);
        expect(answers.filter((line) => !line.startsWith("200 ")).slice(0, 10), name).toEqual([]);
        waits[name] = Math.max(...answers.map((line) => Number(line.split(" ")[1])));
      }
      return waits;
    },
  };
}
