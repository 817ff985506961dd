import fc from "fast-check";
import { expect, test } from "vitest";
import { targetsFor } from "./volumes.ts";

const machine = (name, host?) => ({ name, group: name.replace(/-\d+$/, ""), host });
const targets = (olds, news) =>
  Object.fromEntries(
    targetsFor(
      olds.map(({ name, ...rest }) => ({ machine: name, ...rest })),
      news,
      (group) => group !== "control",
    ),
  );
const named = (...names) => names.map((name) => machine(name));

test("a volume goes to its host, or else to its machine's name, its group, a worker, or whatever there is", () => {
  expect(targets([machine("db-0", "a")], [machine("db-0", "b"), machine("db-1", "a")])).toEqual({ "db-0": "db-1" });
  expect(targets(named("db-7", "db-0"), named("db-0", "db-1", "web-0"))).toEqual({ "db-0": "db-0", "db-7": "db-1" });
  expect(targets(named("db-0"), named("control-0", "web-0"))).toEqual({ "db-0": "web-0" });
  expect(targets(named("db-0"), named("control-0"))).toEqual({ "db-0": "control-0" });
});

test("every machine's volumes get a machine, and two share one only if their group has too few", () => {
  const group = fc
    .uniqueArray(fc.nat(9), { minLength: 1, maxLength: 6 })
    .map((all) => all.map((n) => machine(`db-${n}`)));
  fc.assert(
    fc.property(group, group, (olds, news) => {
      const chosen = Object.values(targets(olds, [machine("web-0"), ...news]));
      expect([chosen.length, new Set(chosen).size]).toEqual([olds.length, Math.min(olds.length, news.length)]);
      expect(chosen).not.toContain("web-0");
    }),
    { seed: 1, numRuns: 100 },
  );
});
