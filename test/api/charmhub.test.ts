/** Charms by name, through the controller's own methods and Juju's, from a stand-in for Charmhub. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { Blobs } from "../../src/artifacts/blobs.ts";
import { CharmBlobs } from "../../src/artifacts/charm-blobs.ts";
import { Charmhub } from "../../src/artifacts/charmhub/charmhub.ts";
import { CharmhubStandIn, charmArchive } from "../support/charmhub.ts";
import { serve } from "./served.ts";
import { call } from "./team.ts";

let store;
let served;
let directory;
let connection;

async function release(revision, channel = "latest/stable", bases = ["ubuntu@24.04:all"]) {
  const metadata = "{name: ledger, resources: {data: {type: file, filename: data.txt}}}";
  const archive = await charmArchive({
    "metadata.yaml": metadata,
    "config.yaml": "options: {Motto: {}}",
    dispatch: `#!${revision}`,
  });
  store.release("ledger", { revision, channel, bases, archive, resources: { data: [revision, `data ${revision}`] } });
}

async function succeed(name, params, through = connection) {
  const { error, response } = await call(through, name, params);
  if (error) throw new Error(error);
  return response;
}

const state = () => served.controller.clusters.find("shop");
const running = (name = "books") => {
  const { origin, resources } = state().get("charm", name);
  return [origin.revision, resources?.data.revision];
};
const specOf = (books) => ({
  name: "shop",
  provider: "ssh",
  nodeGroups: { control: { role: "control-plane", hosts: ["shop"] } },
  applications: { books: { charm: "ch:ledger", ...books } },
});
const up = (books = {}, more = {}) => succeed("Clusters.Apply", { spec: specOf(books), confirmed: true, ...more });
const deploy = (books = {}, more = {}) =>
  succeed("Applications.Deploy", {
    cluster: "shop",
    applications: { books: { charm: "ch:ledger", ...books } },
    ...more,
  });

beforeEach(async () => {
  store = await new CharmhubStandIn().start();
  served = await serve("1.0.0");
  directory = mkdtempSync(join(tmpdir(), "keelson-"));
  served.controller.deps.charms = new CharmBlobs(new Blobs(join(directory, "charms")));
  served.controller.deps.charmhub = new Charmhub({ cache: directory, charmhub: store.url });
  await release(1);
  connection = await served.open();
  const { changes } = await up();
  expect(changes).toContainEqual({
    action: "add",
    kind: "charm",
    name: "books",
    detail: expect.stringContaining("ledger revision 1"),
  });
  connection = await served.open(state().cluster.uuid);
  await release(2);
  await release(3, "latest/edge");
  store.requests.length = 0;
});
afterEach(async () => {
  await Promise.all([served.close(), store.stop()]);
  rmSync(directory, { recursive: true, force: true });
});

test("a second `up` asks nothing of Charmhub, and the file moves the charm only by what it says", async () => {
  expect((await up()).changes).toEqual([]);
  await up({ channel: "stable", revision: 1 });
  expect(store.requests).toEqual([]);
  expect(running()).toEqual([1, 1]);
  await up({ channel: "edge" });
  expect(running()).toEqual([3, 3]);
  await up({ channel: "edge", resources: { data: "1" } });
  expect(running()).toEqual([3, 1]);
  await up({ revision: 1 });
  expect(running()).toEqual([1, 2]);
});

test("`deploy` moves to the revision that its plan showed, and to no newer one", async () => {
  const { changes, stamp } = await deploy({}, { dryRun: true });
  expect(changes[0].detail).toMatch(/^revision 1 → ledger revision 2 from Charmhub \(stable, ubuntu@24.04/);
  await release(4);
  await expect(deploy({}, { expect: stamp })).rejects.toThrow("has changed since this plan was made");
  expect(running()).toEqual([1, 1]);
  await deploy();
  expect(running()).toEqual([4, 4]);
});

test("a revision holds until a channel is named", async () => {
  await deploy({ revision: 1 });
  await deploy();
  expect(running()[0]).toBe(1);
  await deploy({ channel: "stable" });
  expect(running()[0]).toBe(2);
});

test("a file of the user's own takes the place of Charmhub's, until it is given up", async () => {
  const { sha256 } = await served.controller.deps.charms.addResource([Buffer.from("mine")]);
  await up({ resources: { data: "/mine" } }, { resources: { books: { data: { sha256 } } } });
  await deploy();
  expect(running()).toEqual([2, undefined]);
  await up();
  expect(running()).toEqual([2, 2]);
});

test("a writer can run `up`, and cannot have anything fetched", async () => {
  const { users } = served.controller;
  await users.add("wren", "open sesame", false);
  await users.setGrant("wren", state().cluster.uuid, "write");
  connection = await served.open(undefined, "user-wren", await users.tokens.issue("wren", 60_000));
  await up({ options: { Motto: "onward" } });
  await expect(up({ charm: "ch:other" })).rejects.toThrow("permission denied");
  await expect(deploy()).rejects.toThrow("permission denied");
  expect(store.requests).toEqual([]);
});

test("a channel is refused for a path", async () => {
  await expect(up({ charm: "/ledger", channel: "edge" })).rejects.toThrow("is for a charm on Charmhub");
});

test("the calls of `juju deploy` by name", async () => {
  const wanted = { CharmName: "ledger", ApplicationName: "copy", channel: "edge", ConfigYAML: "copy: {Motto: hi}" };
  const ask = async (more) =>
    (await succeed("Application.DeployFromRepository", { Args: [{ ...wanted, ...more }] })).Results[0];
  expect((await ask({ DryRun: true })).Info).toMatchObject({
    revision: 3,
    base: { name: "ubuntu", channel: "24.04/stable" },
  });
  expect(state().get("application", "copy")).toBeUndefined();
  expect((await ask({ Trust: true })).Errors[0].message).toBe("Keelson does not support trust");
  expect((await ask({ CharmName: "legder" })).Errors[0].code).toBe("not found");
  expect((await ask({ resources: { data: "./mine" } })).PendingResourceUploads).toEqual([
    { Name: "data", Filename: "./mine", Type: "file" },
  ]);
  expect(running("copy")).toEqual([3, undefined]);
  expect(state().get("application", "copy").config).toEqual({ Motto: "hi" });
  expect((await ask()).Errors[0].message).toContain("already exists");
});

test("the calls of `juju refresh`, which names the revision that it has and gets the newest", async () => {
  const held = await succeed("Application.GetCharmURLOrigin", { application: "books" });
  expect(held["charm-origin"]).toMatchObject({
    source: "charm-hub",
    revision: 1,
    risk: "stable",
    id: expect.any(String),
  });
  const resolve = [{ reference: held.url, "charm-origin": held["charm-origin"] }];
  const [{ url, "charm-origin": origin }] = (await succeed("Charms.ResolveCharms", { resolve })).Results;
  expect(url).toMatch(/^ch:\w+\/ledger-2$/);
  await succeed("Charms.AddCharm", { url, "charm-origin": origin });
  expect((await succeed("Charms.CharmInfo", { url })).meta.resources.data).toMatchObject({
    type: "file",
    path: "data.txt",
  });
  const [[offered]] = (
    await succeed("Charms.ListCharmResources", { entities: [{ "charm-url": url, "charm-origin": origin }] })
  ).results;
  const pending = await succeed("Resources.AddPendingResources", {
    tag: "application-books",
    resources: [{ ...offered, revision: -1 }],
  });
  await succeed("Application.SetCharm", {
    application: "books",
    "charm-url": url,
    "charm-origin": origin,
    "config-settings": { Motto: "anew" },
    "resource-ids": { data: pending["pending-ids"][0] },
  });
  expect(running()).toEqual([2, 2]);
  expect(state().get("application", "books").config).toEqual({ Motto: "anew" });
  const [{ resources }] = (await succeed("Resources.ListResources", { entities: [{ tag: "application-books" }] }))
    .results;
  expect(resources).toMatchObject([offered]);
  const switched = (reference) => ({ reference, "charm-origin": held["charm-origin"], "switch-charm": true });
  const { Results } = await succeed("Charms.ResolveCharms", { resolve: ["ch:ledger-3", "ch:ledger"].map(switched) });
  expect(Results.map((each) => each["charm-origin"].revision)).toEqual([3, 2]);
});
