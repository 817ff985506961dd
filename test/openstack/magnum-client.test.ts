/** The newest python-magnumclient, and openstacksdk, with an ordinary clouds.yaml and Keystone's login alone. */
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { eventually, start, succeed } from "../support/site.ts";
import { dockerClient } from "../support/swarm.ts";
import { Cloud } from "./cloud.ts";
import { Catalog } from "./magnum/catalog.ts";
import { pythonClients } from "./magnum/tools.ts";

const cloud = new Cloud();
const catalog = new Catalog(cloud);
let options;

const commandOf = (user, line) => [join(pythonClients, "openstack"), "--os-cloud", user, "coe", ...line.split(" ")];
const coe = (line) => succeed(commandOf("demo", line), options);
const reaches = async (status) => catalog.reaches(await catalog.tokenOf("demo", "demo"), "web", status);
const servers = () => Object.keys(cloud.resources.servers).map((name) => name.replace(/^web-\w{8}-/, ""));

/** Returns a way to run `docker` with what `cluster config` gives now. */
async function dockerIn(directory) {
  const exports = await coe(`cluster config web --dir ${join(options.cwd, directory)} --output-certs`);
  return (...args) => start(["sh", "-c", `${exports}\nexec "$0" "$@"`, dockerClient, ...args], options).ended;
}

beforeAll(async () => {
  cloud.lan.offer = "swarm";
  await cloud.open();
  await catalog.open();
  options = { cwd: catalog.site.directory, env: catalog.environment };
  await succeed(["mkdir", "before", "after"], options);
});
afterAll(async () => {
  await catalog.close();
  await cloud.close();
});

test("it creates a template and a cluster, in the user's project", async () => {
  await coe("cluster template create swarm --coe swarm-mode --image debian --external-network public --flavor small");
  expect(await coe("cluster create web --cluster-template swarm --node-count 1")).toContain("accepted");
  await reaches("CREATE_COMPLETE");
  const { projectId } = catalog.users.demo;
  const shown = JSON.parse(await coe("cluster show web --format json"));
  expect(shown).toMatchObject({ name: "web", health_status: "HEALTHY", project_id: projectId });
  expect((await cloud.stacks()).map(({ id }) => id)).toContain(shown.cluster_id);
});

test("another project sees nothing of it, with this client or with openstacksdk", async () => {
  expect(JSON.parse(await succeed(commandOf("eve", "cluster list --format json"), options))).toEqual([]);
  const sdk = async (user) =>
    JSON.parse(
      await succeed([join(pythonClients, "python"), join(import.meta.dirname, "magnum/sdk.py"), user], options),
    );
  const done = { renamed: "renamed", found: true };
  expect(await sdk("eve")).toEqual({ ...done, templates: [], clusters: {} });
  expect(await sdk("demo")).toEqual({ ...done, templates: ["swarm"], clusters: { web: "CREATE_COMPLETE" } });
});

test("it resizes, and a machine is replaced, with none of the user's earlier tokens left", async () => {
  await coe("nodegroup update web default-worker --node-labels tier=front");
  await coe("cluster resize web 2");
  await catalog.revokeTokens();
  const replacing = ["default-worker-0", "--force", "--replace", "--yes", "--no-wait"];
  await catalog.site.run("remove-machine", await catalog.onlyCluster(), ...replacing);
  await reaches("UPDATE_COMPLETE");
  expect(servers().sort()).toEqual(["default-master-0", "default-worker-1", "default-worker-2"]);
});

test("what cluster config prints works with docker, until the CA is rotated", async () => {
  const before = await dockerIn("before");
  const labelled = ["node", "ls", "--filter", "node.label=tier=front", "--format", "{{.Hostname}}"];
  expect(await before(...labelled)).toMatchObject({
    stdout: expect.stringMatching(/^(web-\w{8}-default-worker-\d\n){2}$/),
  });
  expect(await coe("ca rotate web")).toContain("accepted");
  await reaches("UPDATE_COMPLETE");
  expect((await before("node", "ls")).code).not.toBe(0);
  expect(await (await dockerIn("after"))("node", "ls")).toMatchObject({ code: 0 });
});

test("it deletes the cluster, which leaves nothing in the cloud", async () => {
  await coe("cluster delete web");
  await eventually(
    async () => expect([await catalog.site.json("list"), await cloud.stacks()]).toEqual([[], []]),
    90_000,
  );
  await eventually(async () => expect(await catalog.trusts()).toEqual([]), 30_000);
  expect([...cloud.resources.all.keys()]).toEqual([]);
});
