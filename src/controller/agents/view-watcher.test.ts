import { expect, test, vi } from "vitest";
import { FakeClock } from "../../testing/fake-clock.ts";
import { member, relationView } from "../../testing/harness.ts";
import { LargePatches, longestTurn, mostAtOnce } from "./large-patches.ts";
import { ViewWatcher } from "./view-watcher.ts";

const open = new AbortController().signal;
const viewOf = (relation, term?) => ({ units: { "a/0": { term, relations: { 1: relationView("x", relation) } } } });
const large = { applicationData: { routes: "r".repeat(100_000) } };

test("a large patch goes to only a few agents at a time, and holds up neither small ones nor a leader's", async () => {
  const clock = new FakeClock();
  const patches = new LargePatches(clock);
  const served = [];
  const ask = (view) => {
    const watcher = new ViewWatcher(() => view, clock, patches);
    void watcher.next(0, new AbortController().signal).then(() => served.push(watcher));
    return watcher;
  };
  for (let count = 0; count < 3 * mostAtOnce; count++) ask(viewOf(large));
  const others = [ask(viewOf({})), ask(viewOf(large, 1))];
  await clock.advance(0);
  expect(served).toHaveLength(mostAtOnce + 2);
  expect(others.every((watcher) => served.includes(watcher))).toBe(true);

  // An agent makes room by asking for the next patch, or by saying nothing for too long.
  void served.find((watcher) => !others.includes(watcher)).next(1, open);
  await clock.advance(0);
  expect(served).toHaveLength(mostAtOnce + 3);
  await clock.advance(2 * longestTurn);
  expect(served).toHaveLength(3 * mostAtOnce + 2);
});

/** An agent that follows a view with this many members, in which one value changes. */
function following(count) {
  const clock = new FakeClock();
  const members = Object.fromEntries(Array.from({ length: count }, (_, index) => [`b/${index}`, member()]));
  let value = 0;
  const build = vi.fn(() => viewOf({ members, received: { value: `${value}` } }, 1));
  const watcher = new ViewWatcher(build, clock, new LargePatches(clock));
  const serials = [];
  void (async () => {
    for (;;) serials.push((await watcher.next(serials.at(-1) ?? 0, open)).serial);
  })();
  const change = () => {
    value++;
    watcher.invalidate();
  };
  return { clock, build, watcher, serials, change };
}

test.each([
  [10, 101],
  [1000, 11],
  [5000, 3],
])("in a second with 100 changes, a view of %i members is built %i times", async (count, builds) => {
  const { clock, build, change } = following(count);
  await clock.advance(0);
  for (let step = 0; step < 100; step++) {
    change();
    await clock.advance(10);
  }
  expect(build).toHaveBeenCalledTimes(builds);
});

test("a leader that has committed sees its commit at once, however large its view is", async () => {
  const { clock, watcher, serials, change } = following(5000);
  await clock.advance(0);
  change();
  const promised = watcher.promise();
  await clock.advance(0);
  expect(serials).toEqual([1, promised]);
});
