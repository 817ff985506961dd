/** `restore --in-place` on three managers and a worker, with no `backups` in the cluster file. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import {
  confirmed,
  expectReady,
  explainFailures,
  patience,
  powerOffWithoutAgents,
  remedyForLostQuorum,
  startAgent,
} from "../support/restores.ts";
import { eventually, Site } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const site = new Site({ KEELSON_PASSPHRASE: "correct horse" });
const swarm = new Swarm(site, specOf("hive", { engine: "swarm", control: 3, workers: 1 }));
const onWorker = "--constraint=node.hostname==workers-0";

const soon = (check) => eventually(check, patience);
const services = async () => (await swarm.docker("service", "ls", "--format={{.Name}}")).split("\n").sort();
const steadyContainer = () => swarm.on("workers-0", "docker", "ps", "--quiet", "--filter=name=steady");
const info = async (machine) => JSON.parse(await swarm.on(machine, "docker", "info", "--format={{json .Swarm}}"));

async function restore(...words) {
  const { code, stdout, stderr } = await site.try(...words, ...confirmed);
  console.log(stderr, stdout);
  expect(code, stderr).toBe(0);
  await swarm.connect();
  return stderr;
}

async function expectWhole(managers) {
  await expectReady(swarm);
  await swarm.connect();
  expect(Object.keys(await swarm.managers())).toEqual(managers);
  expect((await swarm.nodes()).length).toBe(4);
  expect(await swarm.readyNodes()).toEqual([...managers, "workers-0"]);
}

beforeAll(async () => {
  await swarm.up();
  await swarm.loadImage();
  for (const name of ["steady", "web"]) await swarm.createService(name, onWorker);
  await swarm.docker("node", "update", "--label-add=disk=fast", "control-1");
  for (const name of ["steady", "web"])
    await soon(async () => expect(await swarm.tasksOf(name)).toEqual(["workers-0"]));
  await swarm.keelson("backup", "hive.backup");
});
explainFailures(swarm, ["docker"]);
afterAll(() => site.close());

test("a deleted service comes back from the home's snapshot, and the worker's other task runs on", async () => {
  const container = await steadyContainer();
  const token = await swarm.docker("swarm", "join-token", "--quiet", "manager");
  const { name } = await site.json("backup", "hive", "--in-home");
  await swarm.docker("service", "rm", "web");
  expect.soft(await restore("restore", "hive", "--in-place", "--snapshot", name)).toContain("To undo this");
  await expectWhole(["control-0", "control-1", "control-2"]);
  expect(await services()).toEqual(["steady", "web"]);
  await soon(async () => expect(await swarm.answersOf("web")).toEqual(["workers-0"]));
  expect.soft(await steadyContainer()).toBe(container);
  expect.soft((await swarm.nodes())[1].Spec.Labels.disk).toBe("fast");
  expect.soft(await swarm.docker("swarm", "join-token", "--quiet", "manager")).not.toBe(token);
  expect
    .soft(await swarm.on("control-1", "sh", "-c", "ls -d /var/lib/keelson/runtime/docker/swarm.replaced-*/raft"))
    .toMatch(/^\S+$/);
});

test("with two managers off, the remedy goes on from the third, and they come back without their former swarm", async () => {
  const off = ["control-0", "control-1"];
  await powerOffWithoutAgents(swarm, off);
  const remedy = await remedyForLostQuorum(swarm);
  expect(remedy).toEqual(["restore", "hive", "--in-place", "--snapshot", "control-2"]);
  await restore(...remedy);
  expect(await services()).toEqual(["steady", "web"]);
  await swarm.createService("after", onWorker);

  await Promise.all(off.map((machine) => swarm.keelson("local start", machine, "--no-wait")));
  for (const machine of off) {
    await soon(async () => expect((await info(machine)).LocalNodeState).not.toBe(""));
    expect.soft((await info(machine)).LocalNodeState).toBe("inactive");
  }
  await Promise.all(off.map((machine) => startAgent(swarm, machine)));
  await expectWhole(["control-0", "control-1", "control-2"]);
  expect(await services()).toEqual(["after", "steady", "web"]);
});

// Each restore has replaced the nodes' authority, so the file's swarm does not know the worker's certificate either.
test("a backup file comes back though the manager that it was taken on is gone for good", async () => {
  await swarm.keelson("local stop", "control-0");
  await restore("restore", "hive.backup", "--in-place");
  await swarm.keelson("remove-machine", "control-0", "--force", "--replace", ...confirmed);
  await expectWhole(["control-1", "control-2", "control-3"]);
  expect(await services()).toEqual(["steady", "web"]);
  await soon(async () => expect(await swarm.answersOf("web")).toEqual(["workers-0"]));
});
