import fc from "fast-check";
import { expect, test } from "vitest";
import { packStatus, unpackReply } from "./packing.ts";

const overTheWire = (value) => JSON.parse(JSON.stringify(value));

test("a status comes out of its packing as it went in, whichever fields its rows have", () => {
  const value = fc.constantFrom("", "a", null, true, undefined, [], ["a"], ["a", "b"]);
  const rows = fc.array(fc.record({ name: value, flags: value, isAhead: value }, { requiredKeys: [] }));
  const check = (machines, units) => {
    const status = { name: "demo", machines, applications: [{ name: "a", units }] };
    const reply = overTheWire({ stamp: "1", status: null, packed: packStatus(status) });
    expect(unpackReply(reply)).toEqual({ stamp: "1", status: overTheWire(status) });
  };
  fc.assert(fc.property(rows, rows, check), { seed: 1, numRuns: 300 });
});

test("a row holds only what differs from the one before it", () => {
  const machines = ["a", "b"].map((name) => ({ name, state: "running", flags: ["x"] }));
  expect(packStatus({ machines, applications: [] }).machines).toEqual([machines[0], { name: "b" }]);
});

test("a reply that is not packed, as an earlier controller's is, stays as it is", () => {
  for (const status of [null, { name: "demo" }])
    expect(unpackReply({ stamp: "1", status })).toEqual({ stamp: "1", status });
});
