/** The dashboard in Chromium, on real clusters whose machines and controller come and go. */

import { once } from "node:events";
import { cpSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import {
  afterAll,
  afterEach,
  beforeAll,
  beforeEach,
  describe,
  expect,
  onTestFailed,
  onTestFinished,
  test,
} from "vitest";
import { dial } from "../../src/rpc/dial.ts";
import { specOf } from "../support/any-cluster.ts";
import {
  agreeAndApply,
  launchBrowser,
  openDashboard,
  planScale,
  ticksOn,
  untilLink,
  untilState,
  visit,
} from "../support/browser.ts";
import { Cluster } from "../support/cluster.ts";
import { repository, Site, succeed } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const site = new Site();
const markup = '<img src=x onerror="window.owned=1"><b>bold</b>';
let browser, context, page, errors;

const region = (name) => page.getByRole("region", { name, exact: true });

beforeAll(async () => {
  cpSync(join(repository, "test/charms/journal"), join(site.directory, "journal"), { recursive: true });
  browser = await launchBrowser();
  ({ context, page, errors } = await openDashboard(browser, site));
  await page.evaluate("window.unreloaded = true");
  return () => browser.close();
});
afterAll(() => site.close());
beforeEach(() => onTestFailed(async () => console.log(await page.locator("body").innerText())));
afterEach(async () => {
  expect([errors, await page.evaluate("window.unreloaded")]).toEqual([[], true]);
});

async function expectNoTicksWithoutControlPlane(cluster, labels) {
  await visit(page, cluster.name);
  await untilState(page, "ready");
  expect(await ticksOn(page)).toEqual(expect.arrayContaining(labels));
  await cluster.keelson("local stop", "control-0");
  await untilState(page, "degraded");
  const inCommand = (await cluster.status()).checklist.filter(({ done }) => done).map(({ label }) => label);
  for (const ticks of [await ticksOn(page), inCommand])
    expect(labels.filter((label) => ticks.includes(label))).toEqual([]);
}

describe("a swarm", () => {
  const applications = { journal: { charm: "./journal", scale: 1, options: { notice: markup } } };
  const swarm = new Swarm(site, specOf("crew", { engine: "swarm", workers: 1, applications }));

  test("is seen to appear and turn ready", async () => {
    await page.getByText("There are none").waitFor();
    await site.run("up", swarm.file, "--no-wait");
    await page.getByRole("link", { name: "crew" }).click();
    await untilState(page, "ready", { timeout: 180_000 });
  });

  test("a status message that holds HTML is text in every view", async () => {
    await page.getByRole("link", { name: "journal: 1 of 1 active" }).click();
    await page.getByRole("cell", { name: markup }).waitFor();
    await page.getByRole("link", { name: "journal/0" }).click();
    await page.getByRole("log").getByText(markup).waitFor();
    await page.getByRole("link", { name: "Events" }).click();
    await page
      .getByRole("cell", { name: `active: ${markup}` })
      .first()
      .waitFor();
    expect([await page.locator("main img").count(), await page.evaluate("window.owned")]).toEqual([0, undefined]);
    await page.getByRole("link", { name: "Timeline" }).click();
    await region("Timeline").getByText("docker", { exact: true }).waitFor();
  });

  test("a group is scaled by keyboard, and the timeline lasts until its new machine works", async () => {
    await visit(page, "crew");
    const plan = await planScale(page, "workers", 2);
    expect([await plan.innerText(), (await swarm.status()).machines.length]).toEqual([
      expect.stringContaining("machine workers-1"),
      2,
    ]);
    await page.keyboard.press("Enter");
    await page.getByText("2 of 2 running").waitFor();
    await untilState(page, "ready");
    await visit(page, "crew/timeline");
    await region("Timeline")
      .getByRole("group")
      .filter({ hasText: /^workers✓/ })
      .waitFor();
  });

  test("an application's logs are found by its name, with the date and machine of each line", async () => {
    await visit(page, "crew/logs");
    await region("Logs").getByRole("combobox").fill("docker");
    await region("Logs").getByRole("heading", { name: "docker" }).waitFor();
    await page
      .getByRole("log")
      .getByText(/20\d\d, \d\d:\d\d:\d\d workers-1 docker /)
      .waitFor();
  });

  test("a follower with an old cursor gets a long journal in parts, and all of it", async () => {
    const client = await dial({ ...site.login, tag: "user-admin" });
    onTestFinished(() => client.close());
    const read = (cursors) => client.call("Machines.Logs", { cluster: "crew", target: "workers-1", cursors });
    let { cursors } = await read({});
    const flood = `for line in $(seq 60); do
      printf 'OBJECT_SYSTEMD_UNIT=docker.service\\nMESSAGE=flood%0100000d\\n' $line | logger --journald
    done; journalctl --sync`;
    await swarm.on("workers-1", "sh", "-c", flood);
    const parts = [];
    while (parts.at(-1) !== 0) {
      const reply = await read(cursors);
      expect(reply.unreachable).toEqual([]);
      parts.push(reply.lines.filter(({ message }) => message.startsWith("flood")).length);
      ({ cursors } = reply);
    }
    expect([parts.reduce((sum, part) => sum + part), Math.max(...parts) < 30]).toEqual([60, true]);
  });

  test("a machine that is powered off is shown with the remedy, and its logs give the reason", async () => {
    swarm.spec.nodeGroups.workers = { role: "worker", count: 2, labels: { tier: "gold" } };
    await swarm.up();
    await visit(page, "crew");
    await swarm.keelson("local stop", "workers-0");
    await untilState(page, "degraded");
    expect(await region("Why").innerText()).toMatch(
      /workers-0.*stopped powered off.*keelson local start crew workers-0/s,
    );
    await page.getByRole("link", { name: "workers-0" }).click();
    await region("Logs").getByRole("alert").getByText("workers-0 is stopped").waitFor();
    expect(await region("Logs").innerText()).not.toMatch(/Nothing yet|Loading/);
  });

  test("the timeline does not count that outage as part of the change of a label before it", async () => {
    await swarm.keelson("local start", "workers-0");
    await visit(page, "crew/timeline");
    await region("Timeline").getByText("labels").waitFor();
    await untilState(page, "ready");
    const events = await site.json("events", "crew", "--lines", "1000");
    const timeOf = (pattern) => Date.parse(events.findLast(({ message }) => pattern.test(message)).at);
    const [, seconds] = /([\d.]+) s from/.exec(await region("Timeline").getByRole("heading").innerText());
    expect(seconds * 1000).toBeLessThan(timeOf(/^to be powered off/) - timeOf(/^add setting .*labels/));
  });

  test("a scale-down names the machine that is off, at once, and then says what its removal waits for", async () => {
    await visit(page, "crew");
    await swarm.keelson("local stop", "workers-0");
    const plan = await (await planScale(page, "workers", 1)).innerText();
    expect(plan.match(/machine workers-\d/g)).toEqual(["machine workers-0"]);
    await agreeAndApply(page);
    await region("Why").getByText("its removal is waiting to drain it").waitFor();
    const remedy = await region("Why").locator("code").first().innerText();
    expect(remedy).toBe("keelson remove-machine crew workers-0 --force");
    await site.run(...remedy.split(" ").slice(1), "--yes");
    await untilState(page, "ready");
  });

  test("the logs of a unit that has been removed say so", async () => {
    await visit(page, "crew/logs/workers/0");
    await region("Logs").getByRole("alert").getByText('is named "workers/0"').waitFor();
  });

  test("a plan names the volumes that it would destroy", async () => {
    await swarm.on("workers-1", "docker", "volume", "create", "ledger");
    await visit(page, "crew");
    const plan = await planScale(page, "workers", 0);
    expect(await plan.innerText()).toMatch(/volume ledger/);
    await page.getByRole("button", { name: "Cancel" }).click();
  });

  test("a controller that is paused makes the page stale within seconds, until it goes on", async () => {
    const { pid } = site.login;
    process.kill(pid, "SIGSTOP");
    try {
      await untilLink(page, "Stale", { timeout: 15_000 });
      await untilState(page, "was ready");
      expect([await ticksOn(page), await page.title()]).toEqual([[], "crew: stale · Keelson"]);
    } finally {
      process.kill(pid, "SIGCONT");
    }
    await untilLink(page, "Live");
    await untilState(page, "ready");
  });

  test("a cluster that is opened with the controller stopped says so, and is shown when that is back", async () => {
    await visit(page, "");
    await page.getByRole("heading", { name: "Clusters" }).waitFor();
    await site.run("controller", "stop");
    await page.getByRole("link", { name: "crew" }).click();
    await page.getByRole("heading", { name: "The controller does not answer" }).waitFor();
    await page.getByText("This will be shown when the controller answers.").waitFor();
    await site.run("controller", "start");
    await untilState(page, "ready");
  });

  test("with its only manager off, nothing that needs one keeps its tick", async () => {
    await expectNoTicksWithoutControlPlane(swarm, ["1 manager"]);
    await swarm.keelson("down", "--yes");
    await page.getByText("crew has been removed").waitFor();
  });
});

test("a Kubernetes cluster of the same name takes its place, and loses its ticks with its only control plane", async () => {
  const cluster = new Cluster(site, specOf("crew", { workers: 0 }));
  await site.run("up", cluster.file, "--timeout", "5m");
  await page.getByText(/^kubernetes .* on local$/).waitFor();
  await expectNoTicksWithoutControlPlane(cluster, ["etcd", "control plane", "DNS"]);
  await cluster.keelson("down", "--yes");
});

test("another origin's page cannot use the cookie", async () => {
  // The same host, on another port: the browser counts that as the same site, and sends the cookie.
  const pem = await succeed("openssl req -x509 -newkey rsa:2048 -noenc -keyout - -subj /CN=elsewhere".split(" "));
  const server = createServer({ cert: pem, key: pem }, (_, response) => response.end("<p>elsewhere"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  await site.run("controller", "start");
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
  await other.close();
});

test("a sign-out with the controller away says that it has not happened, and happens when that is back", async () => {
  await untilLink(page, "Live");
  await site.run("controller", "stop");
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByText("You are not signed out yet").waitFor();
  await site.run("controller", "start");
  await page.getByText("You are not signed in").waitFor();
  const later = await context.newPage();
  await later.goto(page.url());
  await later.getByText("You are not signed in").waitFor();
});
