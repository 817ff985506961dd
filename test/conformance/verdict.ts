/** Which tests a run takes, and what its results come to. A `focus` is a regular expression, and may be absent. */

export const fewestPasses = 350;

const hasPassed = (result) => result !== undefined && !result.failure;

function inScope(tests, { leftOut, focus }) {
  const unknown = Object.keys(leftOut).find((name) => !tests.some((test) => test.name === name));
  if (unknown) throw new Error(`left-out.ts names a test that the suite does not have: ${unknown}`);
  const chosen = tests.filter(({ name }) => !(name in leftOut) && (!focus || focus.test(name)));
  if (chosen.length === 0) throw new Error(`no conformance test matches FOCUS=${focus?.source}`);
  return chosen;
}

/** A test that is asked for by name is run even if it has passed. */
export function testsToRun(tests, results, scope) {
  return inScope(tests, scope).filter(({ name }) => scope.focus || !hasPassed(results[name]));
}

export function verdictOf(tests, results, scope) {
  const names = inScope(tests, scope).map(({ name }) => name);
  const passed = names.filter((name) => hasPassed(results[name]));
  const failed = names.filter((name) => results[name]?.failure);
  const unsteady = passed.filter((name) => results[name].failedRuns > 0);
  const notRun = names.length - passed.length - failed.length;
  const leftOut = scope.focus ? [] : Object.entries(scope.leftOut);
  const isTooFew = !scope.focus && passed.length < fewestPasses;
  const counts = `${passed.length} passed, ${failed.length} failed, ${notRun} not run, ${leftOut.length} left out`;
  const lines = [
    ...failed.map((name) => `failed: ${name}\n  ${results[name].failure.split("\n")[0]}\n  ${results[name].log}`),
    ...unsteady.map((name) => `passed after it had failed: ${name}`),
    ...leftOut.map(([name, reason]) => `left out: ${name}\n  ${reason}`),
    scope.focus ? `${counts}, of the ${names.length} that FOCUS matches` : `${counts}, of ${tests.length}`,
  ];
  if (isTooFew) lines.push(`at least ${fewestPasses} must pass`);
  return { lines, isGood: passed.length === names.length && !isTooFew };
}
