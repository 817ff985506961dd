import { expect, test } from "vitest";
import { narrowPathFor } from "./proxy-path.ts";

function newHost() {
  const files = new Map();
  return {
    file: async ({ path, content }) => files.set(path, content),
    read: (path) => files.get(path),
    locate: () => "/usr/sbin/nft",
  };
}

test("a proxy that has only ever used nftables finds nothing but nft", async () => {
  const { files, settings } = await narrowPathFor(newHost(), "1.37.2");
  expect(settings.Environment).toBe(`PATH=${files[0].path.replace("/nft", "")}`);
  expect(files[0].content).toContain("exec /usr/sbin/nft");
});

test("a node that has had iptables' rules keeps the program that removes them", async () => {
  const host = newHost();
  for (const version of ["1.30.9", "1.31.4", "1.32.1"]) expect(await narrowPathFor(host, version)).toEqual({});
});
