import fc from "fast-check";
import { expect, test } from "vitest";
import { stampOf, timeOf } from "./entries.ts";
import { nextSnapshotAt, snapshotLimits, surplusSnapshots } from "./thinning.ts";

const hour = 3_600_000;

function after(held, snapshot) {
  const all = [...held, snapshot];
  const surplus = surplusSnapshots(all, snapshot.name, snapshot.at);
  return all.filter((each) => !surplus.includes(each));
}

test("a mistake of up to three days ago has a snapshot from before it, and not from long before", () => {
  let held = [];
  let worst = 0;
  for (let now = 60_000; now < 10 * 24 * hour; now = nextSnapshotAt(0, now)) {
    held = after(held, { name: `${now}`, at: now, bytes: 1 });
    expect(held.length).toBeLessThanOrEqual(snapshotLimits.routine);
    for (const ago of [0.5, 1, 3, 6, 12, 24, 48, 72].map((hours) => hours * hour).filter((ago) => ago < now - 60_000)) {
      const before = held.findLast(({ at }) => at <= now - ago);
      worst = Math.max(worst, (now - ago - before.at) / ago);
    }
  }
  expect(worst).toBeLessThanOrEqual(1);
});

test("whatever the sizes, dates and labels, the limits hold and the latest stays", () => {
  const snapshot = fc.record({
    at: fc.nat(100 * hour),
    bytes: fc.oneof(
      fc.nat(1000),
      fc.nat(3000).map((megabytes) => megabytes * 1e6),
    ),
    label: fc.constantFrom(undefined, undefined, "manual"),
  });
  fc.assert(
    fc.property(fc.array(snapshot, { maxLength: 60, size: "max" }), (snapshots) => {
      let held = [];
      for (const [index, each] of snapshots.entries()) {
        held = after(held, { ...each, name: `${index}` });
        expect(held.at(-1).name).toBe(`${index}`);
        expect(held.filter(({ label }) => label).length).toBeLessThanOrEqual(snapshotLimits.labelled);
        expect(held.filter(({ label }) => !label).length).toBeLessThanOrEqual(snapshotLimits.routine);
        if (held.length > 1)
          expect(held.reduce((sum, { bytes }) => sum + bytes, 0)).toBeLessThanOrEqual(snapshotLimits.bytes);
      }
    }),
    { seed: 1, numRuns: 40 },
  );
});

test("a stamp gives its time back, and nothing else is a stamp", () => {
  expect(timeOf(stampOf(Date.parse("2026-01-31T12:00:59.999Z")))).toBe(Date.parse("2026-01-31T12:00:59Z"));
  expect(["20260231T120000Z", "2026", "", "20260131T120000"].map(timeOf)).toEqual(Array(4).fill(undefined));
});
