import { createHash } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { fakeMembers } from "../../../test/support/fake-members.ts";
import { releases } from "../../releases/releases.ts";
import { listBackups, openBackup } from "./catalog.ts";
import { homeSnapshots, keepSnapshot, listHomeSnapshots } from "./home-snapshots.ts";
import { describeUpgradeSnapshot } from "./machine-snapshots.ts";
import { takeSnapshot } from "./snapshots.ts";

let directory;
beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), "keelson-snapshots-"));
});
afterEach(() => rmSync(directory, { recursive: true }));

const filesInHome = () => readdirSync(join(directory, "snapshots"));

function take(...members) {
  const { services, state } = fakeMembers(directory, ...members);
  return takeSnapshot(services, state);
}

test("an active member is asked first", async () => {
  const { header, received } = await take(["error", "printf stale"], ["active", "printf fresh"]);
  expect([await text(received.read()), header.doubt]).toEqual(["fresh", undefined]);
});

test("with none active, the first that can give one does, and the backup says so", async () => {
  const { header, received } = await take(["error", "printf half; exit 1"], ["blocked", "printf whole"]);
  expect([await text(received.read()), header.doubt]).toEqual(["whole", expect.stringContaining("control-1")]);
  expect(filesInHome()).toHaveLength(1);
});

test("if none can, each one's reason is given", async () => {
  await expect(take(["error", "echo refused >&2; exit 1"], ["error", "exit 3"])).rejects.toThrow(
    /control-0 failed: refused.*control-1 failed: exit 3/,
  );
});

test("a snapshot during which the keys change is taken again", async () => {
  const { services, state, put } = fakeMembers(directory, [
    "active",
    `echo >> ${directory}/tries; wc -l < ${directory}/tries`,
  ]);
  services.deps.providers.local.power = async () => {
    put("authority", "kubernetes", { certificate: "certificate", key: "the second key" });
    return "running";
  };
  const { header, received } = await takeSnapshot(services, state);
  expect([await text(received.read()), header.authorities.kubernetes.key]).toEqual(["2\n", "the second key"]);
});

test("one that hangs is broken off when the controller stops, and leaves no file", async () => {
  const { services, state } = fakeMembers(directory, ["active", "printf start; exec sleep 600"]);
  const stopping = new AbortController();
  const taking = takeSnapshot(services, state, { signal: stopping.signal });
  await vi.waitFor(() => expect(filesInHome()).toHaveLength(1), 30_000);
  stopping.abort();
  await expect(taking).rejects.toThrow("aborted");
  expect(filesInHome()).toEqual([]);
});

describe("a snapshot on a machine", () => {
  const database = Buffer.alloc(4096, 7);
  const whole = Buffer.concat([database, createHash("sha256").update(database).digest()]);

  test("is taken only if it is whole, whatever its path holds", async () => {
    const { services, state } = fakeMembers(directory, ["blocked"]);
    const path = join(directory, "a $(b) 'c'.db");
    const open = (place = `control-0:${path}`) => openBackup(services, state, place);
    await expect(open()).rejects.toThrow("there is no file");
    writeFileSync(path, whole.subarray(1));
    await expect(open()).rejects.toThrow("is not a whole snapshot");
    writeFileSync(path, whole);
    const opened = await open();
    expect(await buffer(opened.snapshot)).toEqual(whole);
    await opened.close();
    expect(filesInHome()).toEqual([]);
    await expect(open(path)).rejects.toThrow("does not name a snapshot");
  });

  test("from before an upgrade opens with the keys and versions of its own time", async () => {
    const { services, state, put } = fakeMembers(directory, ["active"]);
    const old = { ...releases[0].upstream, etcd: "3.6.0" };
    const record = { previous: old, running: { ...old, etcd: "3.7.0" }, snapshot: "before-etcd-3.7.0" };
    put("cluster", "", { ...state.cluster, components: record });
    await describeUpgradeSnapshot(services, state);
    put("authority", "kubernetes", { certificate: "certificate", key: "the second key" });
    await describeUpgradeSnapshot(services, state);
    const path = join(directory, "20260101000000-before-etcd-3.7.0.db");
    writeFileSync(path, whole);
    const { header } = await openBackup(services, state, `control-0:${path}`);
    expect([header.components.etcd, header.authorities.kubernetes.key]).toEqual(["3.6.0", "the first key"]);
  });

  test("is listed, and a machine that fails is named", async () => {
    const listing = "echo 60 9 /var/lib/etcd/snapshots/19700101000100-before-1.37.0.db";
    const { services, state } = fakeMembers(directory, ["active", listing], ["active", "exit 1"]);
    expect(await listBackups(services, state)).toMatchObject({
      backups: [{ kind: "machine", at: "1970-01-01T00:01:00.000Z", bytes: 9, note: "before-1.37.0" }],
      problems: [expect.stringContaining("control-1")],
    });
  });
});

describe("a snapshot in the home", () => {
  test("is sealed, opens with the keys that it was taken with, and is refused once it is damaged", async () => {
    const { services, state, put } = fakeMembers(directory, ["active", "printf hunter2"]);
    const { name } = await keepSnapshot(services, state, { label: "manual" });
    expect(filesInHome()).toEqual([`${name}.header`, `${name}.state`]);
    for (const file of filesInHome())
      expect(readFileSync(join(directory, "snapshots", file), "latin1")).not.toMatch(/hunter2|first key/);
    put("authority", "kubernetes", { certificate: "certificate", key: "the second key" });
    const { header, snapshot } = await openBackup(services, state, name);
    expect([await text(snapshot), header.authorities.kubernetes.key]).toEqual(["hunter2", "the first key"]);
    const path = join(directory, "snapshots", `${name}.state`);
    writeFileSync(path, readFileSync(path).subarray(0, -1));
    await expect(text((await openBackup(services, state, name)).snapshot)).rejects.toThrow("cut short or damaged");
    await expect(openBackup(services, state, "home-x")).rejects.toThrow('no backup or snapshot named "home-x"');
  });

  test("is taken unasked, a minute after the cluster is ready, and a lasting failure is a warning", async () => {
    const script = `[ ! -e ${directory}/broken ] || { echo >> ${directory}/broken; echo no room >&2; exit 1; }; printf db`;
    const { services, state, clock, warnings } = fakeMembers(directory, ["active", script]);
    const stopping = new AbortController();
    let rounds = 0;
    const running = homeSnapshots.run({ ...services, state, reportSuccess: () => rounds++ }, stopping.signal);
    const countAt = async (minutes) => {
      clock.time = minutes * 60_000;
      const before = rounds;
      await vi.waitFor(() => expect(rounds).toBeGreaterThan(before + 2), { timeout: 30_000, interval: 5 });
      return listHomeSnapshots(services.deps, state).length;
    };
    const counts = [];
    for (const minutes of [0, 0.9, 1, 1.9, 2, 3.9, 4]) counts.push(await countAt(minutes));
    expect(counts).toEqual([0, 0, 1, 1, 2, 2, 3]);
    writeFileSync(join(directory, "broken"), "");
    writeFileSync(join(directory, "snapshots/incoming-of-a-crash"), "");
    for (const minutes of [8, 9]) await countAt(minutes);
    expect(warnings.size).toBe(0);
    expect([await countAt(11), ...warnings.values()]).toEqual([3, expect.stringContaining("no room")]);
    rmSync(join(directory, "broken"));
    expect([await countAt(15), warnings.size, filesInHome().length]).toEqual([4, 0, 8]);
    stopping.abort();
    await running;
  });
});
