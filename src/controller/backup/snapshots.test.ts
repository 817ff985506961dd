import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { Blobs } from "../../artifacts/blobs.ts";
import { Snapshot } from "../../model/state/state.ts";
import { readSnapshot, takeSnapshot } from "./snapshots.ts";

let directory;
let blobs;
beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), "keelson-snapshots-"));
  blobs = new Blobs(join(directory, "blobs"));
});
afterEach(() => rmSync(directory, { recursive: true }));

/** Each member has its unit's status, and the script that stands for its etcd. With none, a command runs as it is. */
function clusterOf(...members) {
  const state = new Snapshot();
  const spec = { name: "demo", engine: "kubernetes", provider: { type: "local" } };
  state.apply([{ kind: "cluster", id: "", value: { uuid: "uuid", name: "demo", spec } }]);
  const units = members.map(([status, script], number) => {
    const machine = `control-${number}`;
    state.apply([{ kind: "machine", id: machine, value: { name: machine, node: {}, script } }]);
    return { name: `etcd/${number}`, machine, status, life: "alive" };
  });
  const local = {
    power: async () => "running",
    spawn: async (_, { script }, [program, ...args]) => (script ? spawn("sh", ["-c", script]) : spawn(program, args)),
  };
  const statuses = {
    awaitAgents: async () => undefined,
    of: async () => ({ applications: [{ name: "etcd", units }] }),
  };
  return [{ deps: { providers: { local }, clusterFiles: { blobsOf: () => blobs } }, statuses }, state];
}

const contentOf = ({ blob }) => readFileSync(blobs.pathOf(blob.sha256));

test("an active member is asked first", async () => {
  const snapshot = await takeSnapshot(...clusterOf(["error", "printf stale"], ["active", "printf fresh"]));
  expect([contentOf(snapshot).toString(), snapshot.doubt]).toEqual(["fresh", undefined]);
});

test("with none active, the first that can give one does, and the backup says so", async () => {
  const snapshot = await takeSnapshot(...clusterOf(["error", "printf half; exit 1"], ["blocked", "printf whole"]));
  expect([contentOf(snapshot).toString(), snapshot.doubt]).toEqual(["whole", expect.stringContaining("control-1")]);
  expect(readdirSync(blobs.directory)).toHaveLength(1);
});

test("if none can, each one's reason is given", async () => {
  await expect(takeSnapshot(...clusterOf(["error", "echo refused >&2; exit 1"], ["error", "exit 3"]))).rejects.toThrow(
    /control-0 failed: refused.*control-1 failed: exit 3/,
  );
});

test("a saved snapshot is taken only if it is whole, whatever its path holds", async () => {
  const path = join(directory, "a $(b) 'c'.db");
  const read = (place = `control-0:${path}`) => readSnapshot(...clusterOf(["blocked"]), place);
  const database = Buffer.alloc(4096, 7);
  const whole = Buffer.concat([database, createHash("sha256").update(database).digest()]);
  await expect(read()).rejects.toThrow("there is no file");
  writeFileSync(path, whole.subarray(1));
  await expect(read()).rejects.toThrow("is not a whole snapshot");
  writeFileSync(path, whole);
  expect(contentOf(await read())).toEqual(whole);
  await expect(read(path)).rejects.toThrow("does not name a snapshot");
});
