/** A client that writes without pause, and tries each API server in turn, as one behind a balancer would. */
import { setTimeout as pause } from "node:timers/promises";
import { expect } from "vitest";
import type { Cluster } from "./cluster.ts";
import { ask } from "./signing-request.ts";
import { eventually } from "./site.ts";

export async function startWriter(cluster: Cluster) {
  const { clusters, users } = await cluster.site.json("kubeconfig", cluster.name);
  const decoded = (text) => Buffer.from(text, "base64");
  const access = {
    ca: decoded(clusters[0].cluster["certificate-authority-data"]),
    method: "POST",
    headers: { "content-type": "application/json", authorization: `Bearer ${users[0].user.token}` },
  };
  const written = [];
  const failures = [];
  let isStopped = false;

  async function write(name) {
    const body = JSON.stringify({ metadata: { name, labels: { writer: "test" } } });
    const answers = [];
    for (const { cluster: each } of clusters) {
      const url = `${each.server}/api/v1/namespaces/default/configmaps`;
      const answer = await ask(url, { ...access, signal: AbortSignal.timeout(30_000) }, body).catch(String);
      // A conflict means that the try before this one got through, though its answer did not.
      if ([201, 409].includes(answer.status)) return written.push(name);
      answers.push(answer);
    }
    failures.push({ name, at: new Date(), answers });
  }

  const writing = (async () => {
    for (let serial = 0; !isStopped; await pause(200)) await write(`write-${serial++}`);
  })();

  return {
    async expectNoneFailedOrLost() {
      const count = written.length;
      await eventually(() => expect(written.length).toBeGreaterThan(count));
      expect(failures).toEqual([]);
      const acknowledged = written.map((name) => `configmap/${name}`);
      const found = new Set((await cluster.kubectl("get", "configmaps", "--output=name")).split("\n"));
      expect(acknowledged.filter((name) => !found.has(name))).toEqual([]);
    },
    async stop() {
      isStopped = true;
      await writing;
    },
  };
}
