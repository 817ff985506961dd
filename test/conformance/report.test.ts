import { expect, test } from "vitest";
import { outcomesOf, suiteFailuresOf, testsOf } from "./report.ts";

const specOf = (State, more = {}) => ({
  ContainerHierarchyTexts: ["[sig-node] Pods", ""],
  LeafNodeType: "It",
  LeafNodeText: "should start [Conformance]",
  IsSerial: false,
  RunTime: 3e9,
  State,
  ...more,
});
const reportOf = (...SpecReports) => [{ SpecReports, SpecialSuiteFailureReasons: null }];
const name = "[sig-node] Pods should start [Conformance]";
const Failure = { Message: "it needs two nodes" };

test("a dry run lists the chosen tests, and not the suite's own steps", () => {
  const report = reportOf(specOf("passed"), specOf("skipped"), specOf("passed", { LeafNodeType: "BeforeSuite" }));
  expect(testsOf(report)).toEqual([{ name, isSerial: false }]);
});

test("a test is serial if its name says so", () => {
  const report = reportOf(specOf("passed", { LeafNodeText: "should be evicted [Conformance] [Serial]" }));
  expect(testsOf(report)).toMatchObject([{ isSerial: true }]);
});

test.each(["failed", "panicked", "timedout", "aborted", "skipped"])("a test that ends as %s has failed", (state) => {
  expect(outcomesOf(reportOf(specOf(state, { Failure })))).toMatchObject([
    { name, seconds: 3, failure: `${state}: it needs two nodes` },
  ]);
});

test("a test that was not chosen, or was interrupted, has no outcome", () => {
  expect(outcomesOf(reportOf(specOf("skipped"), specOf("interrupted", { Failure })))).toEqual([]);
});

test("a failure outside any test is the suite's", () => {
  const report = reportOf(specOf("failed", { LeafNodeType: "BeforeSuite", Failure }), specOf("passed"));
  expect(suiteFailuresOf(report)).toEqual(["BeforeSuite failed: it needs two nodes"]);
  expect(outcomesOf(report)).toEqual([{ name, seconds: 3, failure: undefined, output: "" }]);
});
