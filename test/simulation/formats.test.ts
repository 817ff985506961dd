/** Each file in formats/ is the store of a settled simulated cluster, as one format wrote it. None is ever edited. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { machineView } from "../../src/model/views/visibility.ts";
import { World } from "./world.ts";

const directory = join(import.meta.dirname, "formats");

test.each(readdirSync(directory))("%s opens whole, and its own file plans nothing but upgrades", async (name) => {
  const world = new World(0, gunzipSync(readFileSync(join(directory, name))));
  const spec = {
    name: "sim",
    nodeGroups: { control: { role: "control-plane" }, workers: { role: "worker", labels: { tier: "web" } } },
  };
  const { changes } = await world.call("Clusters.Apply", { spec, dryRun: true });
  expect(changes.filter(({ kind }) => kind !== "upgrade" && kind !== "restart")).toEqual([]);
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

test.each([1, 2, 3, 4])("format %i is taken over as it runs, with no new download", async (format) => {
  const world = new World(0, gunzipSync(readFileSync(join(directory, `store-${format}.db.gz`))));
  await world.call("Clusters.List", {});
  await world.clock.advance(10_000);
  const { state } = world;
  const runtime = { containerd: "host", runc: "host", cni: "host", pause: "1" };
  expect(state.cluster.components).toEqual({
    running: { kubernetes: "1.34.3", etcd: "3.4.16", coredns: "1.8.4", ...runtime },
    ahead: [],
  });
  expect(state.get("application", "etcd").config).toEqual({ version: "3.4.16" });
  // The simulation notes each program that it is asked for. Those with no version are the controller's own.
  const downloads = [...world.programs.values()].filter((id) => id.includes("@"));
  expect(downloads.filter((id) => !/^(kube[\w-]+@1\.34\.3|etcd(ctl)?@3\.4\.16|coredns@1\.8\.4)$/.test(id))).toEqual([]);
  expect(world.violations).toEqual([]);
  world.close();
});
