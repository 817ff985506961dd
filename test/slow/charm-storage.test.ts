/** The storage and resources of Juju's charms on a real swarm, with the real ops library. */
import { cpSync, mkdirSync, readFileSync, rmSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { libraries } from "../support/charm-libraries.ts";
import { eventually, repository, Site } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const site = new Site({ KEELSON_PASSPHRASE: "stores" });
const applications = { cellar: { charm: "./cellar", storage: { vintage: "1" } } };
const swarm = new Swarm(site, specOf("wine", { engine: "swarm", applications }));
const data = "/srv/the cellar $HOME 100%";
const stores = "/var/lib/keelson/stores";
const patience = ["--timeout", "90s"];

const keelson = (command, ...args) => site.json(command, "wine", ...args, ...patience);
const attempt = (command, ...args) => site.try(command, "wine", ...args, ...patience);
const soon = (check) => eventually(check, 90_000);
const unitsOf = async (name) => (await swarm.status()).applications.find((each) => each.name === name)?.units ?? [];
const statusesOf = async (name) => (await unitsOf(name)).map(({ status, message }) => `${status}: ${message}`);
const storesOf = async (unit) => ((await swarm.status()).stores ?? []).filter((store) => store.unit === unit);
const hooksOf = async (machine, unit) => (await swarm.on(machine, "cat", `/var/log/${unit}.hooks`)).split("\n");
const erasedBy = ({ changes }) => changes.filter(({ kind }) => kind === "volume").map(({ name }) => name);
const writeTo = (machine, directory) => site.try("exec", "wine", machine, "--", "touch", `${directory}/new`);

beforeAll(async () => {
  for (const name of ["cellar", "label", "mute"])
    cpSync(join(repository, "test/charms", name), join(site.directory, name), { recursive: true });
  cpSync(libraries, join(site.directory, "cellar/venv"), { recursive: true });
  await swarm.up();
});
afterEach(async ({ task }) => {
  if (task.result?.state !== "fail") return;
  for (const args of [["why"], ["status", "--all"], ["logs", "cellar", "--lines", "40"]]) {
    const { stdout, stderr } = await site.try(args[0], "wine", ...args.slice(1));
    console.error(stdout + stderr);
  }
});
afterAll(() => site.close());

test("stores are mounted and attached before install, and a resource with no file is an error that ops knows", async () => {
  expect(await hooksOf("workers-0", "cellar-0")).toEqual([
    "data-storage-attached data/0",
    "vintage-storage-attached vintage/1",
    "install",
    "start",
  ]);
  expect(await swarm.on("workers-0", "cat", `${stores}/data-0/installs`)).toBe("cellar/0");
  expect((await writeTo("workers-0", "/srv/vintage")).stderr).toContain("Read-only file system");
  expect(await storesOf("cellar/0")).toMatchObject([
    { id: "data/0", machine: "workers-0", location: data, state: "attached" },
    { id: "vintage/1", state: "attached" },
  ]);
  expect(await swarm.keelson("status")).toMatch(/Storage\n.*cellar +4\/4 attached/);
  expect(await statusesOf("cellar")).toEqual(["blocked: no menu", "blocked: no menu"]);
  expect(await swarm.events()).toContain("cellar: runs without block storage (barrel)");
});

test("a resource comes from the file or from a command, and each new content runs upgrade-charm", async () => {
  applications.cellar.resources = { menu: "menu" };
  site.write("menu", "red");
  await swarm.up();
  expect(await statusesOf("cellar")).toEqual(["active: menu.txt: red", "active: menu.txt: red"]);
  expect((await site.json("plan", swarm.file)).changes).toEqual([]);

  // The controller streams it, so its memory does not grow by the size of the file.
  const peak = () => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${site.login.pid}/status`, "utf8"))[1]) * 1024;
  const before = peak();
  truncateSync(site.write("long", "white wine, by glass"), 256 * 2 ** 20);
  await keelson("attach-resource", "cellar", "menu=long");
  expect(await statusesOf("cellar")).toContain("active: menu.txt: white wine, by glass");
  expect(peak() - before).toBeLessThan(192 * 2 ** 20);
  expect((await hooksOf("workers-0", "cellar-0")).slice(-3)).toEqual(["start", "upgrade-charm", "upgrade-charm"]);

  truncateSync(join(site.directory, "long"), 2 ** 30 + 1);
  expect((await attempt("attach-resource", "cellar", "menu=long")).stderr).toContain("at most 1024 MiB");
  expect((await attempt("attach-resource", "cellar", "menus=menu")).stderr).toContain('Did you mean "menu"');
  await keelson("deploy", "cellar", "--resource", "menu=menu");
});

test("a charm adds a store, a user asks for more and for fewer, and each erasure is confirmed first", async () => {
  const inTheWay = "/var/lib/juju/storage/racks/4/old";
  await swarm.on("workers-0", "mkdir", "--parents", inTheWay);
  await keelson("run", "cellar/0", "add-rack");
  await soon(async () =>
    expect((await statusesOf("cellar"))[0]).toMatch(/^blocked: the store racks\/4 needs .* in use/),
  );
  await swarm.on("workers-0", "rmdir", inTheWay);
  await soon(async () => expect(await hooksOf("workers-0", "cellar-0")).toContain("racks-storage-attached racks/4"));
  expect((await keelson("run", "cellar/0", "stores")).results.stores).toContain(
    "racks/4 /var/lib/juju/storage/racks/4",
  );
  expect((await attempt("deploy", "cellar", "--storage", "barrel=1")).stderr).toContain("block storage (barrel)");
  expect((await attempt("deploy", "cellar", "--storage", "racks=900T")).stderr).toContain("disk has less free");
  await keelson("deploy", "cellar", "--storage", "racks=1,1M");
  expect((await storesOf("cellar/1")).map(({ id }) => id)).toEqual(["data/2", "racks/5", "vintage/3"]);

  expect((await attempt("deploy", "cellar", "--storage", "racks=0")).code).not.toBe(0);
  expect(erasedBy(await keelson("deploy", "cellar", "--storage", "racks=0", "--yes"))).toEqual(["racks/5"]);
  expect(erasedBy(await keelson("remove-storage", "racks/4", "--yes"))).toEqual(["racks/4"]);
  await soon(async () => expect(await swarm.on("workers-0", "ls", stores)).toBe("data-0\nvintage-1"));
  expect((await hooksOf("workers-0", "cellar-0")).at(-1)).toBe("racks-storage-detaching racks/4");
  expect(await swarm.on("workers-0", "cat", "/proc/mounts")).not.toContain("racks");
});

test("a store is mounted at boot with no agent, and one whose data has gone takes no write until it is back", async () => {
  const hold = "/etc/systemd/system/keelson-agent.service.d";
  const script = `mkdir $1; printf '[Unit]\\nConditionPathExists=/nowhere\\n' > $1/hold.conf; echo 1990 > $2/vintage-1/year
    mv $2/data-0 /root/copy; sync`;
  await swarm.on("workers-0", "sh", "-ec", script, "sh", hold, stores);
  await swarm.keelson("local stop", "workers-0");
  await swarm.keelson("local start", "workers-0", "--no-wait");
  await soon(() => swarm.on("workers-0", "systemctl", "is-active", "basic.target"));
  await expect.soft(swarm.on("workers-0", "cat", "/srv/vintage/year")).resolves.toBe("1990");
  expect.soft((await writeTo("workers-0", data)).stderr).toContain("Read-only file system");

  await swarm.on("workers-0", "sh", "-ec", `rm -r ${hold}; systemctl daemon-reload; systemctl start keelson-agent`);
  await soon(async () => expect(await statusesOf("cellar")).toContain("blocked: the data of the store data/0 is gone"));
  expect((await site.try("why", "wine")).stdout).toContain(`Move a copy to ${stores}/data-0 on workers-0`);
  expect(await swarm.on("workers-0", "ls", stores)).toBe("vintage-1");
  await swarm.on("workers-0", "mv", "/root/copy", `${stores}/data-0`);
  await soon(async () =>
    expect(await statusesOf("cellar")).toEqual(["active: menu.txt: red", "active: menu.txt: red"]),
  );
  expect(await swarm.on("workers-0", "cat", `${data}/installs`)).toBe("cellar/0");
});

test("a bundle's directory deploys with an overlay, resources, storage, machines and a subordinate", async () => {
  mkdirSync(join(site.directory, "bundle"));
  site.write("bundle/bundle.yaml", {
    machines: { 0: null, 1: { constraints: "mem=1G" } },
    applications: {
      attic: { charm: "../label", storage: { ink: "ebs,1M" }, resources: { text: "./text" } },
    },
    relations: [["attic", "cellar"]],
  });
  site.write("bundle/text", "");
  site.write("prefix", "Label:");
  site.write("overlay.yaml", {
    applications: {
      attic: { options: { prefix: "include-file://prefix" } },
      mute: { charm: "./mute", num_units: 1, to: ["lxd:1"] },
    },
  });
  const { code, stderr } = await attempt("deploy", "bundle", "--overlay", "overlay.yaml");
  expect([code, stderr]).toEqual([0, expect.stringContaining("machines.*.constraints, attic.storage.ink's pool")]);
  expect(await statusesOf("attic")).toEqual(["active: Label: 0 bytes", "active: Label: 0 bytes"]);
  expect(await unitsOf("mute")).toMatchObject([{ machine: "workers-1" }]);
  const [{ id, location, machine }] = await storesOf("attic/0");
  expect(await swarm.on(machine, "cat", `${location}/id`)).toBe(id);
});

test("a unit that is removed has its stores listed, with its subordinate's, and detached before it stops", async () => {
  expect(erasedBy(await keelson("scale", "cellar", "1", "--yes"))).toEqual(["data/2", "ink/7", "vintage/3"]);
  expect((await hooksOf("workers-1", "cellar-1")).slice(-4)).toEqual([
    "data-storage-detaching data/2",
    "vintage-storage-detaching vintage/3",
    "stop",
    "remove",
  ]);
  await soon(async () => expect(await swarm.on("workers-1", "ls", stores)).toBe(""));
  expect(await swarm.on("workers-1", "cat", "/proc/mounts")).not.toContain("/srv/");
  expect(await swarm.on("workers-1", "ls", "/etc/systemd/system")).not.toContain("keelson-store");
});

test("a backup holds the resources and, with --volumes, the stores; one that it lacks is lost and not empty", async () => {
  await swarm.on("workers-0", "rm", "-r", `${stores}/ink-6`);
  await soon(async () => expect(await storesOf("attic/0")).toMatchObject([{ state: "lost" }]));
  const withData = [{ name: "data/0" }, { name: "vintage/1" }];
  expect(await site.json("backup", "wine", "wine.backup")).toMatchObject({ volumes: [], leftOut: withData });
  expect(await site.json("backup", "wine", "all.backup", "--volumes")).toMatchObject({
    volumes: withData,
    leftOut: [],
  });
  const { stderr } = await attempt("down", "--yes");
  expect(stderr).toMatch(/data\/0.*ink\/6.*vintage\/1/s);

  await site.run("controller", "stop");
  rmSync(join(site.home, "charms"), { recursive: true });
  await site.run("restore", "all.backup", "--timeout", "5m");
  expect(await statusesOf("cellar")).toEqual(["active: menu.txt: red"]);
  expect(await swarm.on("workers-0", "cat", `${data}/installs`)).toBe("cellar/0\ncellar/0");
  expect(await statusesOf("attic")).toEqual(["blocked: the data of the store ink/6 is gone"]);
  expect(erasedBy(await keelson("resolve", "attic/0", "--yes"))).toEqual(["ink/6"]);
  expect(await statusesOf("attic")).toEqual(["active: Label: 0 bytes"]);
  await soon(async () => expect(await storesOf("attic/0")).toMatchObject([{ id: "ink/8", state: "attached" }]));
});
