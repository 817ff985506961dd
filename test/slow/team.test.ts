/** One real cluster, as the people around it see it: as other users, through Juju's clients, and in a report. */

import { once } from "node:events";
import { appendFileSync, cpSync, readFileSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { connectAndLogin } from "@canonical/jujulib";
import Action from "@canonical/jujulib/dist/api/facades/action/ActionV7.js";
import AllWatcher from "@canonical/jujulib/dist/api/facades/all-watcher/AllWatcherV3.js";
import Application from "@canonical/jujulib/dist/api/facades/application/ApplicationV19.js";
import Client from "@canonical/jujulib/dist/api/facades/client/ClientV8.js";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import WebSocket from "ws";
import { parse } from "yaml";
import { specOf } from "../support/any-cluster.ts";
import { libjujuPython } from "../support/charm-libraries.ts";
import { Cluster, serverPodSpec } from "../support/cluster.ts";
import { eventually, repository, Site, succeed } from "../support/site.ts";

const site = new Site();
const laptop = new Site();
const applications = {
  motd: { charm: "./motd" },
  journal: { charm: "./journal", scale: 1, options: { notice: "all is well" } },
};
const cluster = new Cluster(site, specOf("crew", { applications }));

beforeAll(async () => {
  for (const from of ["examples/charms", "test/charms"])
    cpSync(join(repository, from), site.directory, { recursive: true, verbatimSymlinks: true });
  cpSync(join(site.directory, "journal"), join(site.directory, "tidy"), { recursive: true });
  await cluster.up();
});
afterAll(async () => {
  await laptop.try("logout");
  await Promise.all([laptop.close(), site.close()]);
});

test("a user's kubeconfig is their own, short-lived, and goes no further than their access", async () => {
  const { password, url, fingerprint } = await site.json("user", "add", "ann");
  await site.run("user", "grant", "ann", "crew", "read");
  await laptop.start(["login", url, "--user", "ann", "--fingerprint", fingerprint], { input: password }).ended;
  const kubeconfig = join(laptop.directory, "kubeconfig");
  const renew = async () =>
    parse(readFileSync(laptop.write("kubeconfig", await laptop.run("kubeconfig", "crew")), "utf8"));
  const kubectl = (...args) => cluster.kubectl(`--kubeconfig=${kubeconfig}`, ...args);
  await renew();
  const [{ issuedAt, expiresAt }] = await laptop.json("credentials", "list", "crew");
  expect(Date.parse(expiresAt) - Date.parse(issuedAt)).toBe(8 * 3_600_000);
  expect(await kubectl("auth", "whoami")).toContain("keelson:user:ann");
  expect(await kubectl("get", "nodes,services")).toContain("workers-0");
  await expect(kubectl("get", "secrets")).rejects.toThrow("Forbidden");
  expect((await laptop.try("config", "crew", "motd", "text=mine")).stderr).toContain("needs write access");

  await site.run("user", "grant", "ann", "crew", "write");
  await renew();
  await laptop.run("config", "crew", "motd", "text=planted-option");
  const create = (more) =>
    kubectl(
      "create",
      "--dry-run=server",
      `--filename=${laptop.write("pod.yaml", { apiVersion: "v1", kind: "Pod", metadata: { name: "mine" }, spec: serverPodSpec(more) })}`,
    );
  expect(await create()).toContain("created");
  await expect(create({ hostPID: true })).rejects.toThrow("violates PodSecurity");
  expect(await cluster.keelson("events")).toMatch(/options\.text.*\(ann\)$/m);
});

test("a report holds status, events and logs, and none of the secrets that were planted", async () => {
  await cluster.keelson("config", "motd", "text=second-option");
  const agent = JSON.parse(await cluster.on("workers-0", "cat", "/etc/keelson/agent.json"));
  const key = (await cluster.on("control-0", "cat", "/etc/keelson/kubernetes/service-account.key")).split("\n")[1];
  const token = await cluster.tokenOf("workers-0", "kubelet");
  const secrets = [
    token,
    btoa(token),
    key,
    agent.password,
    site.login.password,
    laptop.login.password,
    "planted-option",
    "second-option",
  ];
  // A careless charm: they reach its status, the events and the journal.
  await cluster.keelson("exec", "workers-0", "--", "sh", "-c", 'echo "$0" > /run/leak', secrets.join(" "));
  const dispatch = join(site.directory, "journal/dispatch");
  appendFileSync(dispatch, 'status-set active "$(cat /run/leak)"\n');
  await cluster.keelson("deploy", "journal");
  const { file } = await laptop.json("report", "crew");
  const text = await succeed(["tar", "--extract", "--to-stdout", "--file", join(laptop.directory, file)]);
  expect(await cluster.keelson("logs", "journal")).toContain(token);
  for (const secret of secrets) expect(text).not.toContain(secret);
  expect(text).toMatch(/"state": "ready"/);
  expect(text).toMatch(/user-ann crew: \w+ setting applications.motd.options.text/);
  expect(text).toMatch(/keelson-agent: journal\/0: active: \[redacted\]/);
});

describe("Juju's clients", () => {
  test("python-libjuju connects, watches, deploys, configures, adds a unit, relates and runs an action", async () => {
    const env = { ...process.env, ...(await site.json("juju-env", "crew")) };
    const flow = [libjujuPython, join(repository, "test/support/libjuju_flow.py"), join(site.directory, "tidy")];
    expect(JSON.parse(await succeed(flow, { env }))).toEqual({
      name: "crew",
      applications: ["bridge", "containerd", "control", "coredns", "etcd", "journal", "motd", "workers"],
      source: "user",
      relation: "motd:notices diary:notices",
      action: ["completed", "install"],
      units: { "diary/0": "active", "diary/1": "active" },
    });
  });

  test("and so does jujulib", async () => {
    const { url, ca, password } = site.login;
    const { uuid } = await cluster.status();
    class Socket extends WebSocket {
      constructor(address) {
        super(address, { ca });
      }
    }
    const options = { facades: [Action, AllWatcher, Application, Client], wsclass: Socket };
    const { conn, logout } = await connectAndLogin(`${url.replace("https", "wss")}/model/${uuid}/api`, options, {
      username: "admin",
      password,
    });
    const { action, allWatcher, application, client } = conn.facades;
    const { "watcher-id": id } = await client.watchAll();
    async function watchFor(kind, isWanted) {
      for (;;)
        if ((await allWatcher.next({ id })).deltas.some(([each, , entity]) => each === kind && isWanted(entity)))
          return;
    }
    await watchFor("machine", ({ hostname }) => hostname === "workers-1");

    await succeed(
      [
        "python3",
        "-m",
        "zipfile",
        "--create",
        "../journal.zip",
        "dispatch",
        "metadata.yaml",
        "config.yaml",
        "actions.yaml",
      ],
      { cwd: join(site.directory, "tidy") },
    );
    const upload = request(`${url}/model/${uuid}/charms`, { method: "POST", ca, auth: `user-admin:${password}` });
    const charm = await json(
      (await once(upload.end(readFileSync(join(site.directory, "journal.zip"))), "response"))[0],
    );
    const wanted = [
      { application: "log", "num-units": 1, ...charm },
      { application: "big", constraints: { mem: 8192 }, ...charm },
    ];
    expect((await application.deploy({ applications: wanted })).results).toEqual([
      {},
      { error: { message: "Keelson does not support constraints", code: "forbidden" } },
    ]);
    await application.setConfigs({ Args: [{ application: "log", config: { notice: "from JavaScript" } }] });
    expect(await application.addUnits({ application: "log", "num-units": 1 })).toEqual({ units: ["log/1"] });
    await watchFor("unit", (unit) => unit.name === "log/1" && unit["workload-status"].message === "from JavaScript");
    expect((await application.addRelation({ endpoints: ["log", "motd"] })).endpoints.log).toMatchObject({
      name: "notices",
      role: "provider",
    });
    await expect(application.addRelation({ endpoints: ["motd", "log"] })).rejects.toThrow("relation already exists");
    await eventually(async () =>
      expect(await cluster.on("workers-0", "cat", "/etc/motd")).toContain("from JavaScript"),
    );

    const [
      {
        action: { tag },
      },
    ] = (await action.enqueueOperation({ actions: [{ receiver: "unit-log-1", name: "refuse" }] })).actions;
    await watchFor("action", ({ id, status }) => tag === `action-${id}` && status === "failed");
    expect((await action.actions({ entities: [{ tag }] })).results).toMatchObject([
      { status: "failed", message: "not today" },
    ]);
    const status = await client.fullStatus({ patterns: ["l*g"] });
    expect(status.applications).toEqual({
      log: expect.objectContaining({ relations: { ring: ["log"], notices: ["motd"] } }),
    });
    logout();
  });
});
