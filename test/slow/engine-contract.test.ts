/** What every engine does alike, on a real cluster of each. Only the probes differ. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { specSchema } from "../../src/spec/spec.ts";
import { image, specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { hostTraces } from "../support/host-traces.ts";
import { eventually, Site } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const probes = {
  kubernetes: {
    Client: Cluster,
    labelsOf: async (cluster, node) => (await cluster.get("node", node)).metadata.labels,
    label: (cluster, node, item) => cluster.kubectl("label", "node", node, item),
    allNodes: async (cluster) => (await cluster.get("nodes")).items.map(({ metadata }) => metadata.name),
    listImages: ["ctr", "--namespace=k8s.io", "images", "list", "--quiet"],
    store: (cluster, text) => cluster.kubectl("create", "configmap", "note", `--from-literal=text=${text}`),
    recall: async (cluster) => (await cluster.get("configmap", "note")).data.text,
  },
  swarm: {
    Client: Swarm,
    labelsOf: async (cluster, node) => JSON.parse(await cluster.docker("node", "inspect", node))[0].Spec.Labels,
    label: (cluster, node, item) => cluster.docker("node", "update", `--label-add=${item}`, node),
    allNodes: async (cluster) => (await cluster.nodes()).map(({ Description }) => Description.Hostname),
    listImages: ["docker", "images", "--format={{.Repository}}:{{.Tag}}"],
    store: (cluster, text) => cluster.docker("config", "create", "note", cluster.site.write("note", text)),
    recall: async (cluster) => atob(JSON.parse(await cluster.docker("config", "inspect", "note"))[0].Spec.Data),
  },
};

test("no engine is without probes", () => {
  const { issues } = specSchema().safeParse({ ...specOf("a"), engine: "?" }).error;
  expect(issues[0].message).toContain(`Choose from: ${Object.keys(probes).join(", ")}.`);
});

describe.each(Object.entries(probes))("%s", (engine, probe) => {
  const sites = [];
  let cluster;
  let before;

  beforeAll(async () => {
    sites.push(...[1, 2].map(() => new Site({ KEELSON_PASSPHRASE: "contract" })));
    before = await hostTraces(sites[0]);
    cluster = new probe.Client(sites[0], specOf("contract", { engine, workers: 1 }));
    cluster.spec.nodeGroups.workers.labels = { tier: "web", old: "on" };
    await cluster.up();
  });
  afterAll(async () => {
    for (const site of sites) await site.close();
  });

  test("ready means that the engine's own client sees every node ready", async () => {
    expect(await cluster.readyNodes()).toEqual(["control-0", "workers-0"]);
  });

  test("a second up, and an up of its export, write nothing and restart nothing", async () => {
    const seen = async () => [await cluster.starts(), (await cluster.site.json("controller", "status")).revision];
    const first = await seen();
    await cluster.site.run("up", cluster.file);
    await cluster.site.run("up", cluster.site.write("exported.yaml", await cluster.keelson("export")));
    expect(await seen()).toEqual(first);
  });

  test("it removes the labels that it set, and touches no others", async () => {
    expect(await probe.labelsOf(cluster, "workers-0")).toMatchObject({
      tier: "web",
      old: "on",
      "juju-application": "workers",
    });
    await probe.label(cluster, "workers-0", "theirs=kept");
    await cluster.keelson("config", "workers", "labels=tier=db=broken new=1 juju-application=mine", "cloud=aws");
    const labels = await probe.labelsOf(cluster, "workers-0");
    expect(labels).toMatchObject({
      tier: "web",
      new: "1",
      theirs: "kept",
      "juju-application": "workers",
      "juju.io/cloud": "ec2",
    });
    expect(labels).not.toHaveProperty("old");
  });

  test("a new node gets the images that were loaded, and restarts nothing on the others", async () => {
    await cluster.loadImage();
    const starts = await cluster.starts();
    await cluster.keelson("scale", "workers", "2");
    for (const machine of ["workers-0", "workers-1"])
      expect(await cluster.on(machine, ...probe.listImages)).toContain(image);
    expect(await cluster.starts()).toMatchObject(starts);
  });

  test("a machine that is removed is no node any more", async () => {
    await cluster.keelson("remove-machine", "workers-0", "--yes");
    expect(await probe.allNodes(cluster)).toEqual(["control-0", "workers-1"]);
  });

  test("rotation renews every certificate, and the user's credentials still work", async () => {
    const started = Date.now();
    await cluster.keelson("rotate");
    expect(Date.parse((await cluster.status()).nearestExpiry.at)).toBeGreaterThan(started + 365 * 86_400_000);
    expect(await cluster.readyNodes()).toEqual(["control-0", "workers-1"]);
  });

  test("down leaves nothing, and the backup alone brings it back under another controller and name", async () => {
    await probe.store(cluster, "kept");
    const file = `${sites[1].directory}/contract.backup`;
    const { uuid } = await cluster.status();
    await cluster.keelson("backup", file);
    await cluster.keelson("down", "--yes");
    await eventually(async () => expect(await hostTraces(sites[0], [uuid])).toEqual(before));

    cluster = new probe.Client(sites[1], {
      name: "again",
      engine,
      nodeGroups: { boss: { role: "manager" }, hands: { role: "worker" } },
    });
    await sites[1].run("restore", file, "--onto", cluster.file, "--timeout", "5m");
    await cluster.connect();
    expect(await probe.recall(cluster)).toBe("kept");
    expect(await probe.allNodes(cluster)).toEqual(["boss-0", "hands-0"]);
    expect(await cluster.readyNodes()).toEqual(["boss-0", "hands-0"]);
    expect(await cluster.on("hands-0", ...probe.listImages)).toContain(image);
  });
});
