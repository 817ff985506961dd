import { expect, test } from "vitest";
import {
  dropsV2Store,
  etcdAnswersProgressRequests,
  etcdEnvironment,
  etcdFlags,
  etcdPrograms,
  etcdStepProblem,
  firstEtcd,
  hasFollowed,
} from "./etcd-facts.ts";
import { etcdFloor, etcdPatches } from "./releases.ts";

test("the table's patches make a way up from the first release and from the packages", () => {
  const way = [firstEtcd, etcdFloor, ...Object.values(etcdPatches)];
  const steps = way.slice(1).map((to, index) => [way[index], to]);
  expect(steps.map(([from, to]) => etcdStepProblem(from, to)).filter(Boolean)).toEqual([]);
  expect(steps.filter(([from, to]) => dropsV2Store(from, to))).toEqual([[etcdPatches["3.5"], etcdPatches["3.6"]]]);
});

test.each([
  ["3.4.16", "3.6.17", /cannot skip a minor/],
  ["3.5.36", "3.7.4", /cannot skip a minor/],
  ["3.6.17", "3.5.36", /cannot go down/],
  ["3.5.36", "3.5.16", /cannot go down/],
  ["3.5.16", "3.6.17", /must go to 3.5.32 or a later patch/],
  ["3.6.8", "3.7.4", /must go to 3.6.11 or a later patch/],
])("%s cannot be followed by %s", (from, to, problem) => {
  expect(etcdStepProblem(from, to)).toMatch(problem);
});

test.each([
  ["3.4.16", { etcdserver: "3.4.16", etcdcluster: "3.4.0" }, true],
  ["3.5.36", { etcdserver: "3.5.16", etcdcluster: "3.5.0" }, false],
  ["3.5.36", { etcdserver: "3.5.36", etcdcluster: "3.4.0" }, false],
  ["3.5.36", { etcdserver: "3.5.36", etcdcluster: "not_decided" }, false],
  ["3.6.17", { etcdserver: "3.6.17", etcdcluster: "3.6.0", storage: "unknown" }, false],
  ["3.7.4", { etcdserver: "3.7.4", etcdcluster: "3.7.0", storage: "3.6.0" }, false],
  ["3.7.4", { etcdserver: "3.7.4", etcdcluster: "3.7.0", storage: "3.7.0" }, true],
  ["3.7.4", {}, false],
])("whether a member has come to %s, when it answers %o", (version, answer, expected) => {
  expect(hasFollowed(version, answer)).toBe(expected);
});

test("each version is given only what it has", () => {
  for (const version of ["3.6.17", "3.7.4"]) expect(etcdFlags(version).join(" ")).not.toContain("--experimental-");
  for (const version of ["3.4.16", "3.5.16"]) expect(etcdFlags(version).join(" ")).not.toContain("--feature-gates");
  expect(["3.4.16", "3.5.16"].map(etcdEnvironment)).toEqual([["ETCD_UNSUPPORTED_ARCH=arm64"], []]);
  expect(["3.4.16", "3.5.16"].map((version) => etcdPrograms(version).includes("etcdutl"))).toEqual([false, true]);
  const versions = ["3.4.16", "3.4.31", "3.5.12", "3.5.16", "3.7.4"];
  expect(versions.filter(etcdAnswersProgressRequests)).toEqual(["3.4.31", "3.5.16", "3.7.4"]);
});
