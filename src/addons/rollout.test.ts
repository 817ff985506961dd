import { expect, test } from "vitest";
import { awaitDeployment } from "./rollout.ts";

const place = { name: "traefik", namespace: "traefik", labels: { app: "traefik" } };
const containers = [{ name: "traefik", args: ["--accessLog=true"] }];
const deployment = {
  kind: "Deployment",
  metadata: { ...place, generation: 1 },
  spec: { replicas: 1, template: { spec: { containers } } },
  status: { observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 0 },
};

const ranFor = (seconds) => ({
  terminated: { startedAt: new Date(0).toISOString(), finishedAt: new Date(seconds * 1000).toISOString() },
});

/** Returns what the leader says of the Deployment while its only pod, which has restarted twice, is not Ready. */
async function statusWith(container) {
  const pod = {
    metadata: { name: "traefik-a", namespace: "traefik" },
    spec: { containers },
    status: { phase: "Running", containerStatuses: [{ name: "traefik", restartCount: 2, ...container }] },
  };
  const api = {
    watch: () => undefined,
    get: async () => deployment,
    list: async (path) => (path.includes("/pods") ? [pod] : []),
    text: async () => "",
  };
  const site = { api, on: { name: "control" }, isLeader: true, hasExternalNetwork: false };
  return awaitDeployment(site, place, "addons.ingress.args").catch(({ status }) => status);
}

test.each([
  ["is waiting to start again", { state: { waiting: { reason: "CrashLoopBackOff" } }, lastState: ranFor(0) }],
  ["has just ended, after an earlier run that went well", { state: ranFor(1), lastState: ranFor(3600) }],
])("a pod that stops at once and %s is blamed on the file's flags", async (_, container) => {
  expect(await statusWith(container)).toMatchObject({
    kind: "blocked",
    message: "pod traefik/traefik-a keeps stopping",
    hint: "Check addons.ingress.args in the cluster file.",
  });
});

test.each([
  ["has not started again", { state: ranFor(3600), lastState: ranFor(0) }],
  ["is starting again", { state: { running: {} }, lastState: ranFor(3600) }],
])("a pod whose node has rebooted twice and that %s is only waited for", async (_, container) => {
  expect(await statusWith(container)).toMatchObject({ kind: "waiting" });
});
