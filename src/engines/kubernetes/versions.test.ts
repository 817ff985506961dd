import { describe, expect, test } from "vitest";
import { findRelease } from "../../releases/minors.ts";
import { componentsForNew, componentsForRestore, resolveVersion, versionProblem, warningForNew } from "./versions.ts";

const upstream = { source: "upstream", reason: "dl.k8s.io answers", hint: "" };
const packages = { source: "packages", reason: "KEELSON_SOURCE is packages", hint: "Set KEELSON_MIRROR." };

const refusal = (message, hint) =>
  expect.objectContaining({
    code: "refused",
    message: expect.stringContaining(message),
    hint: expect.stringContaining(hint),
  });

describe("a new cluster", () => {
  test.each([
    [undefined, upstream, findRelease("1.37").upstream],
    [undefined, packages, findRelease("1.34").packages],
    ["1.30", upstream, findRelease("1.30").upstream],
    ["1.34.0", packages, { ...findRelease("1.34").packages, kubernetes: "1.34.0" }],
  ])("with version %j from %j gets its release's components", (version, choice, components) => {
    expect(componentsForNew(version, choice)).toEqual(components);
  });

  test("is refused a version that its source lacks, and told why and what to do", () => {
    expect(() => componentsForNew("1.36", packages)).toThrow(
      refusal(
        "Kubernetes 1.36 cannot be had from packages, which Keelson uses because KEELSON_SOURCE is packages",
        'Set KEELSON_MIRROR. Or set `version: "1.34"`',
      ),
    );
  });

  test.each([
    [undefined, upstream, "2026-12-30", undefined],
    [undefined, packages, "2026-06-01", undefined],
    [
      undefined,
      packages,
      "2026-12-30",
      /end of life on 2026-10-27.*KEELSON_SOURCE is packages\. Set KEELSON_MIRROR\.$/,
    ],
    ["1.33", upstream, "2026-12-30", /end of life on 2026-06-28.*its `version` is 1\.33.*can be had is 1\.37\.$/],
    [undefined, upstream, "2028-01-01", /end of life on 2027-10-28.*Update Keelson\.$/],
  ])("with version %j from %j is told on %s of the end of life", (version, choice, day, words) => {
    const warning = warningForNew(version, componentsForNew(version, choice), choice, Date.parse(day));
    expect(warning).toEqual(words && expect.stringMatching(words));
  });
});

describe("a restore", () => {
  test.each(["1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.1"])(
    "of the first release's %s gets today's etcd",
    (version) => {
      for (const choice of [upstream, packages]) {
        const components = { ...findRelease(version)[choice.source], kubernetes: version };
        expect(componentsForRestore(version, undefined, choice)).toEqual(components);
        expect(componentsForRestore(version, "3.4.16", choice)).toEqual(components);
      }
    },
  );

  test("never gets an older etcd than made the backup", () => {
    expect(componentsForRestore("1.36.3", "3.7.4", upstream).etcd).toBe("3.7.4");
    expect(() => componentsForRestore("1.34.3", "3.6.17", packages)).toThrow(refusal("etcd 3.6.17", "KEELSON_MIRROR"));
  });

  test("keeps a minor that has left the table, and refuses one that is not in it yet", () => {
    expect(componentsForRestore("1.29.5", undefined, upstream)).toMatchObject({ kubernetes: "1.29.5", etcd: "3.5.36" });
    expect(() => componentsForRestore("1.99.0", "3.7.4", upstream)).toThrow("1.99.0 is not supported");
  });
});

describe("a running cluster", () => {
  test.each([
    [undefined, { reached: "1.33.2" }, "1.33.2"],
    ["1.33", { reached: "1.33.2" }, "1.33.2"],
    ["1.33.4", { reached: "1.33.2" }, "1.33.4"],
    ["1.34", { reached: "1.33.2" }, "1.34"],
    [undefined, { reached: "1.33.2", intended: "1.34.1" }, "1.34.1"],
    ["1.34", { reached: "1.33.2", intended: "1.34.1" }, "1.34.1"],
    ["1.33", { reached: "1.33.2", intended: "1.34.1" }, "1.33.2"],
    [undefined, { reached: "1.29.5" }, "1.29.5"],
    ["1.30", { reached: "1.29.5" }, "1.30"],
  ])("with version %j and %j goes to %s", (wanted, standing, expected) => {
    expect(resolveVersion(wanted, standing)).toBe(expected);
  });

  test.each([
    ["1.33", { reached: "1.34.3" }, "cannot be downgraded", "Keep 1.34.3"],
    ["1.34.0", { reached: "1.34.3" }, "cannot be downgraded", "Keep 1.34.3"],
    ["1.34", { reached: "1.31.4" }, "would skip a minor", "1.31 → 1.32 → 1.33 → 1.34"],
    ["1.35", { reached: "1.33.4", intended: "1.34.3" }, "would skip a minor", "1.33 → 1.34 → 1.35"],
    ["1.34", { reached: "1.33.4", settled: "1.32.3" }, "has not finished", "version 1.33 first"],
    ["1.33", { reached: "1.29.5" }, "would skip a minor", 'Set `version: "1.30"`'],
    ["1.30", { reached: "1.28.5" }, "would skip a minor", "an earlier Keelson"],
  ])("with version %j and %j is refused, with the way forward", (wanted, standing, message, hint) => {
    expect(() => resolveVersion(wanted, standing)).toThrow(refusal(message, hint));
  });

  test("whose minor has left the table is told how to keep its file working", () => {
    expect(versionProblem("1.29")).toContain("leave `version` out");
  });
});
