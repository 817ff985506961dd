import { expect, test } from "vitest";
import { holdingsAmong } from "./holdings.ts";

const volume = (Name, more = {}) => ({ Name, Scope: "local", Options: null, ...more });
const container = (name, more = {}) => ({
  Id: name,
  Names: [`/${name}`],
  State: "running",
  Labels: {},
  Mounts: [],
  ...more,
});
const task = (name, ...volumes) =>
  container(name, { Labels: { "com.docker.swarm.task.id": name }, Mounts: volumes.map((Name) => ({ Name })) });
const held = (volumes, containers) =>
  holdingsAmong("node", volumes, containers).map(({ kind, name }) => `${kind} ${name}`);

test("a volume is the node's unless its data is elsewhere, or in memory", () => {
  const volumes = [
    volume("ledger"),
    volume("bound", { Options: { type: "none", device: "/srv" } }),
    volume("share", { Options: { type: "nfs" } }),
    volume("memory", { Options: { type: "tmpfs" } }),
    volume("cloud", { Scope: "global" }),
  ];
  expect(held(volumes, [task("db.1", "ledger")])).toEqual(["volume bound", "volume ledger"]);
});

test("an anonymous volume is a task's scratch space, and anyone else's data", () => {
  const ofTask = "a".repeat(64);
  const byHand = "b".repeat(64);
  const containers = [task("db.1", ofTask), container("old", { State: "exited", Mounts: [{ Name: byHand }] })];
  expect(held([volume(ofTask), volume(byHand)], containers)).toEqual([`volume ${byHand}`, "scratch db.1"]);
});

test("a running container that is no task would not be made again", () => {
  expect(held([], [container("shell"), container("done", { State: "exited" }), task("web.1")])).toEqual(["pod shell"]);
});
