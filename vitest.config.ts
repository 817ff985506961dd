import { defineConfig } from "vitest/config";

/** Real clusters share two cores and one network namespace, so their files run one after another. */
const real = { fileParallelism: false, testTimeout: 600_000, hookTimeout: 600_000 };

/** Virtual machines run under emulation, which is many times slower. */
const emulated = { ...real, testTimeout: 2_400_000, hookTimeout: 2_400_000 };

/** Its imports have no extensions, which Node.js needs. */
const server = { deps: { inline: ["@canonical/jujulib"] } };

/** No test may reach the real Charmhub. One that needs a store starts a stand-in, and names that. */
process.env.CHARMHUB_URL = "http://127.0.0.1:1";

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      {
        test: {
          name: "unit",
          include: [
            "{src,examples,web}/**/*.test.ts",
            "test/{cli,api,conformance,examples,mirror,store,simulation}/**/*.test.ts",
          ],
          testTimeout: 120_000,
          hookTimeout: 60_000,
          isolate: false,
          env: { KEELSON_SOURCE: "upstream" },
          server,
        },
      },
      { test: { name: "cluster", include: ["test/cluster/*.test.ts"], ...real } },
      { test: { name: "chaos", include: ["test/chaos/*.test.ts"], ...real } },
      { test: { name: "package", include: ["test/package/*.test.ts"], ...real } },
      { test: { name: "openstack", include: ["test/openstack/*.test.ts"], ...real } },
      { test: { name: "machines", include: ["test/machines/*.test.ts"], ...emulated } },
      { test: { name: "slow", include: ["test/slow/*.test.ts"], server, ...real } },
    ],
  },
});
