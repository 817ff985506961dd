import fc from "fast-check";
import { expect, test } from "vitest";
import { holderOf, newToken } from "../tokens.ts";
import { accountIn, providedName } from "./provided-users.ts";

const byMail = { usernameClaim: "email", groupsClaim: "groups" };

test("any claim gives a name of its own, which a token, a cookie and a tag can carry", () => {
  const parts = fc.oneof(fc.constantFrom("@local", "%40", ":", "_", "=", "; ", "admin"), fc.string({ unit: "binary" }));
  const claims = fc.array(parts, { minLength: 1, maxLength: 4 }).map((each) => each.join(""));
  const property = fc.property(claims, (claim) => {
    const name = providedName(claim);
    expect(name).toMatch(/^oidc\/[\w.@+%-]*$/);
    expect(name).not.toMatch(/@local$/);
    expect(decodeURIComponent(name.slice("oidc/".length))).toBe(claim);
    expect(holderOf(newToken(name))).toBe(name);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test.each([
  [undefined, []],
  ["one", ["one"]],
  [
    ["b", 3, "a", "b", null, ["c"]],
    ["a", "b"],
  ],
])("the groups in %j are %j", (groups, wanted) => {
  expect(accountIn({ sub: "1", email: "a@example.com", groups }, byMail).groups).toEqual(wanted);
});

test.each([
  [{}, "gave no name"],
  [{ email: ["a"] }, "gave no name"],
  [{ email: "\ud800" }, "gave no name"],
  [{ email: "a".repeat(200) }, "too long"],
  [{ email: "a@example.com", email_verified: "false" }, "has not verified"],
])("the claims %j are refused", (claims, message) => {
  expect(() => accountIn({ sub: "1", ...claims }, byMail)).toThrow(message);
});
