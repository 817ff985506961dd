/** The set-up that the files with real clusters on the tests' cloud share. */
import { afterAll, afterEach, beforeAll } from "vitest";
import { Site } from "../support/site.ts";
import { Cloud } from "./cloud.ts";
import { describeFailure } from "./observations.ts";

/**
 * Opens a cloud and a home for the tests of one file, and describes the named cluster when one of them fails. `offer`
 * names the packages that the servers can install. With `resets`, what a test has set in the cloud ends with that test.
 */
export function useCloudSite(cluster, { offer = "swarm", resets = false } = {}) {
  const cloud = new Cloud();
  const site = new Site(cloud.environment);
  beforeAll(async () => {
    await cloud.open();
    cloud.lan.offer = offer;
  });
  afterEach(async ({ task }) => {
    if (task.result?.state === "fail") await describeFailure(cloud, site, cluster);
    if (resets) await cloud.reset();
  });
  afterAll(() => site.close().finally(() => cloud.close()));
  return { cloud, site };
}
