import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { connect } from "node:tls";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { image } from "../support/any-cluster.ts";
import { eventually, repository, Site, start, succeed } from "../support/site.ts";
import { dockerClient, Swarm } from "../support/swarm.ts";

const site = new Site({ KEELSON_PASSPHRASE: "swarm" });
const swarm = new Swarm(site, parse(readFileSync(`${repository}/examples/swarm.yaml`, "utf8")));
const joinTokens = () =>
  Promise.all(["worker", "manager"].map((role) => swarm.docker("swarm", "join-token", "--quiet", role)));
const apiAddress = async () => (await site.json("docker-env", "swarm")).DOCKER_HOST.slice("tcp://".length);
const containers = (machine) => swarm.on(machine, "docker", "ps", "--quiet");

beforeAll(async () => {
  expect(await swarm.up()).toContain('Next: eval "$(keelson docker-env swarm)"');
  await swarm.loadImage();
});
afterAll(() => site.close());

test("a replicated service answers across hosts over an overlay, and on a published port", async () => {
  await swarm.createService(
    "web",
    "--replicas=2",
    "--constraint=node.role==worker",
    "--publish=mode=host,target=8080,published=8081",
  );
  await swarm.expectOverlayWorks("web", ["workers-0", "workers-1"]);
  const { address } = (await swarm.status()).machines.find(({ name }) => name === "workers-1");
  expect(await (await fetch(`http://${address}:8081`)).text()).toBe("workers-1\n");
});

test("a container's input can end before its output does", async () => {
  const command = swarm.dockerCommand("run", "--rm", "--interactive", image, "sh", "-c", "cat; sleep 1; echo after");
  expect(await succeed(command, { input: "before\n" })).toBe("before\nafter\n");
});

test("a client with no certificate is refused, and workers serve no API", async () => {
  const { DOCKER_HOST, DOCKER_CERT_PATH } = await site.json("docker-env", "swarm");
  const bare = await start(
    [dockerClient, `--host=${DOCKER_HOST}`, "--tlsverify", `--tlscacert=${DOCKER_CERT_PATH}/ca.pem`, "info"],
    {
      env: { DOCKER_CONFIG: "/nonexistent" },
    },
  ).ended;
  expect(bare.code).toBe(1);
  expect(bare.stdout).not.toContain("Swarm: active");
  await expect(fetch(`http://${await apiAddress()}/info`)).rejects.toThrow();
  expect(await swarm.on("workers-0", "ss", "-Hltn")).not.toContain(":2375");
  expect((await site.try("kubeconfig", "swarm")).stderr).toContain("Use `keelson docker-env swarm`");
});

test("rotation replaces the port's certificate, the tokens and the nodes' authority, and stops no container", async () => {
  const served = async () => {
    const [host, port] = (await apiAddress()).split(":");
    return new Promise((resolve, reject) =>
      connect({ host, port, rejectUnauthorized: false }, function () {
        resolve(this.getPeerX509Certificate().serialNumber);
        this.destroy();
      }).on("error", reject),
    );
  };
  const issued = async () =>
    new X509Certificate(
      await swarm.on("workers-0", "cat", "/var/lib/keelson/runtime/docker/swarm/certificates/swarm-node.crt"),
    ).serialNumber;
  const before = [await served(), await issued(), ...(await joinTokens())];
  const running = await containers("workers-0");
  await swarm.keelson("rotate");
  await eventually(async () => expect(await served()).not.toBe(before[0]));
  for (const now of [await issued(), ...(await joinTokens())]) expect(before).not.toContain(now);
  expect(await containers("workers-0")).toBe(running);
});

test("a node that was made to leave, or was removed, by hand comes back", async () => {
  await swarm.on("workers-0", "docker", "swarm", "leave");
  await swarm.docker("node", "rm", "--force", "workers-1");
  await swarm.up();
  await eventually(async () => {
    expect((await swarm.nodes()).length).toBe(3);
    expect(await swarm.readyNodes()).toEqual(["managers-0", "workers-0", "workers-1"]);
  });
  await swarm.expectOverlayWorks("web", ["workers-0", "workers-1"]);
});

test("a worker is drained before it goes, and the token that it knew is replaced", async () => {
  const [token] = await joinTokens();
  await swarm.keelson("remove-machine", "workers-1", "--replace", "--yes");
  expect((await swarm.events()).join("\n")).toMatch(/draining workers-1.*workers-1: destroyed/s);
  expect(await joinTokens()).not.toContain(token);
  await swarm.expectOverlayWorks("web", ["workers-0", "workers-2"]);
});

test("a change to dockerd's flags drains each node in turn, and leaves alone one that the user has paused", async () => {
  await swarm.docker("node", "update", "--availability=pause", "workers-2");
  await swarm.keelson("config", "workers", "docker-extra-args=label=note=$HOME%n'");
  const workers = (await swarm.nodes()).filter(({ Spec }) => Spec.Role === "worker");
  expect(workers.map(({ Spec }) => Spec.Availability)).toEqual(["active", "pause"]);
  expect(await swarm.on("workers-0", "docker", "info", "--format={{.Labels}}")).toBe("[note=$HOME%n']");
  await swarm.docker("node", "update", "--availability=active", "workers-2");
  await swarm.keelson("scale", "workers", "1", "--yes");
});

test("managers go from 1 to 3, and the swarm survives the leader's power cut", async () => {
  await swarm.keelson("scale", "managers", "3");
  expect(await swarm.managers()).toEqual({
    "managers-0": "leader",
    "managers-1": "reachable",
    "managers-2": "reachable",
  });
  await swarm.keelson("local stop", "managers-0");
  await swarm.connect();
  // A write that fails during the election may land all the same.
  await eventually(async () => {
    const { code, stderr } = await start(swarm.dockerCommand("config", "create", "written", "-"), { input: "later" })
      .ended;
    if (code !== 0) expect(stderr).toContain("AlreadyExists");
  });
  await swarm.createService("later", "--constraint=node.role==worker");
  await swarm.expectOverlayWorks("later", ["workers-0"]);

  await swarm.keelson("remove-machine", "managers-0", "--force", "--replace", "--yes");
  expect(Object.keys(await swarm.managers())).toEqual(["managers-1", "managers-2", "managers-3"]);
  expect(Object.values(await swarm.managers()).sort()).toEqual(["leader", "reachable", "reachable"]);
});

test("a backup of three managers restores, with its services", async () => {
  await swarm.keelson("backup", "swarm.backup");
  await swarm.keelson("down", "--yes");
  await site.run("restore", "swarm.backup", "--timeout", "5m");
  await swarm.connect();
  expect(await swarm.readyNodes()).toEqual(["managers-0", "managers-1", "managers-2", "workers-0"]);
  await swarm.expectOverlayWorks("later", ["workers-0"]);
});

test("managers go back to 1, each demoted before it is removed and one at a time", async () => {
  await swarm.keelson("scale", "managers", "1", "--yes");
  await swarm.connect();
  expect(await swarm.managers()).toEqual({ "managers-0": "leader" });
  const steps = (await swarm.events()).filter((event) => /demoted|destroyed/.test(event));
  const stepsOf = (number) => [`managers/${number}: demoted to a worker`, `managers-${number}: destroyed`];
  expect([[1, 2].flatMap(stepsOf), [2, 1].flatMap(stepsOf)]).toContainEqual(steps);
});

test("the only manager can be replaced, and keeps the swarm", async () => {
  await swarm.keelson("remove-machine", "managers-0", "--replace", "--yes");
  await swarm.connect();
  expect(await swarm.managers()).toEqual({ "managers-3": "leader" });
  expect(await swarm.docker("config", "ls", "--format={{.Name}}")).toBe("written");
  await eventually(async () => expect(await swarm.readyNodes()).toEqual(["managers-3", "workers-0"]));
});

test("with the controller stopped, a manager's Docker comes back by itself; and TLS can be turned off, with a warning", async () => {
  const { stderr } = await site.try("config", "swarm", "managers", "tls=false");
  expect(stderr).toContain("TLS is off");
  await swarm.connect();
  await eventually(async () => expect((await fetch(`http://${await apiAddress()}/_ping`)).status).toBe(200));
  await swarm.on("managers-3", "sh", "-c", "systemctl stop keelson-agent; systemctl kill --signal=KILL docker");
  await site.run("controller", "stop");
  await eventually(async () => expect(await swarm.readyNodes()).toEqual(["managers-3", "workers-0"]));
});
