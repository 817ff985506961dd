import { expect, test } from "vitest";
import { charmProblem, normalChannel, parseChannel, storeNameOf, withoutOutdatedChoices } from "./charmhub.ts";

test.each([
  [{ charm: "ch:postgresql" }, "postgresql"],
  [{ charm: "postgresql", channel: "14" }, "postgresql"],
  [{ charm: "postgresql", revision: 0 }, "postgresql"],
  [{ charm: "postgresql" }, undefined],
  [{ charm: "postgresql", base: "ubuntu@24.04" }, undefined],
  [{ charm: "./postgresql", channel: "14" }, undefined],
  [{ charm: "charms/postgresql", channel: "14" }, undefined],
  [{ charm: "postgresql.charm", revision: 3 }, undefined],
])("%j names %s on Charmhub", (choice, name) => {
  expect(storeNameOf(choice)).toBe(name);
});

test.each(["", "cs:ntp", "ch:", "ch:../ntp", "ch:amd64/ntp", "ch:ntp-12"])("%j is no charm", (charm) => {
  expect(charmProblem(charm)).toBeDefined();
});

test.each([
  ["14", "14/stable"],
  ["edge", "edge"],
  ["edge/fix-1", "edge/fix-1"],
  ["2024.1/beta/fix", "2024.1/beta/fix"],
  [undefined, "stable"],
])("the channel %s is %s", (given, normal) => {
  expect(normalChannel(given)).toBe(normal);
});

test("of all channels of up to four such parts, each that is taken has a spelling that means the same", () => {
  const parts = ["", "14", "latest", "stable", "edge", "..", "a b"];
  const longer = (channels) => channels.flatMap((channel) => parts.map((part) => `${channel}/${part}`));
  const all = [parts, longer(parts), longer(longer(parts)), longer(longer(longer(parts)))].flat();
  const taken = all.filter(parseChannel);
  expect(taken).toHaveLength(4 + 12 + 16);
  for (const channel of taken) expect(parseChannel(normalChannel(channel))).toEqual(parseChannel(channel));
});

test("a new `deploy` drops what no longer applies", () => {
  const held = { charm: "ch:ntp", channel: "edge", revision: 3, base: "ubuntu@24.04", scale: 2 };
  expect(withoutOutdatedChoices(held, { charm: "ch:ntp" })).toEqual(held);
  expect(withoutOutdatedChoices(held, { charm: "ch:ntp", channel: "edge" })).toEqual({ ...held, revision: undefined });
  expect(withoutOutdatedChoices(held, { charm: "/ntp" })).toEqual({ charm: "ch:ntp", scale: 2 });
});
