import fc from "fast-check";
import { expect, test } from "vitest";
import { hasDiverged, quorumOf, strangersTo } from "./quorum.ts";

const memberships = ["a", "b", "c"].map((node) => ({ node, address: node, isSettled: true }));
const memberOf = (name) => ({ ID: name, name, peerURLs: [`https://${name}:2380`] });

/** `list` holds the members that it knows of, a letter each. */
function probe(name, list = "abc", more = {}) {
  return { address: name, serves: true, clusterId: "1", memberId: name, members: [...list].map(memberOf), ...more };
}

const healthyIn = ({ voters }) => voters.filter(({ healthy }) => healthy).map(({ node }) => node);

test.each([
  ["with the same ids and a list of its own", probe("a", "a")],
  ["with the same list and another cluster id", probe("a", "abc", { clusterId: "2" })],
])("a member %s has diverged, and the others have not", (_, stray) => {
  const quorum = quorumOf(memberships, [stray, probe("b"), probe("c")]);
  expect(healthyIn(quorum)).toEqual(["b", "c"]);
  expect(memberships.map(({ address }) => hasDiverged(quorum, address))).toEqual([true, false, false]);
});

test("a cluster of one is not believed while the others are silent", () => {
  const stray = probe("a", "a");
  const quorum = quorumOf(memberships, [stray]);
  expect(quorum.serving).toEqual([]);
  expect(quorum.voters).toHaveLength(3);
  expect(strangersTo(stray, memberships)).toEqual(["b", "c"]);
});

test("a member that is cut off, and has missed a replacement, has not diverged", () => {
  const now = [...memberships.slice(0, 2), { node: "d", address: "d", isSettled: true }];
  const quorum = quorumOf(now, [probe("a", "abc", { serves: false }), probe("d", "abd"), probe("b", "abd")]);
  expect(healthyIn(quorum)).toEqual(["b", "d"]);
  expect(hasDiverged(quorum, "a")).toBe(false);
});

test("whatever members say, those that count as serving are a majority, and none of them has diverged", () => {
  const answer = (name) =>
    fc.option(
      fc
        .record({ others: fc.subarray(["a", "b", "c"]), serves: fc.boolean(), clusterId: fc.constantFrom("1", "2") })
        .map(({ others, ...more }) => probe(name, new Set([name, ...others]), more)),
    );
  const property = fc.property(answer("a"), answer("b"), answer("c"), (...answers) => {
    const quorum = quorumOf(memberships, answers.filter(Boolean));
    expect(quorum.serving).not.toHaveLength(1);
    expect(quorum.serving.filter((address) => hasDiverged(quorum, address))).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
