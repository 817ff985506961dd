import fc from "fast-check";
import { expect, test } from "vitest";
import { compareVersions } from "../basics/versions.ts";
import { componentNames } from "./components.ts";
import { etcdStepProblem } from "./etcd-facts.ts";
import { findRelease, minorOf } from "./minors.ts";
import { etcdFloor, releases } from "./releases.ts";
import { hostPackages, nextStep, partMoved, raised, snapshotLabel, stepsBetween } from "./steps.ts";
import { describeSteps, stepInWords } from "./wording.ts";

const firstRelease = (kubernetes) => ({
  kubernetes,
  etcd: "3.4.16",
  coredns: "1.8.4",
  containerd: hostPackages,
  runc: hostPackages,
  cni: hostPackages,
  pause: "1",
});

const offersOf = (release) => [release.upstream, release.packages].filter(Boolean);

/** A cluster starts from either source or from the first release, and goes to its own minor or the next, from either. */
const journeys = fc.nat(releases.length - 1).chain((index) => {
  const release = releases[index];
  const starts = [...offersOf(release), ...(release.packages ? [firstRelease(release.upstream.kubernetes)] : [])];
  return fc.record({
    start: fc.constantFrom(...starts),
    wanted: fc.constantFrom(...releases.slice(index, index + 2).flatMap(offersOf)),
  });
});

const forEveryJourney = (check) =>
  fc.assert(
    fc.property(journeys, ({ start, wanted }) => {
      const states = [start, ...stepsBetween(start, wanted)];
      const steps = states.slice(1).map((to, index) => ({ from: states[index], to }));
      check({ start, wanted, states, steps });
    }),
    { seed: 1, numRuns: 500 },
  );

const isAtLeast = (version, floor) =>
  floor === hostPackages || (version !== hostPackages && compareVersions(version, floor) >= 0);

test("the way ends at what is wanted, with nothing lowered and nothing left to do", () => {
  forEveryJourney(({ start, wanted, states, steps }) => {
    const end = states.at(-1);
    for (const name of componentNames)
      expect(end[name]).toBe(isAtLeast(start[name], wanted[name]) ? start[name] : wanted[name]);
    expect(end).toEqual(raised(start, wanted));
    expect(nextStep(end, wanted)).toBeUndefined();
    expect(isAtLeast(end.etcd, etcdFloor)).toBe(true);
    for (const { from, to } of steps)
      for (const name of componentNames) expect(isAtLeast(to[name], from[name])).toBe(true);
  });
});

test("each step moves one part, and the parts go in order", () => {
  const partOf = { kubernetes: "kubernetes", etcd: "etcd", coredns: "dns" };
  forEveryJourney(({ steps }) => {
    for (const { from, to } of steps) {
      const moved = componentNames.filter((name) => from[name] !== to[name]).map((name) => partOf[name] ?? "runtime");
      expect([...new Set(moved)]).toEqual([partMoved(from, to)]);
    }
    const order = steps.map(({ from, to }) => `${partMoved(from, to)} `).join("");
    expect(order).toMatch(/^(runtime )?(etcd )*(kubernetes )?(dns )?$/);
  });
});

test("etcd takes only steps that it supports", () => {
  forEveryJourney(({ steps }) => {
    for (const { from, to } of steps) expect(etcdStepProblem(from.etcd, to.etcd)).toBeUndefined();
  });
});

test("Kubernetes moves only onto the runtime and etcd of its release, and DNS only after it", () => {
  forEveryJourney(({ start, wanted, states }) => {
    for (const state of states) {
      if (state.kubernetes !== start.kubernetes)
        for (const name of ["etcd", "containerd", "runc", "cni", "pause"])
          expect(isAtLeast(state[name], wanted[name])).toBe(true);
      if (state.coredns !== start.coredns) expect(minorOf(state.kubernetes)).toBe(minorOf(wanted.kubernetes));
    }
  });
});

test("every step has a snapshot of its own", () => {
  forEveryJourney(({ steps }) => {
    expect(new Set(steps.map(({ from, to }) => snapshotLabel(from, to))).size).toBe(steps.length);
  });
});

test("no release has an older component than the one before it, or an etcd below the floor", () => {
  for (const [index, release] of releases.entries()) {
    for (const source of ["upstream", "packages"].filter((each) => release[each])) {
      expect(minorOf(release[source].kubernetes)).toBe(release.minor);
      expect(isAtLeast(release[source].etcd, etcdFloor)).toBe(true);
      const earlier = releases[index - 1]?.[source] ?? release[source];
      expect(raised(release[source], earlier)).toEqual(release[source]);
    }
  }
});

test.each([
  [
    firstRelease("1.34.3"),
    findRelease("1.35").upstream,
    [
      "container runtime (the host's own packages → containerd 2.2.10, runc 1.4.4, CNI plug-ins 1.8.0, pause image 1 → 3.10.1)",
      "etcd (3.4.16 → 3.5.36)",
      "etcd (3.5.36 → 3.6.17)",
      "Kubernetes (1.34.3 → 1.35.4)",
      "CoreDNS (1.8.4 → 1.13.1)",
    ],
  ],
  [
    { ...findRelease("1.34").upstream, etcd: "3.5.16" },
    findRelease("1.34").upstream,
    ["etcd (3.5.16 → 3.5.36)", "etcd (3.5.36 → 3.6.17)"],
  ],
  [findRelease("1.34").upstream, findRelease("1.34").packages, []],
])("the way from %j to %j reads as expected", (running, wanted, words) => {
  expect(describeSteps(running, stepsBetween(running, wanted)).map(stepInWords)).toEqual(words);
});
