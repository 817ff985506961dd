import { expect, test } from "vitest";
import { needsStorage, storageFor } from "./storage.ts";

const specWith = (operators, type = "local") => ({ provider: { type }, operators });

test("a Juju charm needs storage by Juju's rule, and an SDK charm if it says so", () => {
  const versions = [undefined, "2.7.9", "2.8.0-beta1", "2.8.0", "2.10.0", "3.0-beta1"];
  expect(versions.map((minJujuVersion) => needsStorage({ kind: "juju", minJujuVersion }))).toEqual([
    true,
    true,
    true,
    false,
    false,
    false,
  ]);
  expect([{}, { operatorStorage: true }].map((meta) => needsStorage({ kind: "sdk", ...meta }))).toEqual([false, true]);
});

test("a name is a pool, else a provider, else a storage class", () => {
  const storagePools = { tmpfs: { provider: "kubernetes", attributes: { "storage-class": "ssd" } } };
  expect(storageFor(specWith({ storage: "tmpfs", storagePools })).attributes).toEqual({ "storage-class": "ssd" });
  expect(storageFor(specWith({ storage: "tmpfs" })).provider).toBe("tmpfs");
  expect(storageFor(specWith({ storage: "other" }), "kubernetes").attributes).toEqual({ "storage-class": "other" });
  expect(() => storageFor(specWith({ storage: "loop" }))).toThrow(expect.objectContaining({ code: "invalid" }));
});

test("a pool that is asked for must exist, and only Keelson's own clusters have a default", () => {
  expect(() => storageFor(specWith({}), "fast")).toThrow('getting operator storage parameters: pool "fast" not found');
  expect(() => storageFor(specWith(undefined, "existing"))).toThrow("no operator storage defined");
});
