import { expect, test } from "vitest";
import { gatesThatNeedEtcdProgress, proxyModeOf, refusesCgroupV1 } from "./kubernetes-facts.ts";
import { releases } from "./releases.ts";

test("each release has its facts, and a new one must be looked up", () => {
  const factsOf = (version) => [proxyModeOf(version), refusesCgroupV1(version), gatesThatNeedEtcdProgress(version)];
  const both = ["WatchList", "SizeBasedListCostEstimate"];
  expect(Object.fromEntries(releases.map(({ minor, upstream }) => [minor, factsOf(upstream.kubernetes)]))).toEqual({
    "1.30": ["iptables", false, []],
    "1.31": ["nftables", false, []],
    "1.32": ["nftables", false, ["WatchList"]],
    "1.33": ["nftables", false, []],
    "1.34": ["nftables", false, both],
    "1.35": ["nftables", true, both],
    "1.36": ["nftables", true, both],
    "1.37": ["nftables", true, both],
  });
});
