import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { pagesOf, podNetwork, RouteTable, routesOn } from "../../../interfaces/pod-network.ts";
import { addressIn } from "../../../sdk/index.ts";
import { Relation } from "../../../sdk/relation.ts";
import { relationView } from "../../../testing/harness.ts";
import { peerRoutes } from "./peer-routes.ts";

const routeOf = (index) => ({
  nodeName: `workers-${index}`,
  address: addressIn("198.18.0.0/15", index + 1),
  subnet: `${addressIn("10.128.0.0/11", 256 * index)}/24`,
});
const routesOf = (count) => Array.from({ length: count }, (_, index) => routeOf(index));
const countingPaths = () => ({ protocol: 201, pathTo: vi.fn(({ address }) => ({ route: `via ${address}` })) });

test("after any series of tables, a node has a route to each other node of the last, and a stamp for just those", () => {
  const check = (tables) => {
    const memory = new Map();
    const stamps = new Map();
    for (const indexes of tables) {
      const table = new RouteTable(pagesOf([1, ...indexes].map(routeOf)));
      const { ip, destinations, stamp } = peerRoutes(countingPaths(), table, "workers-1", memory);
      const others = indexes.map(routeOf);
      expect(table.routeTo("workers-1")).toEqual(routeOf(1));
      expect(table.routeTo("workers-0")).toBeUndefined();
      expect([...destinations].sort()).toEqual(others.map(({ subnet }) => subnet).sort());
      const lines = others.map(({ subnet, address }) => `route replace ${subnet} via ${address} proto 201`);
      expect(ip.split("\n").sort()).toEqual(["", ...lines].sort());
      expect(stamps.get(stamp) ?? ip).toBe(ip);
      stamps.set(stamp, ip);
    }
  };
  fc.assert(fc.property(fc.array(fc.uniqueArray(fc.integer({ min: 2, max: 600 }))), check), { seed: 1 });
});

test("one more node among 5,000 changes one small page, and only that is read again", () => {
  const [before, after] = [pagesOf(routesOf(5000)), pagesOf(routesOf(5001))];
  const changed = Object.keys(after).filter((key) => after[key] !== before[key]);
  expect(changed).toHaveLength(1);
  expect(Math.max(...Object.values(after).map(({ length }) => length))).toBeLessThan(3000);

  const paths = countingPaths();
  const memory = new Map();
  peerRoutes(paths, new RouteTable(before), "workers-0", memory);
  paths.pathTo.mockClear();
  const table = new RouteTable(after);
  expect(peerRoutes(paths, table, "workers-0", memory)).toBe(peerRoutes(paths, table, "workers-0", memory));
  expect(paths.pathTo).toHaveBeenCalledTimes(5001 % 64);
});

test("a line with anything but a subnet and an address in their places is left out", () => {
  const page = "10.0.0.0/24 192.0.2.1;reboot a\n$(id) 192.0.2.2 b\n10.0.2.0/24 192.0.2.3 c\n";
  expect(routesOn(page)).toEqual([{ subnet: "10.0.2.0/24", address: "192.0.2.3", nodeName: "c" }]);
});

test("the leader replaces the key for each node that an earlier release published", () => {
  const ownApplicationData = { "node/workers-0": "10.128.0.0/24 198.18.0.1" };
  const relation = new Relation("1", relationView("pod-network", { ownApplicationData }), true);
  podNetwork.provider.bind({ relations: [relation] }).publish(routesOf(1));
  expect(relation.writes().application).toEqual({
    "node/workers-0": "",
    "routes/10.128.0": "10.128.0.0/24 198.18.0.1 workers-0\n",
  });
});
