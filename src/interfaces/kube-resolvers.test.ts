import fc from "fast-check";
import { expect, test } from "vitest";
import { chooseUpstreams, decodeResolvers, encodeResolvers, isLoopback } from "./kube-resolvers.ts";

const podCidr = "10.244.0.0/16";

test.each([
  [[["10.0.0.1"]], [["10.0.0.2", "127.0.0.1"]], { kind: "inherited" }],
  [[["10.0.0.1"]], [["127.0.0.1"], ["10.0.0.2"]], { kind: "listed", addresses: ["10.0.0.1"] }],
  [[[]], [["10.0.0.2"]], { kind: "listed", addresses: ["10.0.0.2"] }],
  [[["127.0.0.1"]], [["127.0.0.1"]], { kind: "relayed", addresses: ["127.0.0.1"], podCidr }],
  [[[]], [[]], { kind: "none" }],
])("control planes with %j and workers with %j", (controlPlanes, workers, expected) => {
  expect(chooseUpstreams(controlPlanes, workers, podCidr)).toEqual(expected);
});

test("a pod is never told to ask its own loopback, and has somewhere to ask whenever a host has", () => {
  const nodes = fc.array(fc.array(fc.oneof(fc.ipV4(), fc.constant("127.0.0.1")), { maxLength: 3 }), { minLength: 1 });
  const property = fc.property(nodes, nodes, (controlPlanes, workers) => {
    const upstreams = chooseUpstreams(controlPlanes, workers, podCidr);
    expect(upstreams.kind === "none").toBe([...controlPlanes, ...workers].flat().length === 0);
    if (upstreams.kind === "listed")
      expect([upstreams.addresses.some(isLoopback), upstreams.addresses.length > 15]).toEqual([false, false]);
  });
  fc.assert(property, { seed: 1 });
});

test("nothing but addresses gets from a node into the Corefile", () => {
  expect(decodeResolvers("10.0.0.1 }\nimport /etc/passwd 10.0.0.2:53 10.0.0.3\n")).toEqual(["10.0.0.1"]);
  expect([decodeResolvers(encodeResolvers([])), decodeResolvers(undefined)]).toEqual([[], undefined]);
});
