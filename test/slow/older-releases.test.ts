/** Each release before the newest that upstream still mends, and the newest that packages have. */
import { afterAll, describe, test } from "vitest";
import { releases } from "../../src/releases/releases.ts";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { expectPlainWatchWorks, expectRuns } from "../support/release-checks.ts";
import { fromPackages, newestPackaged } from "../support/releases.ts";
import { Site } from "../support/site.ts";

const mirrored = releases.slice(0, -1).filter(({ packages }) => !packages);

describe.each([
  ...mirrored.map(({ minor, upstream }) => ({ source: "the mirror", env: {}, version: minor, expected: upstream })),
  { source: "packages", env: fromPackages, version: undefined, expected: newestPackaged },
])("Kubernetes $expected.kubernetes from $source", ({ env, version, expected }) => {
  const site = new Site(env);
  const cluster = new Cluster(site, specOf("older", { workers: 1, version }));
  afterAll(() => site.close());

  test("becomes ready, on the versions of its row", async () => {
    await cluster.up();
    await expectRuns(cluster, expected);
  });

  test("its pods reach each other, a Service and DNS", async () => {
    await cluster.loadImage();
    await cluster.expectNetworkWorks("older", ["control-0", "workers-0"]);
  });

  test("a plain watch works", () => expectPlainWatchWorks(cluster));
});
