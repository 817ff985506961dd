import { expect, test } from "vitest";
import { keepalivedConfig } from "./keepalived.ts";

const machines = ["10.0.0.9", "10.0.0.10", "10.0.0.11", "10.0.0.100", "10.0.0.2"];
const configOn = (own, all = machines, address = "10.0.0.50") =>
  keepalivedConfig({ address, own, device: "eth0", peers: all.filter((other) => other !== own) });
const settingOf = (config, name) => Number(new RegExp(`^ +${name} (\\d+)$`, "m").exec(config)[1]);

test("no two machines have the same priority", () => {
  expect(new Set(machines.map((own) => settingOf(configOn(own), "priority"))).size).toBe(machines.length);
});

test("a machine sends adverts to the others alone, and with no other it sends none", () => {
  const listed = [...configOn(machines[0]).matchAll(/^ +(\S+) min_ttl 255$/gm)].map(([, peer]) => peer);
  expect(listed).toEqual(machines.slice(1));
  expect(configOn(machines[0], [machines[0]])).not.toContain("vrrp_instance");
});

test("every address gives a router id that VRRP allows", () => {
  for (let last = 0; last < 256; last++) {
    const id = settingOf(configOn(machines[0], machines, `10.0.1.${last}`), "virtual_router_id");
    expect(id >= 1 && id <= 255).toBe(true);
  }
});
