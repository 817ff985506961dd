import { expect, test } from "vitest";
import { apiAddressClash } from "./api-address.ts";
import { parseFacts } from "./hosts/facts.ts";
import { identityOf } from "./hosts/fitness.ts";

const output = String.raw`address 2: eth0    inet 192.0.2.100/32 scope global keelson-api\       valid_lft forever
address 2: eth0    inet 192.0.2.5/25 brd 192.0.2.127 scope global eth0\       valid_lft forever
address 3: eth1    inet 198.51.100.5/24 scope global eth1\       valid_lft forever
route default via 192.0.2.1 dev eth0`;
const identity = identityOf("alpha", parseFacts(output, "192.0.2.100", 0, 0));

test("the floating address is never taken for the host's own, even if SSH has reached that", () => {
  expect(identity.address).toBe("192.0.2.5");
  expect(apiAddressClash("192.0.2.100", identity, "control-plane")).toBeUndefined();
});

test.each([
  ["198.51.100.5", "worker", "alpha's own address"],
  ["192.0.2.200", "control-plane", "not in the network of alpha"],
  ["192.0.2.127", "control-plane", "not in the network of alpha"],
  ["198.51.100.9", "control-plane", "not in the network of alpha"],
])("%s is refused on a %s", (address, role, message) => {
  expect(apiAddressClash(address, identity, role).message).toContain(message);
});

test("a worker may be in another network", () => {
  expect(apiAddressClash("203.0.113.9", identity, "worker")).toBeUndefined();
});
