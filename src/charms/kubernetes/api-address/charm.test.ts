import { expect, test } from "vitest";
import { Harness, member, relationView } from "../../../testing/harness.ts";
import { apiAddress } from "./charm.ts";

const own = { local: "192.0.2.1", prefixlen: 24, label: "eth0" };
const floating = { local: "192.0.2.254", prefixlen: 32, label: "keelson-api" };

async function pass({ address = "auto", addresses = [own], peers = {} }) {
  const harness = new Harness(apiAddress);
  const links = JSON.stringify([{ ifname: "eth0", addr_info: addresses }]);
  harness.system.outside.run = ([program]) => (program === "ip" ? { stdout: links } : undefined);
  const relations = { 0: relationView("peers", peers) };
  const { status } = await harness.pass({ config: { "api-address": address }, relations });
  return { ...status, runs: !!harness.system.systemd.running("keelson-api-address") };
}

const withPeer = (data, more = {}) => ({ members: { "api-address/1": member(data, more) } });

test.each([
  ["192.0.2.1", "own address"],
  ["192.0.2.9", "own address"],
  ["192.0.3.9", "not in the network"],
])("%s is never put on a machine", async (address, message) => {
  const outcome = await pass({ address, peers: withPeer({}) });
  expect(outcome).toMatchObject({ kind: "blocked", message: expect.stringContaining(message), runs: false });
});

test("a new machine does not start while it knows none of the others that are planned", async () => {
  expect(await pass({ peers: { goal: { "api-address/1": "alive" } } })).toMatchObject({ kind: "waiting", runs: false });
});

test("it is active only while a machine that is heard from has the address", async () => {
  const holding = { holds: floating.local };
  expect((await pass({ peers: withPeer({}) })).kind).toBe("waiting");
  expect((await pass({ peers: withPeer(holding, { lost: true }) })).kind).toBe("waiting");
  expect((await pass({ peers: withPeer(holding) })).kind).toBe("active");
});

test("a firewall is blamed only when the other holder answers, which one that has lost its power does not", async () => {
  const addresses = [own, floating];
  expect((await pass({ addresses, peers: withPeer({ holds: floating.local }) })).kind).toBe("active");
  const peers = withPeer({ holds: floating.local, rivals: "api-address/0" });
  expect((await pass({ addresses, peers })).hint).toContain("IP protocol 112");
});
