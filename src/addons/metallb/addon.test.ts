import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { formatAddress } from "../../basics/cidr.ts";
import { checkWithEngine, kindOf, requireEngine } from "../../engines/index.ts";
import { hostNumbers } from "../../providers/local/network.ts";
import { spareAddresses } from "../../providers/local/traits.ts";
import { parseClusterFile } from "../../spec/cluster-file.ts";
import { diffSpecs } from "../../spec/policy/diff.ts";
import { formatRange, overlap, readRange } from "./ranges.ts";

const places = {
  local: "provider: local\nnodeGroups: {control: {role: control-plane}}",
  ssh: "provider: ssh\nnodeGroups: {control: {role: control-plane, hosts: [root@10.0.0.5, b.example, c.example]}}",
  openstack:
    "provider: {type: openstack, externalNetwork: public}\nnodeGroups: {control: {role: control-plane, flavor: a, image: b}}",
};

function parse(place, value) {
  const text = `name: demo\n${places[place]}\naddons:\n  loadBalancer: ${value}\n`;
  return parseClusterFile(Buffer.from(text), "cluster.yaml", checkWithEngine);
}

describe("a range", () => {
  const seed = { seed: 15, numRuns: 200 };
  const rangeOf = (address) =>
    fc.tuple(address, address).map((ends) => ({ first: Math.min(...ends), last: Math.max(...ends) }));

  test("is read as it was written", () => {
    const anywhere = rangeOf(fc.nat(2 ** 32 - 1));
    fc.assert(
      fc.property(anywhere, (range) => {
        expect(readRange(formatRange(range))).toEqual(range);
        expect(readRange(formatAddress(range.last))).toEqual({ first: range.last, last: range.last });
      }),
      seed,
    );
    expect(formatRange(readRange("10.0.0.32/28"))).toBe("10.0.0.32-10.0.0.47");
    expect(formatRange(readRange(" 10.0.0.1 - 10.0.0.2 "))).toBe("10.0.0.1-10.0.0.2");
  });

  test("overlaps another just when they share an address", () => {
    const has = ({ first, last }, address) => first <= address && address <= last;
    const small = rangeOf(fc.nat(9));
    fc.assert(
      fc.property(small, small, (one, other) => {
        const shared = [...Array(10).keys()].some((address) => has(one, address) && has(other, address));
        expect(overlap(one, other)).toBe(shared);
      }),
      seed,
    );
  });

  test("is ordered or refused, whatever the text", () => {
    const text = fc.array(fc.constantFrom("10.0.0.1", "9.0.0.0", "256", "8", ".", "-", "/", " ", "\n"), {
      maxLength: 5,
    });
    fc.assert(
      fc.property(text, (parts) => {
        const range = readRange(parts.join(""));
        expect(typeof range === "string" || range.first <= range.last).toBe(true);
      }),
      seed,
    );
  });
});

test.each([
  ["ssh", "true", "5:17  addons.loadBalancer: needs addresses that are free on the hosts' network"],
  ["openstack", "{addresses: [10.0.0.20]}", "5:17  addons.loadBalancer: cannot work on openstack"],
  ["ssh", "{addresses: []}", "addons.loadBalancer.addresses: must list 1 to 256 ranges."],
  ["ssh", "{addresses: [10.0.0.20-40]}", "5:30  addons.loadBalancer.addresses[0]: is not an IPv4 range"],
  ["ssh", "{addresses: ['fd00::/64']}", "addresses[0]: is not a range such as 10.0.0.32/28."],
  ["ssh", "{addresses: [10.0.0.40-10.0.0.20]}", "ends before it starts. Write 10.0.0.20-10.0.0.40."],
  ["ssh", "{addresses: [10.0.0.20/24]}", "does not start at the beginning of its range, which is 10.0.0.0-10.0.0.255"],
  ["ssh", "{addresses: [10.0.0.0/28]}", "overlaps 10.0.0.5, which is the address of a host of control."],
  ["ssh", "{addresses: [10.0.0.32/28, 10.0.0.47]}", "addresses[1]: 10.0.0.47 overlaps 10.0.0.32/28, which is listed"],
  ["ssh", "{addresses: [10.0.0.8/29]}\nnetwork: {apiAddress: 10.0.0.10}", "overlaps the API's address 10.0.0.10"],
  ["local", "true\nnetwork: {apiAddress: 10.9.0.240}", "its range 10.9.0.230-10.9.0.253 overlaps the API's address"],
  ["local", "{addresses: [10.244.3.1]}", "overlaps the pods' range"],
  ["local", "{addresses: [10.96.0.0/30]}", "overlaps the Services' range"],
  ["local", "{addresses: [127.0.0.2]}", "overlaps the loopback range"],
])("on %s, %s is refused", (place, value, message) => {
  expect(() => parse(place, value)).toThrow(message);
});

test("a malformed range is the only thing that is reported", () => {
  expect(() => parse("ssh", "{addresses: [nonsense]}")).toThrow(/^[^\n]*is not an IPv4 range[^\n]*$/);
});

test("`false` is taken where the add-on could not work", () => {
  expect(parse("openstack", "false").addons).toEqual({ loadBalancer: false });
});

describe("once a local cluster's subnet is known", () => {
  const problemsOf = (value, address = "10.213.7.2") => {
    const spec = parse("local", value);
    return kindOf(spec)
      .checkAddresses(spec, [{ name: "control-0", address }])
      .map(({ message }) => message);
  };

  test("only the part that no machine will get may be used", () => {
    expect(hostNumbers.last).toBeLessThan(spareAddresses.first);
    expect(problemsOf("true")).toEqual([]);
    expect(problemsOf("{addresses: [10.213.7.230-10.213.7.253]}")).toEqual([]);
    for (const address of ["10.213.7.1", "10.213.7.229", "10.213.7.254"])
      expect(problemsOf(`{addresses: [${address}]}`).join()).toContain("only 10.213.7.230-10.213.7.253 is free");
  });

  test("a machine that an earlier version put among the spare addresses is named", () => {
    expect(problemsOf("true", "10.213.7.240").join()).toContain("which is the address of control-0");
  });
});

test("turning it on opens the speakers' port between the nodes, and has the provider realign", () => {
  const [before, after] = ["false", "{addresses: [10.0.0.20]}"].map((value) => parse("ssh", value));
  const portsOf = (spec) => requireEngine(spec).hostRequirements(spec, "worker").ports;
  expect(portsOf(after)).toContainEqual({ number: 7946, protocol: "udp", openTo: "nodes" });
  expect(portsOf(before).map(({ number }) => number)).not.toContain(7946);
  expect(diffSpecs(before, after)).toMatchObject([{ field: { hints: { realigns: true } } }]);
});
