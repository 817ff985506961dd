import { expect, test } from "vitest";
import { portMapperFor } from "./port-mapper.ts";

function contextOn({ iptables, portmap }) {
  const run = async ([program]) =>
    program === "unshare" ? { code: iptables ? 0 : 2 } : { stderr: portmap ? `CNI portmap plugin ${portmap}\n` : "" };
  return { host: { run, list: () => [], package: async () => undefined }, memory: new Map() };
}

test.each([
  [true, "v1.9.1", undefined],
  [false, "v1.9.1", "nftables"],
  [false, "v1.8.0", undefined],
  [false, "version unknown", undefined],
  [false, undefined, undefined],
])("where iptables works is %s and portmap is %s, the backend is %s", async (iptables, portmap, backend) => {
  expect((await portMapperFor(contextOn({ iptables, portmap }), undefined)).backend).toBe(backend);
});

test("a node that uses nftables stays with that when iptables begins to work", async () => {
  const current = JSON.stringify({ plugins: [{ type: "portmap", backend: "nftables" }] });
  expect((await portMapperFor(contextOn({ iptables: true }), current)).backend).toBe("nftables");
});
