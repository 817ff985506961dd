/** Reads ginkgo's JSON report. */

const nameOf = (spec) => [...(spec.ContainerHierarchyTexts ?? []), spec.LeafNodeText].filter(Boolean).join(" ");
const isTest = (spec) => spec.LeafNodeType === "It";

/** A test that was not chosen, or whose turn never came, is `skipped` too. One that skipped itself says why. */
function hasFailed({ State, Failure }) {
  if (State === "skipped") return Boolean(Failure?.Message);
  return State !== "passed" && State !== "interrupted";
}

function describeFailure({ State, Failure }) {
  return `${State}: ${Failure?.Message ?? ""}`;
}

/** A dry run reports each test that it would have run as passed. */
export function testsOf([suite]) {
  const chosen = suite.SpecReports.filter((spec) => isTest(spec) && spec.State === "passed");
  // The report's own `IsSerial` is false even for these.
  return chosen.map(nameOf).map((name) => ({ name, isSerial: name.includes("[Serial]") }));
}

/** Returns the tests that came to an end. Each has a `failure` unless it passed. */
export function outcomesOf([suite]) {
  const ended = (suite.SpecReports ?? []).filter(
    (spec) => isTest(spec) && (spec.State === "passed" || hasFailed(spec)),
  );
  return ended.map((spec) => ({
    name: nameOf(spec),
    seconds: Math.round(spec.RunTime / 1e9),
    failure: hasFailed(spec) ? describeFailure(spec) : undefined,
    output: spec.CapturedGinkgoWriterOutput ?? "",
  }));
}

/** Returns what failed outside any test, such as the suite's check that the cluster is ready. */
export function suiteFailuresOf([suite]) {
  const failed = (suite.SpecReports ?? []).filter((spec) => !isTest(spec) && hasFailed(spec));
  const reasons = suite.SpecialSuiteFailureReasons ?? [];
  return [...reasons, ...failed.map((spec) => `${spec.LeafNodeType} ${describeFailure(spec)}`)];
}
