import { expect, test } from "vitest";
import { parseSpec } from "../../spec/cluster-file.ts";
import { serversOf } from "./signing.ts";

const spec = parseSpec({ name: "s", engine: "swarm", nodeGroups: { m: { role: "manager", count: 3 } } }, () => []);

function orderWith({ healthy = [], poweredOff = "", disconnected = "" }) {
  const state = {
    cluster: { name: "s", spec },
    unitsOf: () => [0, 1, 2].map((number) => ({ name: `m/${number}`, machine: `m-${number}`, life: "alive" })),
    get: (_, name) => ({ node: { address: name }, poweredOff: name === poweredOff }),
  };
  const servers = serversOf(
    state,
    (unit) => healthy.includes(unit),
    (machine) => machine !== disconnected,
  );
  return servers.map(({ name }) => name.at(-1)).join("");
}

test.each([
  [{ healthy: ["m/2"] }, "201"],
  [{ healthy: ["m/0"], poweredOff: "m-0" }, "120"],
  [{ healthy: ["m/0"], disconnected: "m-0" }, "120"],
  [{ healthy: ["m/2"], disconnected: "m-0" }, "210"],
])("with %j, clients are given the servers in the order %s", (situation, order) => {
  expect(orderWith(situation)).toBe(order);
});
