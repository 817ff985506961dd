/** An older copy of the store is put back, after a change that the machines cannot go back on. */
import { afterEach, expect, test, vi } from "vitest";
import { Scheduler } from "../../../src/controller/backup/schedule/scheduler.ts";
import { takeSnapshot } from "../../../src/controller/backup/snapshots.ts";
import { machinePaths } from "../../../src/host/paths.ts";
import { explain } from "../../../src/model/status/why.ts";
import { Tenants } from "../authorities/tenants.ts";
import { cluster, World } from "../world.ts";
import { restore } from "./restoring.ts";

let world: World;
afterEach(() => {
  vi.restoreAllMocks();
  world.close();
  expect(world.violations).toEqual([]);
});

const nodeGroups = { control: { role: "control-plane", count: 1 }, workers: { role: "worker", count: 1 } };
const machines = () => [...world.machines.values()];
const disks = () => machines().map(({ system }) => new Map(system.files));
const starts = () => machines().map(({ system }) => [...system.systemd.services.values()].map(({ starts }) => starts));

/** Returns a copy of the store. */
async function up() {
  world = new World();
  world.clock.waitsForIo = false;
  await world.up({ version: "1.36", nodeGroups });
  return world.storeContent();
}

async function putBack(copy) {
  await world.stopController();
  await world.resumeController(copy);
  await world.clock.advance(10_000);
}

const changes = {
  "an upgrade": () => world.up({ version: "1.37", nodeGroups }),
  "new authorities": async () => {
    new Tenants(world);
    await world.change("Clusters.RotateAuthorities", { cluster });
    await world.ready();
  },
  "a restore in place": async () => {
    await restore(world, "saved");
    await world.ready();
  },
};

test.each(Object.keys(changes))("after %s, machines refuse the older record and take a newer one", async (change) => {
  const older = await up();
  await changes[change]();
  await world.stopController();
  const newer = world.storeContent();
  const before = [disks(), starts()];

  await putBack(older);
  const status = await world.status();
  expect(status.state).toBe("failed");
  expect(explain(status).map(({ subject, hint }) => [subject, hint])).toEqual([
    ["control-0", expect.stringContaining("keelson controller restore")],
    ["workers-0", expect.stringContaining("keelson controller restore")],
  ]);
  await expect(world.clock.settle(takeSnapshot(world.controller, world.state))).rejects.toThrow("cannot be backed up");
  // A user's own command does not bring the record level with the machines.
  await world.change("Clusters.RotateAuthorities", { cluster });
  await world.clock.advance(120_000);
  expect([disks(), starts()]).toEqual(before);

  await putBack(newer);
  await world.ready();
});

test("a refused record replaces no machine, and can still be taken down", async () => {
  await up();
  const workers = { role: "worker", count: 3, autoRepair: true };
  await world.up({ version: "1.36", nodeGroups: { ...nodeGroups, workers } });
  const older = world.storeContent();
  await world.up({ version: "1.37", nodeGroups: { ...nodeGroups, workers } });
  await putBack(older);
  world.machines.get("workers-2").powerOff();
  world.machines.delete("workers-2");
  await world.clock.advance(300_000);
  expect(world.state.get("machine", "workers-2").life).toBe("alive");
  await world.down();
  expect([world.state, machines()]).toEqual([undefined, []]);
});

test("an ordinary cluster keeps no watermark, and heeds none of another cluster's", async () => {
  const older = await up();
  expect(disks().filter((files) => files.has(machinePaths.watermark))).toEqual([]);
  for (const { system } of machines()) system.files.set(machinePaths.watermark, "another 7\n");
  await putBack(older);
  expect((await world.status()).state).toBe("ready");
});

test("deleting the watermark lets the machines take the record", async () => {
  await up();
  for (const { system } of machines()) system.files.set(machinePaths.watermark, `${world.state.cluster.uuid} 1\n`);
  await putBack(world.storeContent());
  expect((await world.status()).state).toBe("failed");
  for (const { system } of machines()) system.files.delete(machinePaths.watermark);
  await world.up({ version: "1.36", nodeGroups });
});

test("the controller backs itself up once more when such a change has ended", async () => {
  const phases = [];
  vi.spyOn(Scheduler.prototype, "backUp").mockImplementation(async function () {
    const at = world.clock.now();
    phases.push(world.state.cluster.rotation?.phase);
    await this.update({ last: { address: "there", at, bytes: 1 }, dueAt: at + 86_400_000 });
  });
  await up();
  const settings = { to: "/nowhere", schedule: "@yearly", keep: 2, passphrase: "a long passphrase" };
  await world.clock.settle(world.controller.ownBackups.configure(settings, "test"));
  await world.clock.advance(10_000);
  expect(phases).toEqual([undefined]);
  await changes["new authorities"]();
  await world.clock.advance(60_000);
  expect(phases).toEqual([undefined, undefined]);
});
