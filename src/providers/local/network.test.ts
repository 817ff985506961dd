import fc from "fast-check";
import { expect, test } from "vitest";
import { overlaps } from "../../basics/cidr.ts";
import { chooseSubnet } from "./network.ts";

const clusterOf = (uuid) => ({ uuid, spec: { network: { podCidr: "10.213.0.0/17", serviceCidr: "172.29.0.0/24" } } });

test("the machines' subnet overlaps no route and neither of the cluster's ranges", () => {
  const routed = fc.subarray(["10.0.0.0/8", "10.213.200.0/24", "172.16.0.0/12", "192.168.128.0/18", "10.213.129.7/32"]);
  const property = fc.property(fc.uuid(), routed, (uuid, routes) => {
    const subnet = chooseSubnet(clusterOf(uuid), routes);
    expect([...routes, "10.213.0.0/17", "172.29.0.0/24"].filter((range) => overlaps(range, subnet))).toEqual([]);
  });
  fc.assert(property, { seed: 8 });
});

test("with no room it says so", () => {
  expect(() => chooseSubnet(clusterOf("00000000"), ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"])).toThrow(
    "no /24 is free",
  );
});
