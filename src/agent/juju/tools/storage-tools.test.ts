import { expect, test } from "vitest";
import { KeelsonError } from "../../../basics/errors.ts";
import { HookContext } from "../hook-context.ts";
import { newRecord } from "../record.ts";
import { after, nameOf, nextHook, unseen } from "../sequence.ts";
import { callTool } from "../tool-server.ts";

const store = (location, more) => ({ location, isMade: true, isLeaving: false, ...more });
const stores = { "data/0": store("/srv/data"), "logs/10": store("/logs/10"), "logs/9": store("/logs/9") };
const resources = { code: { filename: "code.tgz", blob: { sha256: "one" } }, key: { filename: "key" } };

function unitOf(guest = {}, life = "alive") {
  const whole = { archive: { sha256: "charm" }, settings: {}, stores, resources, ...guest };
  return { name: "db/0", application: "db", life, term: 1, config: {}, relations: {}, guest: whole };
}

function play(seen, unit) {
  const names = [];
  for (let hook = nextHook(seen, unit); hook; hook = nextHook(seen, unit)) {
    names.push([nameOf(hook), hook.store].join(" ").trim());
    seen = after(seen, hook, unit);
  }
  return { seen, names };
}

function contextOf(hook, fetchResource = async (name, filename) => `/${name}/${filename}`) {
  const unit = unitOf();
  return new HookContext({ unit }, unit.guest, { record: () => newRecord, fetchResource }, hook);
}
const call = (context, line) => callTool(context, [line.split(" ")[0], "/", "", ...line.split(" ").slice(1)]);

test("stores are attached before install and detached before stop, and a changed resource is an upgrade", () => {
  const { seen, names } = play(unseen, unitOf());
  expect(names.slice(0, 4)).toEqual([
    "data-storage-attached data/0",
    "logs-storage-attached logs/9",
    "logs-storage-attached logs/10",
    "install",
  ]);
  const changed = { resources: { ...resources, key: { filename: "key", blob: { sha256: "two" } } } };
  expect(play(seen, unitOf(changed)).names).toEqual(["upgrade-charm", "config-changed"]);
  const others = { ...stores, "logs/9": store("/logs/9", { isLeaving: true }), "logs/11": store("/logs/11") };
  expect(play(seen, unitOf({ stores: others })).names).toEqual([
    "logs-storage-detaching logs/9",
    "logs-storage-attached logs/11",
  ]);
  const oneLost = { ...stores, "logs/9": store("/logs/9", { isLost: true }) };
  expect(play(seen, unitOf({ stores: oneLost }, "dying")).names).toEqual([
    "data-storage-detaching data/0",
    "logs-storage-detaching logs/10",
    "stop",
    "remove",
  ]);
});

test("a unit that was never installed leaves with no hook, since one that failed would hold it for ever", () => {
  expect(play({ ...unseen, stores: ["data/0"] }, unitOf({}, "dying")).names).toEqual([]);
});

test.each([
  ["storage-list", "data/0\nlogs/9\nlogs/10\n"],
  ["storage-list logs --format=json", '["logs/9","logs/10"]\n'],
  ["storage-list none --format=json", "[]\n"],
  ["storage-get", "kind: filesystem\nlocation: /srv/data\n"],
  ["storage-get -s logs/9 location", "/logs/9\n"],
  ["resource-get code", "/code/code.tgz"],
])("%s prints what Juju's does", async (line, output) => {
  expect(await call(contextOf({ event: "storage-attached", store: "data/0" }), line)).toBe(output);
});

test.each([
  ["storage-get", "no storage instance specified"],
  ["storage-get -s logs/1", "not found"],
  ["storage-get -s data/0 size", 'invalid storage attribute "size"'],
  ["storage-add", "requires a storage directive"],
  ["storage-add logs=0", "greater than zero"],
  ["storage-add logs=1G", "only count can be specified"],
  ["storage-add logs logs=2", "more than once"],
  ["resource-get", "missing required resource name"],
  ["resource-get key", "could not download resource: resource#db/key not found"],
  ["resource-get constructor", "not found"],
])("%s is refused", async (line, message) => {
  await expect(call(contextOf({ event: "start" }), line)).rejects.toThrow(message);
});

test("storage-add waits for the hook's end, and its calls add up", async () => {
  const context = contextOf({ event: "start" });
  await call(context, "storage-add logs=2 cache");
  await call(context, "storage-add logs");
  expect(context.commit().stores).toEqual({ totals: { logs: 5, cache: 1 } });
});

test("a download that loses the controller has its hook run again", async () => {
  const context = contextOf({ event: "start" }, () => Promise.reject(new KeelsonError("unavailable", "it is away")));
  await expect(call(context, "resource-get code")).rejects.toThrow("could not download resource");
  expect(context.interruption).toMatchObject({ code: "unavailable" });
});
