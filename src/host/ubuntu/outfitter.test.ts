import { expect, test } from "vitest";
import { FakeSystem } from "../../testing/fake-system.ts";
import { expectedPackages } from "./expectations.ts";
import { Outfitter } from "./outfitter.ts";

/** A machine with apt that has all but `lacking`. */
function machine(lacking = []) {
  const world = { now: 0, isOnline: true, offered: lacking, changes: "", commands: [], log: [] };
  const system = new FakeSystem({ now: () => world.now });
  const place = (name) => system.files.set(expectedPackages[name][0], "");
  system.files.set("/usr/bin/apt-get", "");
  for (const name of Object.keys(expectedPackages)) if (!lacking.includes(name)) place(name);
  system.run = async (command) => {
    const line = command.join(" ");
    world.commands.push(line);
    const answer = (stdout, stderr = "") => ({ code: 0, stdout, stderr });
    if (line.includes(" update ")) return answer("", world.isOnline ? "" : "W: Failed to fetch http://deb  No route\n");
    if (line.startsWith("apt-cache"))
      return answer(world.isOnline ? world.offered.map((name) => `Package: ${name}\n`).join("") : "");
    if (line.includes(" install ")) for (const name of command) if (name in expectedPackages) place(name);
    if (line.includes("is-enabled")) return answer("disabled\n");
    return answer(line.includes("--verify") ? world.changes : "");
  };
  const outfitter = new Outfitter(system);
  /** Returns the commands that change something. */
  const outfit = async (occasion = {}) => {
    world.commands = [];
    await outfitter.outfit({ metadata: "", environment: {}, log: (line) => world.log.push(line), ...occasion });
    return world.commands.filter((line) => /^(apt-get|useradd|systemctl enable)/.test(line));
  };
  return { world, system, outfitter, outfit };
}

test("a machine that has everything only gets new lists, and at most once an hour", async () => {
  const { world, outfit } = machine();
  expect(await outfit()).toEqual([expect.stringContaining(" update ")]);
  expect(await outfit({ isRetry: true })).toEqual([]);
  world.now += 3_600_000;
  expect(await outfit()).toHaveLength(1);
});

test("a machine with no apt is left alone", async () => {
  const { world, system, outfit } = machine(["sudo"]);
  system.files.delete("/usr/bin/apt-get");
  await outfit();
  expect([world.commands, system.writes]).toEqual([[], 0]);
});

test("what the repositories have is installed, and the rest is named", async () => {
  const { world, outfitter, outfit } = machine(["cron", "sudo"]);
  world.offered = ["sudo"];
  expect((await outfit()).at(-1)).toMatch(/ install .*--no-remove .*confold sudo$/);
  expect(outfitter.shortfall).toBe("the machine lacks cron: apt's repositories do not have them");
});

test("with no uplink the next charm does not wait for apt, but a hook that has failed does", async () => {
  const { world, outfitter, outfit } = machine(["sudo"]);
  world.isOnline = false;
  await outfit();
  expect(outfitter.shortfall).toBe("the machine lacks sudo: Failed to fetch http://deb  No route");
  world.isOnline = true;
  expect(await outfit()).toEqual([]);
  expect(await outfit({ isRetry: true })).toHaveLength(2);
  expect(outfitter.shortfall).toBeUndefined();
});

test("a command that fails is logged, and holds up no hook", async () => {
  const { world, system, outfit } = machine();
  system.run = () => Promise.reject(new Error("no space left"));
  await outfit();
  expect(world.log).toContain("could not prepare the machine: no space left");
});

test("/etc/lsb-release tells the truth, and a host's own is kept", async () => {
  const { system, outfit } = machine();
  system.files.set(
    "/etc/os-release",
    'PRETTY_NAME="Debian $(id)"\nVERSION_ID="13"\nVERSION_CODENAME=trixie\nID=debian\n',
  );
  await outfit();
  expect(system.read("/etc/lsb-release")).toBe(
    'DISTRIB_ID=Debian\nDISTRIB_RELEASE=13\nDISTRIB_CODENAME=trixie\nDISTRIB_DESCRIPTION="Debian "\n',
  );
  system.files.set("/etc/lsb-release", "mine");
  await outfit();
  expect(system.read("/etc/lsb-release")).toBe("mine");
});

test("a dormant service is turned on for a charm that names it, unless the host has settings of its own", async () => {
  const { world, system, outfit } = machine();
  await outfit();
  expect(await outfit({ metadata: "summary: Runs HAProxy" })).toEqual(["systemctl enable --now haproxy.service"]);
  system.files.set("/etc/keepalived/keepalived.conf", "vrrp_instance mine {}");
  world.changes = "??5?????? c /etc/haproxy/haproxy.cfg\n";
  expect(await outfit({ metadata: "summary: haproxy" })).toEqual([]);
  world.changes = "";
  expect(await outfit({ metadata: "summary: keepalived" })).toEqual([]);
});
