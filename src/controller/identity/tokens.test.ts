import fc from "fast-check";
import { expect, test } from "vitest";
import { mostTokens, withoutToken, withToken } from "./tokens.ts";

const step = fc.record({
  act: fc.constantFrom("login", "derive", "derive", "derive", "logout"),
  pick: fc.nat(),
  lifetime: fc.integer({ min: 1, max: 2000 }),
});

test("a token never outlasts the one that it came from, however tokens come and go", () => {
  const property = fc.property(fc.array(step, { minLength: 250, maxLength: 400 }), (steps) => {
    let tokens = [];
    for (const [now, { act, pick, lifetime }] of steps.entries()) {
      const live = tokens.filter(({ expires }) => expires > now);
      const picked = live[pick % live.length]?.hash;
      const token = { hash: `${now}`, expires: now + lifetime, parent: act === "derive" ? picked : undefined };
      tokens = act === "logout" ? withoutToken(tokens, picked) : withToken(tokens, token, now);
      const expiries = new Map(tokens.map(({ hash, expires }) => [hash, expires]));
      expect(tokens.filter(({ parent, expires }) => parent && !(expiries.get(parent) >= expires))).toEqual([]);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 20 });
});

test("a login is not pushed out by the many tokens that are made with it", () => {
  let tokens = [{ hash: "login", expires: 10 }];
  for (let count = 0; count < 2 * mostTokens; count++)
    tokens = withToken(tokens, { hash: `${count}`, expires: 10, parent: "login" }, 0);
  expect(tokens).toHaveLength(mostTokens);
  expect(withoutToken(tokens, "login")).toEqual([]);
});
