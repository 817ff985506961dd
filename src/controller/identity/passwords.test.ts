import { expect, test } from "vitest";
import { hashPassword, matchesHash, PasswordGate } from "./passwords.ts";

/** It notes each wait, and passes it at once. */
function gateWithWaits() {
  const waits = [];
  const after = (milliseconds, callback) => {
    waits.push(milliseconds);
    const immediate = setImmediate(callback);
    return () => clearImmediate(immediate);
  };
  return { waits, gate: new PasswordGate({ now: () => 1e9, after }) };
}

test("each failure makes that name's next try wait longer, until one succeeds", async () => {
  const { gate, waits } = gateWithWaits();
  const held = await hashPassword("correct horse");
  expect(JSON.stringify(held)).not.toContain("horse");
  for (const guess of ["a", "b"]) expect(await gate.check("ann", "here", () => matchesHash(guess, held))).toBe(false);
  expect(await gate.check("nobody", "here", () => matchesHash("correct horse", undefined))).toBe(false);
  for (let again = 0; again < 2; again++)
    expect(await gate.check("ann", "here", () => matchesHash("correct horse", held))).toBe(true);
  expect(waits).toEqual([250, 750]);
});

test("guesses that come all at once gain nothing", async () => {
  const { gate } = gateWithWaits();
  const outcomes = await Promise.allSettled(
    Array.from({ length: 50 }, () => gate.check("ann", "here", async () => false)),
  );
  expect(outcomes.filter(({ status }) => status === "fulfilled")).toHaveLength(7);
});

test("a flood of tries from one address neither refuses nor holds up a login from another", async () => {
  const { gate } = gateWithWaits();
  let release;
  const stuck = new Promise((resolve) => {
    release = resolve;
  });
  const flood = Promise.allSettled(
    Array.from({ length: 500 }, (_, index) => gate.check(`name-${index}`, "there", () => stuck)),
  );
  expect(await gate.check("ann", "here", async () => true)).toBe(true);
  release(false);
  expect((await flood).filter(({ status }) => status === "fulfilled")).toHaveLength(10);
  expect(await gate.check("bob", "there", async () => true)).toBe(true);
});
