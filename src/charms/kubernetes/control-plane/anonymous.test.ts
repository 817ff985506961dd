import { expect, test } from "vitest";
import { Worker } from "../../../interfaces/kube-control/provider.ts";
import { member } from "../../../testing/harness.ts";
import { mayRefuseAnonymous } from "./anonymous.ts";

const joining = {};
const earlier = { "token-serial": "3" };
const current = { ...earlier, "checks-with-token": "True" };

function controlPlane() {
  const ownData = {};
  const relation = { ownData, publish: (changes) => Object.assign(ownData, changes) };
  const memory = new Map();
  const warnings = [];
  function refuses(members, now = 0) {
    const workers = members.map((each) => new Worker({}, each));
    const endpoints = { peers: { relation }, "kube-control": { name: "kube-control", workers } };
    const log = { warn: (message) => warnings.push(message) };
    return mayRefuseAnonymous({ endpoints, host: { now: () => now }, log, memory });
  }
  return { refuses, warnings };
}

test("workers that are new or up to date hold nothing up", () => {
  expect(controlPlane().refuses([member(joining), member(current), member(earlier, { life: "dead" })])).toBe(true);
});

test("an earlier Keelson's worker is waited for, and then served as before until it has caught up", () => {
  const { refuses, warnings } = controlPlane();
  expect(() => refuses([member(earlier)])).toThrow("waiting for remote-0 to check the API servers with a token");
  expect(refuses([member(earlier)], 60_000)).toBe(false);
  expect(warnings).toEqual([expect.stringMatching(/takes anonymous requests .* remote-0/)]);
  expect(refuses([member(current)], 61_000)).toBe(true);
});

test("one that is lost is not waited for", () => {
  expect(controlPlane().refuses([member(earlier, { lost: true })])).toBe(false);
});

test("no worker can turn anonymous access on again", () => {
  const { refuses } = controlPlane();
  refuses([member(current)]);
  expect(refuses([member(earlier)])).toBe(true);
});
