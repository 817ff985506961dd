import fc from "fast-check";
import { expect, test } from "vitest";
import { x509Pki } from "./certificates.ts";
import { acceptUserToken, publicKeysIn, signUserToken } from "./user-token.ts";

const [first, second] = await Promise.all(["a", "b"].map((name) => x509Pki.createAuthority(name, 0)));
const claims = { cluster: "ours", id: 5, subject: "keelson:user:ann", expiresAt: 1000 };
const token = signUserToken(second.key, claims);
const bothKeys = publicKeysIn(first.certificate + second.certificate);

function accepted({ text = token, keys = bothKeys, cluster = "ours", ended = [], now = 999 } = {}) {
  return acceptUserToken(text, keys, { cluster, ended }, now);
}

test("a token of any authority in the bundle is accepted", () => {
  expect(
    accepted({
      ended: [
        [1, 4],
        [6, 9],
      ],
    }),
  ).toEqual(claims);
});

test.each([
  ["has expired", { now: 1000 }],
  ["has been revoked", { ended: [[5, 5]] }],
  ["is another cluster's", { cluster: "restored" }],
  ["is of an authority that has been dropped", { keys: publicKeysIn(first.certificate) }],
  [
    "has another's signature",
    { text: signUserToken(second.key, { ...claims, id: 6 }).replace(/\..*/, /\..*/.exec(token)[0]) },
  ],
])("one that %s is refused", (_, situation) => {
  expect(accepted(situation)).toBeUndefined();
});

test("a damaged token is refused, and is no error", () => {
  const damaged = fc
    .tuple(fc.nat(token.indexOf(".")), fc.string())
    .map(([end, rest]) => `${token.slice(0, end)}.${rest}`);
  fc.assert(
    fc.property(damaged, (text) => accepted({ text }) === undefined),
    { seed: 1, numRuns: 100 },
  );
});
