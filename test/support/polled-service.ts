/** A Service that is asked without pause from a control plane, to show that an operation drops no request. */
import { expect } from "vitest";
import { type Cluster, serverPodSpec, serviceOf } from "./cluster.ts";
import { eventually } from "./site.ts";

/** Asks twenty times a second, each time on a new connection, and prints a line for each answer. */
const pollingScript = `
  const ask = () => require("http").get(process.argv[1], { agent: false, timeout: 10000 }, (response) => console.log(response.resume().statusCode))
    .on("timeout", function () { this.destroy(new Error("timeout")); })
    .on("error", (error) => console.log(new Date().toISOString(), error.message))
    .on("close", () => setTimeout(ask, 50));
  ask();`;

export const budgetOf = (app, minAvailable) => ({
  apiVersion: "policy/v1",
  kind: "PodDisruptionBudget",
  metadata: { name: app },
  spec: { minAvailable, selector: { matchLabels: { app } } },
});

export async function deployWeb(cluster: Cluster) {
  await cluster.loadImage();
  const labels = { app: "web" };
  const spec = serverPodSpec({
    topologySpreadConstraints: [
      {
        maxSkew: 1,
        topologyKey: "kubernetes.io/hostname",
        whenUnsatisfiable: "ScheduleAnyway",
        labelSelector: { matchLabels: labels },
      },
    ],
  });
  // As any Service needs: a pod goes on answering until every node has heard that it is leaving.
  spec.containers[0].lifecycle = { preStop: { exec: { command: ["sleep", "8"] } } };
  const deployment = {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "web" },
    spec: { replicas: 2, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
  await cluster.apply(deployment, serviceOf("web"), budgetOf("web", 1));
  await cluster.kubectl("rollout", "status", "deployment/web", "--timeout=180s");
}

/** Deploys the Service `web`, and starts to poll it. The poller is a service, so that it outlasts a controller. */
export async function startPolledService(cluster: Cluster) {
  await deployWeb(cluster);
  const url = `http://${(await cluster.get("service", "web")).spec.clusterIP}`;
  const node = ["/opt/keelson/agent/node", "-e"];
  const askOnce = "fetch(process.argv[1], { signal: AbortSignal.timeout(2000) })";
  await eventually(() => cluster.on("control-0", ...node, askOnce, url));
  const output = "/run/poller.out";
  const asService = ["systemd-run", "--unit=poller", `--property=StandardOutput=file:${output}`];
  await cluster.on("control-0", ...asService, ...node, pollingScript, url);
  const answers = async () => (await cluster.on("control-0", "cat", output)).split("\n").slice(0, -1);
  return {
    async expectStillAnswering() {
      const count = (await answers()).length;
      await eventually(async () => expect((await answers()).length).toBeGreaterThan(count + 5));
      expect((await answers()).filter((answer) => answer !== "200")).toEqual([]);
    },
    async stop() {
      await cluster.site.try("exec", cluster.name, "control-0", "--", "systemctl", "stop", "poller");
    },
  };
}
