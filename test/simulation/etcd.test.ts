/** What becomes of etcd when a member loses its data, or its way to the others. */
import { afterEach, describe, expect, test } from "vitest";
import { withoutEtcdMend } from "./etcd-mends.ts";
import { cluster, World } from "./world.ts";

let world: World;
afterEach(() => world.close());

async function start(count, plant?) {
  world = new World(1);
  plant?.(world);
  await world.up({ nodeGroups: { control: { role: "control-plane", count }, workers: { role: "worker", count: 0 } } });
  return [...world.machines.values()].sort((a, b) => a.name.localeCompare(b.name));
}

const etcdUnits = ({ applications }) => applications.find(({ name }) => name === "etcd").units;
const unitOn = (status, { name }) => etcdUnits(status).find(({ machine }) => machine === name);
const untilUnit = async (machine, isReached) =>
  unitOn(await world.until((status) => isReached(unitOn(status, machine)), 300_000), machine);
const isBlocked = ({ status }) => status === "blocked";

function stopAgent(machine) {
  machine.agent.held = true;
  machine.agent.kill();
}

/** The member is back under another identity, and nothing is lost. */
async function expectRejoined(machine, formerId) {
  const isBack = () => world.etcd.serves(machine) && world.etcd.memberOn(machine).ID !== formerId;
  await world.until(({ state }) => isBack() && state === "ready", 90_000);
  expect(world.etcd.voters.map(({ name }) => name).sort()).toEqual(["control-0", "control-1", "control-2"]);
  expect(world.etcd.acknowledged.length).toBeGreaterThan(0);
  expect(world.etcd.lostWrites()).toEqual([]);
  expect(world.violations).toEqual([]);
}

describe("one of three members", () => {
  test.each([
    ["founder", 0, { what: "data" }],
    ["founder", 0, { what: "everything" }],
    ["founder", 0, { what: "directory", stop: false }],
    ["later member", 2, { what: "data" }],
  ])("a %s (%i) that is wiped %o joins afresh", async (_, index, how) => {
    const machine = (await start(3))[index];
    const { ID } = world.etcd.memberOn(machine);
    world.etcd.wipe(machine, how);
    await expectRejoined(machine, ID);
  });

  test("one that is wiped while cut off, with no agent, stays down over a reboot", async () => {
    const [machine] = await start(3);
    const { ID } = world.etcd.memberOn(machine);
    world.etcd.partition(machine);
    world.etcd.wipe(machine, { what: "everything" });
    machine.powerOff();
    machine.powerOn();
    stopAgent(machine);
    await world.clock.advance(40_000);
    expect(machine.runs("etcd")).toBe(false);

    machine.startAgent();
    const { message } = await untilUnit(machine, (unit) => unit.message.includes("port 2380"));
    expect(message).toBe("waiting for a quorum: control-0 gets no answer from control-1 and control-2 on port 2380");
    world.etcd.heal();
    await expectRejoined(machine, ID);
  });

  test("damaged data is kept aside", async () => {
    const [, machine] = await start(3);
    const { ID } = world.etcd.memberOn(machine);
    world.etcd.damage(machine);
    await expectRejoined(machine, ID);
    expect(machine.system.list("/var/lib/etcd")).toContainEqual(expect.stringMatching(/^damaged-\d{14}$/));
  });

  test("a crash that is not the data's fault leaves the member and its data alone", async () => {
    const [, machine] = await start(3);
    const { ID } = world.etcd.memberOn(machine);
    machine.system.systemd.crashing.set("etcd", "listen tcp :2379: address already in use");
    await world.clock.advance(120_000);
    expect(unitOn(await world.status(), machine)).toMatchObject({ status: "blocked", message: "etcd keeps failing" });
    machine.system.systemd.crashing.clear();
    await world.ready();
    expect(world.etcd.memberOn(machine).ID).toBe(ID);
  });

  test("one that had already founded a second cluster is stopped, and follows the others", async () => {
    const [machine] = await start(3);
    const { ID } = world.etcd.memberOn(machine);
    const bootstrap = "/etc/keelson/etcd/bootstrap.env";
    machine.system.files.set(bootstrap, machine.system.read(bootstrap).replace("existing", "new"));
    world.etcd.wipe(machine);
    expect(world.violations.splice(0)).toEqual(["control-0 founded a second etcd"]);
    // The second cluster is the premise here, so what it serves until it is found out is no news.
    world.violate = (message) => /control-0 serves without/.test(message) || world.violations.push(message);
    await expectRejoined(machine, ID);
    expect(machine.system.list("/var/lib/etcd")).toContainEqual(expect.stringMatching(/^diverged-/));
  });

  test("one that is cut off says so, and no other member can be forced out meanwhile", async () => {
    const [, , machine] = await start(3);
    world.etcd.partition(machine);
    const unit = await untilUnit(machine, ({ message }) => message.includes("port 2380"));
    expect(unit.status).toBe("waiting");
    const removal = { cluster, machine: "control-0", force: true, replace: true };
    await expect(world.change("Clusters.RemoveMachine", removal)).rejects.toThrow(/no quorum.*control-2/);
    world.etcd.heal();
    await world.ready();
  });

  test("one whose address has gone says how to go on", async () => {
    const [, machine] = await start(3);
    const { run } = machine.system.outside;
    machine.system.outside.run = (command, ...rest) =>
      command.join(" ").startsWith("ip -json -4 address") ? { stdout: "[]" } : run(command, ...rest);
    expect(await untilUnit(machine, isBlocked)).toMatchObject({
      message: `control-1 no longer has the address ${machine.address}, by which etcd knows it`,
      hint: expect.stringContaining("`keelson remove-machine sim control-1 --force --replace`"),
    });
  });
});

test("with two of three wiped, nothing starts empty, and the copy that is left is named", async () => {
  const [first, second, third] = await start(3);
  world.promises.excused = true;
  world.etcd.wipe(first);
  world.etcd.wipe(second);
  expect(await untilUnit(third, isBlocked)).toMatchObject({
    message: "etcd has lost its quorum, with the data of control-0 and control-1 gone",
    hint: expect.stringContaining("`keelson restore sim --in-place --snapshot control-2`"),
  });
  expect([first.runs("etcd"), second.runs("etcd"), world.etcd.voters.length]).toEqual([false, false, 3]);
});

describe("the only member", () => {
  test("gets its user back, and its key if root has taken that", async () => {
    const [machine] = await start(1);
    const { system } = machine;
    const key = "/etc/keelson/pki/etcd/member.pem";
    const held = system.read(key);
    system.users.clear();
    await system.write(key, held, 0o600);
    world.etcd.onStart(machine);
    expect(machine.runs("etcd")).toBe(false);
    await world.until(({ state }) => state === "ready" && world.etcd.serves(machine), 90_000);
    expect([system.read(key), system.modeOf(key), system.ownerOf(key)]).toEqual([
      held,
      0o600,
      system.users.get("etcd"),
    ]);
  });

  test("stays down with its data gone, names the newest snapshot, and starts once the data is back", async () => {
    const [machine] = await start(1);
    const { files } = machine.system;
    for (const name of ["20260102000000-backup.db", "20260101000000-before-1.34.db", "20260103000000-x.db.part"])
      files.set(`/var/lib/etcd/snapshots/${name}`, "snapshot");
    const data = [...files].filter(([path]) => path.startsWith("/var/lib/etcd/data/"));
    world.etcd.wipe(machine);
    expect(await untilUnit(machine, isBlocked)).toMatchObject({
      message: "etcd's data on control-0 is gone, and no other member has a copy",
      hint: expect.stringContaining("--snapshot control-0:/var/lib/etcd/snapshots/20260102000000-backup.db`"),
    });
    await world.until(({ state }) => state === "failed");
    expect(machine.runs("etcd")).toBe(false);

    for (const [path, content] of data) files.set(path, content);
    await world.ready();
    expect(world.etcd.lostWrites()).toEqual([]);
  });

  test("is saved from its running process when its files are deleted", async () => {
    const [machine] = await start(1);
    world.etcd.wipe(machine, { what: "directory", stop: false });
    expect((await untilUnit(machine, isBlocked)).hint).toMatch(/newest snapshot is \S+-rescued\.db/);
  });

  test("keeps damaged data where it is", async () => {
    const [machine] = await start(1);
    world.etcd.damage(machine);
    const unit = await untilUnit(machine, ({ message }) => message.includes("damaged"));
    expect(unit).toMatchObject({ status: "blocked", detail: ["walpb: crc mismatch"] });
    expect(machine.system.list("/var/lib/etcd")).toEqual(["data"]);
  });
});

test.each([
  ["seal", "wipe", {}, /founded a second etcd/],
  ["unitDefault", "wipe", { what: "everything" }, /founded a second etcd/],
  ["lookingForData", "wipe", {}, /never got there/],
  ["trial", "damage", {}, /never got there/],
])("the model notices a charm with no %s", async (mend, fault, how, failure) => {
  const [machine] = await start(3, withoutEtcdMend[mend]);
  const { ID } = world.etcd.memberOn(machine);
  world.etcd[fault](machine, how);
  await expect(expectRejoined(machine, ID)).rejects.toThrow(failure);
});
