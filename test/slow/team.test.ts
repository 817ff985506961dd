/** One real cluster, as the people around it see it: in a browser, as other users, through Juju's clients, and in a report. */

import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, cpSync, readFileSync } from "node:fs";
import { createServer, request } from "node:https";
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
import { launchBrowser, openDashboard } from "../support/browser.ts";
import { libjujuPython } from "../support/charm-libraries.ts";
import { Cluster, serverPodSpec } from "../support/cluster.ts";
import { eventually, repository, Site, succeed } from "../support/site.ts";

const [site, laptop] = [new Site(), new Site()];
const markup = '<img src=x onerror="window.owned=1"><b>bold</b>';
const applications = {
  motd: { charm: "./motd" },
  journal: { charm: "./journal", scale: 1, options: { notice: markup } },
};
const cluster = new Cluster(site, specOf("crew", { workers: 1, applications }));
let browser;

beforeAll(async () => {
  for (const from of ["examples/charms", "test/charms"])
    cpSync(join(repository, from), site.directory, { recursive: true, verbatimSymlinks: true });
  cpSync(join(site.directory, "journal"), join(site.directory, "tidy"), { recursive: true });
  browser = await launchBrowser();
});
afterAll(async () => {
  await browser?.close();
  await laptop.try("logout");
  await Promise.all([laptop.close(), site.close()]);
});

describe("the dashboard", () => {
  let [context, page, url, errors] = [];
  const state = (word) => page.getByRole("status", { name: "State" }).getByText(word).waitFor();

  test("sees a cluster appear and turn ready, with no reload", async () => {
    ({ context, page, url, errors } = await openDashboard(browser, site));
    await page.getByText("There are none").waitFor();
    await page.evaluate("window.unreloaded = true");
    await site.run("up", cluster.file, "--no-wait");
    await page.getByRole("link", { name: "crew" }).click();
    await state("converging");
    await state("ready");
    await cluster.up();
    expect(await page.evaluate("window.unreloaded")).toBe(true);
  });

  test("shows a status message that holds HTML as text, in every view", async () => {
    await page.getByRole("link", { name: "journal: 1 of 1 active" }).click();
    await page.getByRole("cell", { name: markup }).waitFor();
    await page.getByRole("link", { name: "journal/0" }).click();
    await page.getByRole("log").getByText(markup).waitFor();
    await page.getByRole("link", { name: "Events" }).click();
    await page.getByLabel("Filter events").fill("bold");
    await page
      .getByRole("cell", { name: `active: ${markup}` })
      .first()
      .waitFor();
    expect([await page.locator("main img").count(), await page.evaluate("window.owned")]).toEqual([0, undefined]);
    await page.getByRole("link", { name: "Timeline" }).click();
    await page.getByRole("region", { name: "Timeline" }).getByText("etcd", { exact: true }).waitFor();
  });

  test("scales a group by keyboard, once it has shown the plan", async () => {
    await page.getByRole("link", { name: "Overview" }).click();
    await page.getByRole("button", { name: "Scale workers" }).press("Enter");
    await page.getByLabel("Machines").waitFor();
    for (const key of ["ArrowUp", "Enter"]) await page.keyboard.press(key);
    await page.getByRole("list", { name: "Plan" }).getByText("machine workers-1").waitFor();
    expect((await cluster.status()).machines).toHaveLength(2);
    await page.keyboard.press("Enter");
    await page.getByText("2 of 2 running").waitFor();
    await state("ready");
  });

  test("shows a machine that is powered off, with its reason and the remedy", async () => {
    await cluster.keelson("local stop", "workers-1");
    await state("degraded");
    expect(await page.getByRole("region", { name: "Why" }).innerText()).toMatch(
      /workers-1.*stopped powered off.*keelson local start crew workers-1/s,
    );
    await cluster.keelson("local start", "workers-1");
    await state("ready");
    expect(errors).toEqual([]);
  });

  test("its link works once, and another origin's page cannot use the cookie", async () => {
    expect((await (await context.newPage()).goto(url)).status()).toBe(401);
    // The same host, on another port: the browser counts that as the same site, and sends the cookie.
    const pem = await succeed("openssl req -x509 -newkey rsa:2048 -noenc -keyout - -subj /CN=elsewhere".split(" "));
    const server = createServer({ cert: pem, key: pem }, (_, response) => response.end("<p>elsewhere")).listen(
      0,
      "127.0.0.1",
    );
    await once(server, "listening");
    const other = await context.newPage();
    await other.goto(`https://127.0.0.1:${server.address().port}/`);
    const script = `new Promise((resolve) => {
      const socket = new WebSocket("${site.login.url.replace("https", "wss")}/api");
      socket.onopen = () => socket.send(JSON.stringify({ "request-id": 1, type: "Admin", version: 3, request: "Login" }));
      socket.onmessage = ({ data }) => resolve(JSON.parse(data).error ?? "logged in");
    })`;
    expect([await other.evaluate(script), await page.evaluate(script)]).toEqual([
      "invalid entity name or password",
      "logged in",
    ]);
    expect((await other.goto(`${site.login.url}/metrics`)).status()).toBe(401);
    server.close().closeAllConnections();
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.getByText("You are not signed in").waitFor();
    await context.close();
  });
});

test("a user's kubeconfig is their own, short-lived, and goes no further than their access", async () => {
  const { password, url, fingerprint } = await site.json("user", "add", "ann");
  await site.run("user", "grant", "ann", "crew", "read");
  await laptop.start(["login", url, "--user", "ann", "--fingerprint", fingerprint], { input: password }).ended;
  const kubeconfig = join(laptop.directory, "kubeconfig");
  const renew = async () =>
    parse(readFileSync(laptop.write("kubeconfig", await laptop.run("kubeconfig", "crew")), "utf8"));
  const kubectl = (...args) => cluster.kubectl(`--kubeconfig=${kubeconfig}`, ...args);
  const { subject, validTo } = new X509Certificate(atob((await renew()).users[0].user["client-certificate-data"]));
  expect([subject, Date.parse(validTo) - Date.now() <= 8 * 3_600_000]).toEqual([
    "O=keelson:readers\nCN=keelson:user:ann",
    true,
  ]);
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
      ...{ source: "user", relation: "motd:notices diary:notices", action: ["completed", "install"] },
      units: { "diary/0": "active", "diary/1": "active" },
    });
  });

  test("and so does jujulib", async () => {
    const [{ url, ca, password }, { uuid }] = [site.login, await cluster.status()];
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
