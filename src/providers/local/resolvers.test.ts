import fc from "fast-check";
import { expect, test } from "vitest";
import { parseAddress } from "../../basics/cidr.ts";
import { chooseResolvers, resolvConfOf } from "./resolvers.ts";

const fileOf = (servers) => servers.map((address) => `nameserver ${address}\n`).join("");
const hasRoute = async (address) => address !== "192.0.2.1";

test.each([
  [["10.0.0.1", "fe80::1", "192.0.2.1", "127.0.0.1"], [], ["10.0.0.1"]],
  [["169.254.53.53"], [], ["169.254.53.53"]],
  [["127.0.0.53"], ["169.254.53.53"], ["169.254.53.53"]],
  [["127.0.0.1", "127.0.0.2"], [], ["127.0.0.1"]],
  [["127.0.0.53"], ["127.0.2.1"], ["127.0.2.1"]],
  [["0.0.0.0"], [], ["127.0.0.1"]],
  [["127.0.0.53"], ["2001:db8::1"], []],
  [["10.0.0.1 # ours", "10.0.0.2", "10.0.0.3", "10.0.0.4"], [], ["10.0.0.1", "10.0.0.2", "10.0.0.3"]],
])("with %j, and %j behind systemd-resolved, machines use %j", async (own, resolved, expected) => {
  expect(await chooseResolvers([fileOf(own), fileOf(resolved)], hasRoute)).toEqual(expected);
});

test("machines ask a resolver on the loopback at the bridge's address", () => {
  expect(resolvConfOf(["127.0.0.1"], "10.213.7.0/24")).toMatch(/^#.*\nnameserver 10.213.7.1\n$/);
});

test("nothing but addresses gets from the file into the firewall's rules", async () => {
  const server = fc.oneof(
    fc.string(),
    fc.tuple(fc.constantFrom("127.0.0.1", "169.254.1.1"), fc.string()).map((parts) => parts.join("")),
  );
  const property = fc.asyncProperty(fc.array(server), async (servers) => {
    const chosen = await chooseResolvers([fileOf(servers)], hasRoute);
    expect(chosen.filter((address) => parseAddress(address) === undefined || /[^\d.]/.test(address))).toEqual([]);
  });
  await fc.assert(property, { seed: 1 });
});
