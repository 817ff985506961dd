import { expect, test } from "vitest";
import { hashPassword, PasswordGate } from "./passwords.ts";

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
  const [{ gate, waits }, held] = [gateWithWaits(), await hashPassword("correct horse")];
  expect(JSON.stringify(held)).not.toContain("horse");
  for (const guess of ["a", "b"]) expect(await gate.check("ann", guess, held)).toBe(false);
  expect(await gate.check("nobody", "correct horse", undefined)).toBe(false);
  for (let again = 0; again < 2; again++) expect(await gate.check("ann", "correct horse", held)).toBe(true);
  expect(waits).toEqual([250, 750]);
});

test("guesses that come all at once gain nothing", async () => {
  const { gate } = gateWithWaits();
  const cheap = { N: 64, r: 8, p: 1, salt: "", hash: Buffer.alloc(32).toString("base64") };
  const outcomes = await Promise.allSettled(
    Array.from({ length: 50 }, (_, guess) => gate.check("ann", `${guess}`, cheap)),
  );
  expect(outcomes.filter(({ status }) => status === "fulfilled")).toHaveLength(7);
});
