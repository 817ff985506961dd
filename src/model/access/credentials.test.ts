import fc from "fast-check";
import { expect, test } from "vitest";
import { Draft, Snapshot } from "../state/state.ts";
import { addCredential, credentialListOf, endCredentials, mostCredentialsPerUser } from "./credentials.ts";

function newDraft() {
  const draft = new Draft(new Snapshot(), 1000);
  draft.put("cluster", "", { name: "demo" });
  return draft;
}

const add = (draft, subject, more = {}) =>
  addCredential(draft, { user: subject, subject, kind: "token", issuedAt: 0, expiresAt: 2000, ...more });
const hasEnded = (draft, id) => credentialListOf(draft).ended.ranges.some(([first, last]) => first <= id && id <= last);

test("the cluster refuses exactly those that were revoked, in few ranges", () => {
  fc.assert(
    fc.property(fc.array(fc.option(fc.nat(30), { freq: 2 }), { maxLength: 60 }), (steps) => {
      const draft = newDraft();
      const revoked = new Set();
      for (const id of steps) {
        if (id === null) add(draft, "ann");
        else endCredentials(draft, (credential) => credential.id === id && revoked.add(id));
      }
      const { lastId, live, ended } = credentialListOf(draft);
      for (let id = 1; id <= lastId + 1; id++) expect(hasEnded(draft, id)).toBe(revoked.has(id));
      expect(ended.ranges.length).toBeLessThanOrEqual(live.length + 1);
    }),
    { seed: 1, numRuns: 100 },
  );
});

function atTheLimit(labelOf) {
  const draft = newDraft();
  const live = Array.from({ length: mostCredentialsPerUser }, (_, index) => ({
    id: index + 1,
    subject: "ann",
    label: labelOf(index),
    expiresAt: 2000,
  }));
  draft.put("access", "", { credentials: { ...credentialListOf(draft), lastId: live.length, live } });
  return draft;
}

test("at the limit a user's oldest with no label ends, and no connection is closed for that", () => {
  const draft = atTheLimit((index) => (index === 0 ? "ci" : undefined));
  expect(add(draft, "bob").displaced).toBeUndefined();
  expect(add(draft, "ann").displaced.id).toBe(2);
  expect(credentialListOf(draft).ended).toEqual({ ranges: [[2, 2]], revocations: 0 });
});

test("one with a label never makes room", () => {
  expect(() => add(atTheLimit(String), "ann")).toThrow("each has a label");
});

test("those that have expired leave the list, and the cluster need not hear of it", () => {
  const draft = newDraft();
  add(draft, "ann", { expiresAt: 1000 });
  add(draft, "ann");
  expect(credentialListOf(draft)).toMatchObject({ live: [{ id: 2 }], ended: { ranges: [] } });
});
