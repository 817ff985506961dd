import { afterEach, beforeEach, expect, test } from "vitest";
import { letAddressesChange } from "./addresses.ts";
import { cluster, World } from "./world.ts";

const spec = {
  name: cluster,
  provider: "ssh",
  nodeGroups: {
    control: { role: "control-plane", hosts: ["a", "b", "c"] },
    workers: { role: "worker", hosts: ["d", "e"] },
  },
};
let world;

beforeEach(async () => {
  world = new World();
  letAddressesChange(world);
  await world.clock.advance(1);
  await world.up(spec);
});
afterEach(() => {
  expect(world.violations).toEqual([]);
  world.close();
});

const kubeletOn = (name) => world.machines.get(name).system.systemd.running("kubelet");
const machineIn = (status, name) => status.machines.find((machine) => machine.name === name);
const certificateOn = (name) => world.machines.get(name).system.read("/etc/keelson/pki/workers/kubelet.pem");

test("a worker whose agent stays connected is followed to its new address, and no other node restarts", async () => {
  const before = { moved: certificateOn("workers-0"), other: certificateOn("workers-1") };
  world.machines.get("workers-0").address = "192.0.2.200";
  await world.until((status) => machineIn(status, "workers-0").address === "192.0.2.200");
  await world.ready();
  expect(kubeletOn("workers-0").command).toContain("--node-ip=192.0.2.200");
  expect(certificateOn("workers-0")).not.toBe(before.moved);
  expect([certificateOn("workers-1"), kubeletOn("workers-1").starts]).toEqual([before.other, 1]);
  expect(world.machines.get("workers-1").system.read("/etc/keelson/vxlan/bridge.batch")).toContain("dst 192.0.2.200");

  const { revision } = world;
  await world.clock.advance(300_000);
  expect(world.revision).toBe(revision);
});

test("a control plane with another address has failed, and heals by itself when it has the old one back", async () => {
  const machine = world.machines.get("control-1");
  const old = machine.address;
  machine.address = "192.0.2.200";
  const status = await world.until(({ state }) => state === "failed");
  expect(machineIn(status, "control-1").message).toContain(`keelson exec sim control-1 -- ip address add ${old}/24`);
  machine.address = old;
  await world.until(({ state }) => state === "ready");
});

test("or it is set up afresh on its host, as the remedy says", async () => {
  world.machines.get("control-1").address = "192.0.2.200";
  const status = await world.until(({ state }) => state === "failed");
  expect(machineIn(status, "control-1").message).toContain("keelson remove-machine sim control-1 --force --replace");
  await world.change("Clusters.RemoveMachine", { cluster, machine: "control-1", force: true, replace: true });
  expect((await world.status()).state).not.toBe("failed");
  await world.ready();
  expect(machineIn(await world.status(), "control-3").host).toBe("b");
});
