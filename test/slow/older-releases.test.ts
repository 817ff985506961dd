/** Every release before the newest: from packages where those have it, and from the mirror otherwise. */
import { afterAll, describe, expect, test } from "vitest";
import { releases } from "../../src/releases/releases.ts";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { expectPlainWatchWorks } from "../support/plain-watch.ts";
import { expectRuns } from "../support/release-checks.ts";
import { fromPackages } from "../support/releases.ts";
import { signedIdentity } from "../support/signing-request.ts";
import { Site } from "../support/site.ts";

const cases = releases
  .slice(0, -1)
  .map(({ minor, upstream, packages }) =>
    packages
      ? { minor, source: "packages", env: fromPackages, expected: packages }
      : { minor, source: "the mirror", env: {}, expected: upstream },
  );

describe.each(cases)("Kubernetes $minor from $source", ({ minor, env, expected }) => {
  const site = new Site(env);
  const cluster = new Cluster(site, specOf("older", { workers: 1, version: minor }));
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

  test("an approved signing request gives a certificate that logs in", async () => {
    const [{ address }] = (await cluster.status()).machines;
    const ann = await signedIdentity(cluster, { name: "ann", subject: "CN=ann" });
    expect(await ann.whoAmI(address)).toMatchObject({ username: "ann" });
  });
});
