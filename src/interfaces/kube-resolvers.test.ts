import fc from "fast-check";
import { expect, test } from "vitest";
import { chooseUpstreams, decodeResolvers, encodeResolvers, isLoopback } from "./kube-resolvers.ts";

const podCidr = "10.244.0.0/16";
const nodesWith = (lists) => lists.map((addresses) => ({ addresses }));
const choose = (controlPlanes, workers) => chooseUpstreams(nodesWith(controlPlanes), nodesWith(workers), podCidr);

test.each([
  [[["10.0.0.1"]], [["10.0.0.2", "169.254.53.53"]], { kind: "inherited" }],
  [[["127.0.0.1", "10.0.0.1"]], [["10.0.0.2"]], { kind: "listed", addresses: ["10.0.0.1"] }],
  [[["10.0.0.1"]], [["127.0.0.1"], ["10.0.0.2"]], { kind: "listed", addresses: ["10.0.0.1"] }],
  [[[]], [["10.0.0.2"]], { kind: "listed", addresses: ["10.0.0.2"] }],
  [[["127.0.0.1"]], [["127.0.0.1"]], { kind: "relayed", addresses: ["127.0.0.1"], podCidr }],
  [[[]], [[]], { kind: "none" }],
])("control planes with %j and workers with %j", (controlPlanes, workers, expected) => {
  expect(choose(controlPlanes, workers)).toEqual(expected);
});

test("a pod is never told to ask its own loopback, and has somewhere to ask whenever a host has", () => {
  const nodes = fc.array(fc.array(fc.oneof(fc.ipV4(), fc.constant("127.0.0.1")), { maxLength: 3 }), { minLength: 1 });
  const property = fc.property(nodes, nodes, (controlPlanes, workers) => {
    const upstreams = choose(controlPlanes, workers);
    expect(upstreams.kind === "none").toBe([...controlPlanes, ...workers].flat().length === 0);
    if (upstreams.kind === "inherited") expect([...controlPlanes, ...workers].flat().some(isLoopback)).toBe(false);
    if (upstreams.kind === "listed")
      expect([upstreams.addresses.some(isLoopback), upstreams.addresses.length > 15]).toEqual([false, false]);
  });
  fc.assert(property, { seed: 1 });
});

test("nothing but addresses gets from a node into the Corefile", () => {
  const data = { resolvers: "10.0.0.1 }\nimport /etc/passwd 10.0.0.2:53 10.0.0.3\n", "resolvers-changed-at": "1\n}" };
  expect(decodeResolvers(data)).toEqual({ addresses: ["10.0.0.1"] });
});

test("a node's first report is no change, and nor is another order", () => {
  const first = encodeResolvers({ addresses: ["10.0.0.1", "10.0.0.2"], seenAt: 1 }, {});
  expect(encodeResolvers({ addresses: ["10.0.0.2", "10.0.0.1"], seenAt: 2 }, first)).toEqual(first);
  expect(decodeResolvers(first).changedAt).toBeUndefined();
  expect(decodeResolvers(encodeResolvers({ addresses: [], seenAt: 3 }, first))).toEqual({
    addresses: [],
    changedAt: 3,
  });
});
