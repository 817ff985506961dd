import { expect, test } from "vitest";
import { etcdPatches } from "../../src/releases/releases.ts";
import { newestPackaged, newestRelease, previousRelease } from "../support/releases.ts";
import { needsOf } from "./needs.ts";

const versionsOf = (component, command) =>
  needsOf(command.split(" ")).flatMap((id) => (id.startsWith(`${component}@`) ? id.split("@")[1] : []));
const newest = newestRelease.upstream.kubernetes;

test.each([
  "vitest run --project slow slow/day-two.test slow/releases.test slow/backup.test",
  "vitest run --project slow slow/day-two.test -t upgrade",
  "vitest run --project openstack",
  "scripts/run-script bench/up.ts",
])("%s builds only the newest release", (command) => {
  expect(versionsOf("kubernetes", command)).toEqual([newest]);
  expect(versionsOf("etcd", command)).toEqual([newestRelease.upstream.etcd]);
});

test("a minor upgrade also builds the release before it", () => {
  const built = versionsOf("kubernetes", "vitest run --project slow minor-upgrade");
  expect(built).toEqual([newest, previousRelease.upstream.kubernetes]);
});

test("the whole slow suite builds every etcd on the way up, and no Kubernetes that packages have", () => {
  const command = "vitest run --project slow";
  expect(versionsOf("etcd", command).sort()).toEqual(Object.values(etcdPatches));
  expect(versionsOf("kubernetes", command)).not.toContain(newestPackaged.kubernetes);
});
