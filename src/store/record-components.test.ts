import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { FakeClock } from "../testing/fake-clock.ts";
import { Keyring, WrongKey } from "./keyring.ts";
import { sqliteDatabase } from "./sqlite.ts";
import { Store } from "./store.ts";

const keyring = new Keyring(Buffer.alloc(32));
const blob = { sha256: "0".repeat(64), size: 1 };
const at = (kubernetes) => ({
  kubernetes,
  etcd: "3.4.16",
  coredns: "1.8.4",
  containerd: "host",
  runc: "host",
  cni: "host",
  pause: "1",
});

/** Returns a database of format 4 that holds this cluster. */
async function storeOf(cluster, apiServer) {
  const sqlite = new DatabaseSync(":memory:");
  const store = await Store.open(sqliteDatabase(sqlite), keyring, new FakeClock());
  await store.transact("uuid", "controller", (draft) => {
    draft.put("cluster", "", cluster);
    if (apiServer) draft.put("artifact", `kube-apiserver@${cluster.spec.version}`, apiServer);
  });
  sqlite.exec("delete from migrations where number > 4");
  return sqlite;
}

const open = (sqlite, key = keyring) => Store.open(sqliteDatabase(sqlite), key, new FakeClock());

test.each([
  ["a settled cluster", "1.31.4", "1.31.4", { blob }, { running: at("1.31.4"), ahead: [] }],
  ["a cluster that was never ready", "1.34.3", undefined, {}, { running: at("1.34.3"), ahead: [] }],
  [
    "an upgrade under way",
    "1.34.3",
    "1.33.4",
    { builds: { amd64: blob } },
    { running: at("1.34.3"), previous: at("1.33.4"), ahead: [], snapshot: "before-1.34.3" },
  ],
  ["an upgrade with nothing fetched", "1.34.3", "1.33.4", {}, { running: at("1.33.4"), ahead: [at("1.34.3")] }],
  ["a swarm", undefined, "packaged", undefined, undefined],
])("the migration records %s, and changes nothing else", async (_, version, readyVersion, apiServer, components) => {
  const cluster = { name: "old", spec: { version }, readyVersion };
  const store = await open(await storeOf(cluster, apiServer));
  expect(store.cluster("uuid").cluster).toEqual({ ...cluster, components });
});

test("the wrong key migrates nothing, and the right one still can", async () => {
  const sqlite = await storeOf({ spec: { version: "1.34.3" } }, {});
  await expect(open(sqlite, new Keyring(Buffer.alloc(32, 1)))).rejects.toThrow(WrongKey);
  expect((await open(sqlite)).cluster("uuid").cluster.components.running).toEqual(at("1.34.3"));
});
