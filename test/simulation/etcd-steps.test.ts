/** etcd goes from one version to the next. These tests set the charm's options, also to what no planner would ask for. */
import { afterEach, describe, expect, test } from "vitest";
import { sha256 } from "../../src/system/digest.ts";
import { assertNothingLost } from "./checks.ts";
import { World } from "./world.ts";

let world: World;
let options;
/** The programs that the controller cannot give to a machine, each as `control-0 etcd@3.5.36`. */
let withheld;
afterEach(() => world.close());

function steerEtcd(alter = {}) {
  const charm = world.charms.get("etcd");
  const steered = (step) => (context) => {
    const { host } = context;
    const artifact = async (id) => {
      if (withheld.has(`${host.nodeName} ${id}`)) return host.artifact("not-yet@1");
      const path = `/opt/test/${sha256(id).slice(0, 8)}/${id.split("@")[0]}`;
      world.programs.set(sha256(id), id);
      await host.file({ path, content: sha256(id), mode: 0o755 });
      return path;
    };
    return step({ ...context, config: { ...options }, host: { ...host, artifact, ...alter.host?.(host) } });
  };
  const changed = { ...charm, reconcile: steered(charm.reconcile), remove: steered(charm.remove) };
  world.charms = new Map([...world.charms, ["etcd", changed]]);
}

const groups = (count) => ({
  nodeGroups: { control: { role: "control-plane", count }, workers: { role: "worker", count: 0 } },
});
const machines = () => [...world.machines.values()].sort((a, b) => a.name.localeCompare(b.name));

async function start(count, version, { seed = 1, ...alter } = {}) {
  world = new World(seed);
  options = { version, snapshot: "" };
  withheld = new Set();
  steerEtcd(alter);
  await world.up(groups(count));
  return machines();
}

const running = () => machines().map((machine) => machine.runs("etcd") && machine.versionOf("etcd"));
const startsOf = (machine) => machine.system.systemd.services.get("etcd").starts;
const unitsOf = ({ applications }) => applications.find(({ name }) => name === "etcd").units;
const untilUnits = async (isReached) => unitsOf(await world.until((status) => isReached(unitsOf(status)), 300_000));
const allBlocked = (units) => units.every(({ status }) => status === "blocked");
const snapshotsOn = ({ system }) => system.list("/var/lib/etcd/snapshots").map((name) => name.slice(15));

/** What each unit has published to its peers under a key. */
const published = (key) =>
  world.state.unitsOf("etcd").map(({ name }) => world.state.bagsOf(name).find(({ data }) => data.voting)?.data[key]);

async function untilPublished(key, value) {
  await world.until(({ state }) => state === "ready" && published(key).every((each) => each === value), 900_000);
}

async function stepTo(version) {
  options.version = version;
  await untilPublished("version", version);
  expect(running()).toEqual(machines().map(() => version));
  expect(world.etcd.voters).toHaveLength(world.machines.size);
  assertNothingLost(world);
}

const way = ["3.5.16", "3.5.36", "3.6.17", "3.7.4"];

test.each([1, 3])(
  "%i members go from the first release's etcd to 3.7, with one restart for each step",
  async (count) => {
    await start(count, "3.4.16");
    const ids = world.etcd.members.map(({ ID }) => ID);
    for (const machine of machines()) {
      machine.system.files.delete("/var/lib/etcd/data/member/version.json");
      world.etcd.alter(machine, { hasFormerMembers: true });
    }
    const starts = machines().map(startsOf);
    for (const version of way) await stepTo(version);
    expect(machines().map(startsOf)).toEqual(starts.map((each) => each + way.length));
    expect(world.etcd.members.map(({ ID }) => ID)).toEqual(ids);
  },
);

test.each([1, 2, 3, 4])(
  "crashes of the controller and the agents change nothing in the end (seed %i)",
  async (seed) => {
    await start(seed % 2 ? 3 : 1, "3.4.16", { seed });
    const ids = world.etcd.members.map(({ ID }) => ID);
    for (const version of way.slice(1)) {
      world.faults.budget = 6;
      options.snapshot = `before-${version}`;
      await untilPublished("snapshot", options.snapshot);
      world.faults.budget = 12;
      await stepTo(version);
    }
    expect(world.faults.struck.crash).toBeGreaterThan(5);
    expect(world.etcd.members.map(({ ID }) => ID)).toEqual(ids);
    for (const machine of machines())
      expect(snapshotsOn(machine)).toEqual(way.slice(1).map((version) => `before-${version}.db`));
  },
);

test("no member is active at a version before the cluster and its own storage have followed", async () => {
  await start(3, "3.6.17");
  options.version = "3.7.4";
  const messages = new Set();
  await world.until((status) => {
    for (const { message } of unitsOf(status)) messages.add(message);
    return published("version").includes("3.7.4");
  });
  expect(messages).toContain("waiting for all members to be on etcd 3.7.4");
  const first = machines()[published("version").indexOf("3.7.4")];
  expect(JSON.parse(world.etcd.answer(first, "/version").body)).toMatchObject({
    etcdcluster: "3.7.0",
    storage: "3.7.0",
  });
});

test("no member restarts until every one has the programs", async () => {
  await start(3, "3.6.17");
  withheld.add("control-2 etcdutl@3.7.4");
  options.version = "3.7.4";
  await world.clock.advance(120_000);
  expect(running()).toEqual(["3.6.17", "3.6.17", "3.6.17"]);
  expect(unitsOf(await world.status())[0].message).toBe("waiting for etcd/2 to be ready for etcd 3.7.4");
  withheld.clear();
  await stepTo("3.7.4");
});

test.each([
  ["3.4.16", "3.6.17", "etcd cannot skip a minor version, as it would from 3.4.16 to 3.6.17"],
  ["3.6.17", "3.5.36", "etcd cannot go down from 3.6.17 to 3.5.36"],
  ["3.5.16", "3.6.17", "etcd 3.5.16 must go to 3.5.32 or a later patch before it goes to 3.6.17"],
])("members of %s refuse %s, and go on serving", async (from, to, message) => {
  await start(3, from);
  const starts = machines().map(startsOf);
  options.version = to;
  expect((await untilUnits(allBlocked)).map((unit) => unit.message)).toEqual([message, message, message]);
  await stepTo(from);
  expect(machines().map(startsOf)).toEqual(starts);
});

test("a step cannot begin before the last has finished", async () => {
  await start(3, "3.5.36");
  options.version = "3.6.17";
  await world.until(() => running().includes("3.6.17"));
  options.version = "3.7.4";
  await untilUnits(allBlocked);
  expect(running()).not.toContain("3.7.4");
  await stepTo("3.6.17");
});

test("a new version that crashes is never replaced by the former one", async () => {
  const [machine] = await start(1, "3.6.17");
  machine.crashOn(sha256("etcd@3.7.4").slice(0, 8), "illegal instruction");
  options.version = "3.7.4";
  expect(await untilUnits(allBlocked)).toMatchObject([{ message: "etcd keeps failing" }]);
  await world.clock.advance(300_000);
  expect(machine.versionOf("etcd")).toBe("3.7.4");
  machine.system.systemd.badSettings.clear();
  world.etcd.onStart(machine);
  await stepTo("3.7.4");
});

test("data from before the last step that is put back is brought up to date", async () => {
  const [machine] = await start(1, "3.5.36");
  const note = "/var/lib/etcd/data/member/version.json";
  const former = machine.system.read(note);
  await stepTo("3.6.17");
  machine.system.files.set(note, former);
  await world.until(() => /"3.6.17","settledAt"/.test(machine.system.read(note)), 90_000);
  await stepTo("3.7.4");
});

describe("before 3.6", () => {
  test("keys in the v2 store stop the step before any member restarts", async () => {
    await start(3, "3.5.36");
    world.etcd.alter(machines()[1], { hasV2Keys: true });
    options.version = "3.6.17";
    const [, unit] = await untilUnits((units) => units[1].status === "blocked");
    expect(unit.message).toBe("etcd's v2 store holds keys, with which etcd 3.6.17 does not start");
    await world.clock.advance(120_000);
    expect(running()).toEqual(["3.5.36", "3.5.36", "3.5.36"]);
  });

  test("the model notices a charm that leaves 3.4's requests in the log", async () => {
    const host = (real) => ({
      list: (directory) => (directory.endsWith("/snap") ? ["2-ffffff.snap"] : real.list(directory)),
      run: async (command, how) => (command.includes("v2store") ? { code: 0 } : real.run(command, how)),
    });
    await start(1, "3.4.16", { host });
    await stepTo("3.5.36");
    options.version = "3.6.17";
    expect(await untilUnits(allBlocked)).toMatchObject([{ detail: ["panic: detected disallowed v2 WAL"] }]);
  });
});

describe.each([
  ["before any has restarted", () => true],
  ["once one has restarted", () => running().includes("3.6.17")],
])("in the middle of a step, %s,", (_, isMoment) => {
  async function begin() {
    await start(3, "3.4.16");
    await stepTo("3.5.36");
    options.version = "3.6.17";
    await world.until(isMoment);
    await world.until(() => machines().every((machine) => world.etcd.serves(machine)));
  }

  test.each([
    ["wipe", 0],
    ["wipe", 2],
    ["damage", 0],
    ["damage", 2],
  ])("a member that suffers a %s (%i) joins afresh", async (fault, index) => {
    await begin();
    const machine = machines()[index];
    const { ID } = world.etcd.memberOn(machine);
    // Another member may be restarting at that very moment.
    world.promises.excused = true;
    world.etcd[fault](machine);
    await world.until(() => world.etcd.serves(machine), 900_000);
    await stepTo("3.6.17");
    expect(world.etcd.memberOn(machine).ID).not.toBe(ID);
  });

  test("new members join", async () => {
    await begin();
    await world.up(groups(5));
    await stepTo("3.6.17");
    expect(world.etcd.voters).toHaveLength(5);
  });
});

describe("the snapshots before steps", () => {
  async function snapshot(label) {
    options.snapshot = label;
    await untilPublished("snapshot", label);
  }

  test("do not push out one another until there are eight", async () => {
    const [machine] = await start(1, "3.7.4");
    const labels = Array.from({ length: 9 }, (_, step) => `before-${step}`);
    for (const label of labels) await snapshot(label);
    expect(snapshotsOn(machine)).toEqual(labels.slice(1).map((label) => `${label}.db`));
  });

  test("are taken again for a step that was called off", async () => {
    const [{ system }] = await start(1, "3.7.4");
    await snapshot("before-1.38.0");
    const first = system.list("/var/lib/etcd/snapshots");
    options.snapshot = "";
    await untilPublished("snapshot", undefined);
    await snapshot("before-1.38.0");
    expect(system.list("/var/lib/etcd/snapshots")).toEqual([expect.not.stringContaining(first[0])]);
  });

  test("count only once they have passed their check", async () => {
    const [machine] = await start(1, "3.7.4");
    world.etcd.spoilsSnapshots = true;
    options.snapshot = "before-1.38.0";
    const [unit] = await untilUnits(([{ status }]) => status === "waiting");
    expect(unit.message).toBe("waiting for a sound snapshot of etcd, before-1.38.0");
    expect([published("snapshot"), snapshotsOn(machine)]).toEqual([[undefined], []]);
    world.etcd.spoilsSnapshots = false;
    await snapshot("before-1.38.0");
  });
});

test("a member that will not start beside one whose data differs keeps its own", async () => {
  const [sound, corrupt] = await start(3, "3.7.4");
  world.etcd.alter(corrupt, { differs: true });
  world.etcd.onStart(sound);
  const [unit] = await untilUnits(([{ message }]) => message.includes("differs"));
  expect(unit).toMatchObject({ status: "blocked", hint: expect.stringContaining("endpoint hashkv") });
  await world.clock.advance(120_000);
  expect(sound.system.list("/var/lib/etcd")).toEqual(["data"]);
});
