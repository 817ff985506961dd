import { expect, test, vi } from "vitest";
import { entriesOf, loadSeed } from "./load.ts";

const role = (name) => ({
  kind: "ClusterRole",
  metadata: { name, uid: "from-the-seed", creationTimestamp: "2020-01-02T03:04:05Z", annotations: { note: "é" } },
});
const answerOf = (...names) =>
  JSON.stringify({
    kvs: names.map((name) => ({
      key: btoa(`/registry/clusterroles/${name}`),
      value: Buffer.from(JSON.stringify(role(name))).toString("base64"),
    })),
  });
const hostWith = (seed, status) => ({
  read: () => seed,
  now: () => 0,
  request: vi.fn(async () => ({ status, body: "{}" })),
});

test("each cluster's objects have ids and times of their own", () => {
  const seed = `${answerOf("admin", "view")}\n{"header":{}}\n`;
  const now = Date.parse("2030-06-07T08:09:10.500Z");
  const entries = [...entriesOf(seed, now), ...entriesOf(seed, now)];
  const objects = entries.map(([, value]) => JSON.parse(value));
  expect(entries[1][0]).toBe("/registry/clusterroles/view");
  expect(new Set(["from-the-seed", ...objects.map(({ metadata }) => metadata.uid)]).size).toBe(5);
  expect(objects[0].metadata).toMatchObject({ creationTimestamp: "2030-06-07T08:09:10Z", annotations: { note: "é" } });
});

test("the seed goes in transactions that etcd takes, and none of them replaces a key", async () => {
  const host = hostWith(answerOf(...Array.from({ length: 200 }, (_, index) => `role-${index}`)), 200);
  await loadSeed(host, {});
  const transactions = host.request.mock.calls.map(([{ body }]) => JSON.parse(body));
  expect(transactions.map(({ success }) => success.length)).toEqual([128, 72]);
  for (const { compare, success } of transactions) {
    const absent = success.map(({ requestPut }) => ({ key: requestPut.key, target: "CREATE", createRevision: 0 }));
    expect(compare).toMatchObject(absent);
  }
});

test.each([
  ["no seed", undefined, 0],
  ["a seed that was cut short", answerOf("admin").slice(0, 40), 0],
  ["a damaged object", JSON.stringify({ kvs: [{ key: btoa("a"), value: btoa("{") }] }), 0],
  ["an etcd that refuses it", answerOf("admin"), 1],
])("with %s, the cluster is founded all the same", async (_, seed, requests) => {
  const host = hostWith(seed, 503);
  await loadSeed(host, {});
  expect(host.request).toHaveBeenCalledTimes(requests);
});
