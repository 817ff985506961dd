import { expect, test } from "vitest";
import { successorOf } from "./address.ts";
import { parseFacts } from "./hosts/facts.ts";

const requirements = { links: ["cni0"] };
const addresses = { cni0: "10.244.1.1", eth0: "203.0.113.5", eth1: "10.1.0.5" };

function successor(devices, reached, subnet) {
  const lines = devices.map((device) => `address 2: ${device} inet ${addresses[device]}/24 scope global`);
  return successorOf(parseFacts(lines.join("\n"), reached, 0, 0), requirements, subnet)?.address;
}

test("a lost address is succeeded by the one that SSH reaches, or by one in the provider's subnet", () => {
  expect(successor(["cni0", "eth0", "eth1"], "203.0.113.5")).toBe("203.0.113.5");
  expect(successor(["cni0", "eth0", "eth1"], "203.0.113.5", "10.0.0.0/8")).toBe("10.1.0.5");
});

test("while its card has no address, a node moves neither to the pods' bridge nor to another card", () => {
  expect(successor(["cni0", "eth0"], "203.0.113.5", "10.0.0.0/8")).toBeUndefined();
  expect(successor(["cni0", "eth1"], "127.0.0.1")).toBeUndefined();
});
