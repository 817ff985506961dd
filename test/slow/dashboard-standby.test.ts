/** The dashboard of a team's controllers: through `--listen`, on a cluster of SSH hosts, and across a takeover. */

import { copyFileSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { launchBrowser, openDashboard, untilLink, untilState, visit } from "../support/browser.ts";
import { Lan } from "../support/hosts.ts";
import { Postgres } from "../support/postgres.ts";
import { eventually, Site } from "../support/site.ts";

const postgres = new Postgres();
const lan = new Lan();
const first = new Site();
const second = new Site();
const laptop = new Site();
const addresses = new Map([
  [first, "127.0.0.2:17071"],
  [second, "127.0.0.3:17071"],
]);
const running = new Map();
let browser, database, page;

async function serve(site) {
  const server = site.start(["controller", "serve", "--database", database, "--listen", addresses.get(site)]);
  running.set(site, server);
  await eventually(() => expect(server.output.stderr).toMatch(/standing by|controller started/));
}

beforeAll(async () => {
  browser = await launchBrowser();
  await postgres.open();
  database = await postgres.create();
  await lan.open();
  lan.offer = "swarm";
  await lan.add("alpha");
  await serve(first);
  mkdirSync(second.home, { recursive: true });
  copyFileSync(join(first.home, "store.key"), join(second.home, "store.key"));
  await serve(second);
  const spec = {
    name: "shoal",
    engine: "swarm",
    provider: { type: "ssh", configFile: lan.configFile },
    nodeGroups: { control: { role: "manager", hosts: ["alpha"] } },
  };
  await first.run("up", first.write("shoal.yaml", spec), "--timeout", "5m");
  await eventually(() => expect(first.login.others).toHaveLength(2));
});

afterAll(async () => {
  await browser?.close();
  for (const { child } of running.values()) child.kill("SIGKILL");
  await lan.close();
  await postgres.close();
  for (const { directory } of [first, second, laptop]) rmSync(directory, { recursive: true });
});

test("a user who has logged in from elsewhere gets a link to the address that the controller listens on", async () => {
  const { password, url, fingerprint } = await first.json("user", "add", "ann");
  await first.run("user", "grant", "ann", "shoal", "read");
  const login = laptop.start(["login", url, "--user", "ann", "--fingerprint", fingerprint], { input: password });
  expect(await login.ended).toMatchObject({ code: 0 });
  ({ page } = await openDashboard(browser, laptop));
  expect(new URL(page.url()).host).toBe(addresses.get(first));
  await page.getByRole("button", { name: "Sign out ann" }).waitFor();
  await visit(page, "shoal");
  await untilState(page, "ready");
});

test("when the controller dies the page is stale and names the standby, where a new link shows the cluster", async () => {
  running.get(first).child.kill("SIGKILL");
  await untilState(page, "was ready");
  const standby = page.getByRole("alert", { name: "Connection" }).getByRole("link");
  expect(await standby.getAttribute("href")).toBe(`https://${addresses.get(second)}/dashboard/#/shoal`);

  const moved = await openDashboard(browser, laptop);
  expect(new URL(moved.url).host).toBe(addresses.get(second));
  await visit(moved.page, "shoal/logs/control-0");
  await untilState(moved.page, "ready");
  await moved.page.getByRole("log").getByText("docker").waitFor();
});

test("the first page goes on by itself, still signed in, once a standby at its own address has taken over", async () => {
  await serve(first);
  running.get(second).child.kill("SIGKILL");
  await untilLink(page, "Live");
  await untilState(page, "ready");
});
