import { TestUnit } from "keelson/testing";
import { expect, test } from "vitest";
import cache from "../cache/charm.ts";
import web from "./charm.ts";

test("it runs alone, and takes what a cache publishes to its pods", async () => {
  const unit = new TestUnit(web);
  const alone = await unit.reconcile({ config: { greeting: "ahoy" } });
  expect(alone.workload.containers.web.env).toEqual({ GREETING: "ahoy" });

  const provider = await new TestUnit(cache).reconcile({
    relations: { cache: [{ units: { "web/0": {} } }] },
    scale: 3,
  });
  const [{ data }] = provider.relations.cache;
  expect(provider.workload.scale).toBe(1);
  const { workload } = await unit.reconcile({
    relations: { cache: [{ units: { "cache/0": data } }] },
    secrets: { [data.token]: provider.secrets.token },
  });
  expect(workload.containers.web.env).toMatchObject({
    CACHE_URL: data.url,
    CACHE_TOKEN: provider.workload.containers.cache.env.TOKEN,
  });
});
