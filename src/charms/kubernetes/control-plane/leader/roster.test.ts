import { expect, test } from "vitest";
import { bytesOf, mebibyte } from "../../../../model/state/budgets.ts";
import { mergeData } from "../../../../model/views/view.ts";
import { maxRequestBytes } from "../../../../rpc/envelope.ts";
import { Relation } from "../../../../sdk/relation.ts";
import { relationView } from "../../../../testing/harness.ts";
import { Ledger } from "../ledger.ts";
import { reviseGrants } from "../tokens.ts";
import { isGathering } from "./roster.ts";

/** Returns how many nodes had a route at each publication, when one joins every 50 ms until `joining` have. */
function publications(planned, joining = planned) {
  let last = { count: 1, at: 0 };
  const counts = [];
  for (let now = 0; last.count < joining; now += 50) {
    const count = Math.min(joining, 1 + now / 50);
    if (count === last.count || isGathering(last, count, planned - count, now)) continue;
    last = { count, at: now };
    counts.push(count);
  }
  return counts;
}

test.each([200, 1000, 5000])("as %i nodes join, the routes cost each only a few passes", (size) => {
  const passes = publications(size).reduce((sum, count) => sum + count, 0);
  expect(passes / size).toBeLessThan(6);
});

test("a small cluster's routes are never held back, and nodes that never come do not keep the others' back for good", () => {
  expect(publications(5)).toEqual([2, 3, 4, 5]);
  expect(publications(5000, 4900).at(-1)).toBe(4900);
});

test("the tokens of 5,000 workers with the longest names fit in the ledger and in one commit, even in a rotation", () => {
  const workers = Array.from({ length: 5000 }, (_, index) => ({
    unit: `${"g".repeat(50)}/${index}`,
    nodeName: `${index}`.padStart(63, "n"),
    requestIsAllowed: true,
  }));
  let ownApplicationData = {};
  for (const epoch of [0, 1]) {
    const relation = new Relation("1", relationView("peers", { ownApplicationData }), true);
    const ledger = new Ledger(relation, "peers");
    for (const { nodeName } of workers) ledger.setSubnet(nodeName, "10.128.128.0/24");
    reviseGrants(
      ledger,
      workers.map((worker) => ({ ...worker, serialInUse: epoch })),
      epoch,
    );
    expect(bytesOf(relation.writes())).toBeLessThan(maxRequestBytes);
    ownApplicationData = mergeData(ownApplicationData, relation.writes().application);
  }
  expect(bytesOf(ownApplicationData)).toBeLessThan(4 * mebibyte - 100_000);
});
