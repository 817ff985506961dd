import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import fc from "fast-check";
import { beforeEach, expect, test } from "vitest";
import { backupsAmong, expiredBackups, summarizeBackups } from "../../../model/backup/schedule.ts";
import { Keyring } from "../../../store/keyring.ts";
import { drain } from "../archive.ts";
import { decryptBackup } from "../encryption.ts";
import { Scheduler } from "./scheduler.ts";

const minute = 60_000;
const owner = { name: "shop", uuid: "1a2b3c4d-0000" };
const strangers = [
  "shop-ffffffff-19700101T000000Z.backup",
  "shop-1a2b3c4d-notes.txt",
  "shop-1a2b3c4d-1a2b3c4d-19700101T000000Z.backup",
];

/** A cluster and its store, in memory. `fault` names the store's call that fails, or how a write goes wrong. */
class Scene {
  now = 0;
  fault = "";
  lacks = [];
  snapshots = 0;
  saves = 0;
  record;
  losePatience;
  readonly events = [];
  readonly files = new Map(strangers.map((name) => [name, Buffer.from("not ours")]));
  // A key in the passphrase's place spares each backup its scrypt.
  settings = { to: "s3://ops", schedule: "* * * * *", keep: 3, passphrase: { key: "first" } };
  private scheduler;
  private stopping;

  constructor() {
    this.restart();
  }

  get own() {
    return [...this.files.keys()].filter((name) => !strangers.includes(name)).sort();
  }

  get warnings() {
    return summarizeBackups(this.settings, this.record).warnings;
  }

  async good() {
    const isGood = (name) =>
      drain(decryptBackup(Readable.from([this.files.get(name)]), this.settings.passphrase, name)).then(
        () => [name],
        () => [],
      );
    return (await Promise.all(this.own.map(isGood))).flat();
  }

  restart() {
    const refuse = (call) => {
      if (this.fault === call) throw new Error(`${call} is refused`);
    };
    const store = {
      addressOf: (name) => name,
      list: async (prefix) => {
        refuse("list");
        const names = this.fault === "empty listing" ? [] : [...this.files.keys()];
        return names.filter((name) => name.startsWith(prefix)).map((name) => ({ name, bytes: 1 }));
      },
      write: async (name, content) => {
        const bytes = await buffer(content);
        refuse("write");
        if (this.fault === "hang") await this.losePatience();
        this.files.set(name, this.fault.includes("damage") ? bytes.subarray(0, -1) : bytes);
        if (this.fault.includes("kill")) this.stopping.abort();
      },
      read: (name) => {
        this.stopping.signal.throwIfAborted();
        refuse("read");
        return Readable.from([this.files.get(name)]);
      },
      remove: async (name) => {
        refuse("remove");
        this.files.delete(name);
      },
      discardPartial: async () => undefined,
    };
    const job = {
      owner,
      settings: () => this.settings,
      record: () => this.record,
      isReady: () => true,
      check: drain,
      save: async (record, event) => {
        this.saves++;
        this.record = record && structuredClone(record);
        if (event) this.events.push(`${event.level}: ${event.message}`);
      },
      make: async (_, send) => {
        await send(Readable.from([Buffer.from(`snapshot ${++this.snapshots}`)]));
        return this.lacks;
      },
    };
    this.stopping = new AbortController();
    const after = (_, callback) => {
      this.losePatience = callback;
      return () => undefined;
    };
    const deps = { clock: { now: () => this.now, after }, keyring: new Keyring(Buffer.alloc(32)) };
    this.scheduler = new Scheduler(job, deps, this.stopping.signal, () => store);
  }

  /** Runs a round now, and moves on by a minute, so many times. */
  async run(minutes = 1) {
    for (let count = 0; count < minutes; count++, this.now += minute) {
      await this.scheduler.round();
      if (this.stopping.signal.aborted) this.restart();
    }
  }
}

let scene;
beforeEach(() => {
  scene = new Scene();
});

const minutesOf = (names) => backupsAmong(names.map((name) => ({ name }))).map(({ at }) => at / minute);

test("the first backup is made at once, the rest on the schedule, and nothing is written in between", async () => {
  scene.settings.schedule = "*/10 * * * *";
  scene.now = 3 * minute;
  await scene.run();
  const { saves } = scene;
  await scene.run(6);
  expect([scene.saves, scene.snapshots]).toEqual([saves, 1]);
  await scene.run(21);
  expect([minutesOf(scene.own), scene.warnings]).toEqual([[30, 20, 10], []]);
});

test("a store that is down is one warning with its cause, costs no snapshot, and is caught up with", async () => {
  await scene.run(3);
  scene.fault = "list";
  await scene.run(5);
  expect(scene.warnings).toEqual(["the backup due at 1970-01-01 00:03 UTC was missed: list is refused"]);
  expect([scene.snapshots, scene.events.filter((event) => event.startsWith("warning")).length]).toEqual([3, 1]);
  scene.fault = "";
  await scene.run();
  expect([minutesOf(scene.own), scene.warnings]).toEqual([[8, 2, 1], []]);
});

test("a backup that does not read back is a miss, and takes the place of none", async () => {
  await scene.run(3);
  scene.fault = "damage";
  await scene.run(4);
  expect([minutesOf(scene.own), ...scene.warnings]).toEqual([[2, 1, 0], expect.stringContaining("did not read back")]);
});

test("one that was cut off before its check counts only if it then reads back", async () => {
  for (const fault of ["", "kill", "damage and kill", ""]) {
    scene.fault = fault;
    await scene.run();
  }
  expect(minutesOf(scene.own)).toEqual([3, 1, 0]);
});

test("the last complete backup outlasts any number that lack something", async () => {
  await scene.run(2);
  scene.lacks = ["It lacks a volume."];
  await scene.run(5);
  expect([minutesOf(scene.own), ...scene.warnings]).toEqual([[6, 5, 4, 1], expect.stringContaining("lacks a volume")]);
});

test("a store that deletes nothing is a warning, and its backups are still good", async () => {
  scene.fault = "remove";
  await scene.run(4);
  expect([scene.record.last.at, ...scene.warnings]).toEqual([
    3 * minute,
    "old backups were not deleted: remove is refused",
  ]);
});

test("one that takes far too long is a warning until it ends", async () => {
  scene.fault = "hang";
  await scene.run();
  expect(scene.events[0]).toMatch(/^warning: .*still running after 60 min/);
  expect([scene.own.length, scene.warnings]).toEqual([1, []]);
});

test("a time at which the controller was not running is told, and made up for once", async () => {
  await scene.run();
  scene.now = 600 * minute;
  scene.restart();
  await scene.run();
  expect(scene.events[1]).toMatch(/^warning: .*00:01 UTC was missed: the controller was not running/);
  expect([scene.snapshots, scene.warnings]).toEqual([2, []]);
});

test("other settings are tried at once, a clock that was ahead stops nothing, and no settings leave no record", async () => {
  scene.settings.schedule = "@daily";
  await scene.run(2);
  scene.settings = { ...scene.settings, schedule: "* * * * *", keep: 1 };
  scene.now = 1e6 * minute;
  await scene.run();
  scene.now = 5 * minute;
  await scene.run(2);
  expect(minutesOf(scene.own)).toEqual([6]);
  scene.settings = undefined;
  await scene.run();
  expect(scene.record).toBeUndefined();
});

test("whatever the store does, good backups are lost only to newer good ones, and no stranger's ever", async () => {
  const fault = fc.constantFrom(
    "",
    "",
    "list",
    "empty listing",
    "write",
    "read",
    "remove",
    "damage",
    "kill",
    "damage and kill",
  );
  await fc.assert(
    fc.asyncProperty(
      fc.integer({ min: 1, max: 3 }),
      fc.array(fault, { maxLength: 14, size: "max" }),
      async (keep, faults) => {
        scene = new Scene();
        scene.settings.keep = keep;
        for (const each of [...faults, ...Array(keep).fill("")]) {
          const before = (await scene.good()).length;
          scene.fault = each;
          await scene.run();
          expect((await scene.good()).length).toBeGreaterThanOrEqual(Math.min(keep, before));
        }
        expect([(await scene.good()).length, scene.files.size]).toEqual([keep, keep + strangers.length]);
      },
    ),
    { seed: 1, numRuns: 60 },
  );
});

test("a listing that lacks the backup which was just checked deletes nothing", () => {
  const files = [1, 2].map((day) => ({ name: `shop-1a2b3c4d-1970010${day}T000000Z.backup`, bytes: 1 }));
  expect(expiredBackups(files, { owner, keep: 1, latest: files[1].name })).toEqual([files[0].name]);
  expect(expiredBackups(files, { owner, keep: 1, latest: "shop-1a2b3c4d-19700103T000000Z.backup" })).toEqual([]);
});
