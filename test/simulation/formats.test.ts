/** Each file in formats/ is the store of a settled simulated cluster, as one format wrote it. None is ever edited. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { machineView } from "../../src/model/views/visibility.ts";
import { World } from "./world.ts";

const directory = join(import.meta.dirname, "formats");

test.each(readdirSync(directory))("%s opens whole, and its own file plans nothing", async (name) => {
  const world = new World(0, gunzipSync(readFileSync(join(directory, name))));
  const spec = {
    name: "sim",
    nodeGroups: { control: { role: "control-plane" }, workers: { role: "worker", labels: { tier: "web" } } },
  };
  expect((await world.call("Clusters.Apply", { spec, dryRun: true })).changes).toEqual([]);
  expect((await world.status()).machines.map(({ nodeName }) => nodeName)).toEqual(["control-0", "workers-0"]);
  const { relations } = machineView(world.state, "workers-0").units["workers/0"];
  expect(
    Object.values(relations).find(({ endpoint }) => endpoint === "kube-control").received.kubelet_token,
  ).toHaveLength(43);
  expect((await world.call("Clusters.Events", { cluster: "sim" })).events.map(({ message }) => message)).toContain(
    "ready at version 1.34.3",
  );
  const ann = { name: "ann", superuser: false, access: { sim: "write" } };
  expect((await world.call("Users.List", {})).users.slice(1)).toEqual(name === "store-1.db.gz" ? [] : [ann]);
  expect(world.violations).toEqual([]);
  world.close();
});
