/** The dashboard in Chromium, on a real controller and API whose machines never boot. */

import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { serve } from "../api/served.ts";
import {
  agreeAndApply,
  launchBrowser,
  openWindow,
  planScale,
  untilLink,
  untilState,
  visit,
} from "../support/browser.ts";
import { eventually } from "../support/site.ts";

let browser, served, owner, context, page, errors;

async function call(session, method, params = {}) {
  const [type, request] = method.split(".");
  const reply = await session.send({ type, request, params });
  expect(reply.error).toBeUndefined();
  return reply.response;
}

function create(name, workers) {
  const nodeGroups = { control: { role: "manager", count: 1 }, workers: { role: "worker", count: workers } };
  return call(owner, "Clusters.Apply", { spec: { name, engine: "swarm", nodeGroups }, confirmed: true });
}

const workersOf = (name) => served.controller.clusters.require(name).cluster.spec.nodeGroups.workers.count;
const linkFor = async (session) =>
  `${served.url}/dashboard/login?ticket=${(await call(session, "Users.Ticket")).ticket}`;

beforeAll(async () => {
  browser = await launchBrowser();
  served = await serve("1");
  owner = await served.open();
  await create("bare", 0);
});
afterAll(async () => {
  await browser?.close();
  await served?.close();
});
beforeEach(async () => {
  ({ context, page, errors } = await openWindow(browser, await linkFor(owner)));
  await untilLink(page, "Live");
});
afterEach(async () => {
  await context.close();
  expect(errors).toEqual([]);
});

test("no press of Enter and no double click applies a plan that destroys, until its box is ticked", async () => {
  await create("shrinking", 3);
  await visit(page, "shrinking");
  const plan = await planScale(page, "workers", 1);
  expect(await plan.innerText()).toMatch(/machine workers-2 destroys the machine and its disk/);
  await page.keyboard.press("Enter");
  for (let repeats = 0; repeats < 5; repeats++) await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
  await page.getByRole("button", { name: "Apply" }).dblclick({ force: true });

  // An agreement is to one plan only. The answer also shows that the controller has had all that the page sent before.
  await page.getByRole("checkbox").check();
  await page.getByRole("spinbutton").fill("2");
  await page.keyboard.press("Enter");
  await plan.getByText("3 → 2").waitFor();
  expect([workersOf("shrinking"), await page.getByRole("checkbox").isChecked()]).toEqual([3, false]);

  await agreeAndApply(page);
  expect(workersOf("shrinking")).toBe(2);
});

test("a held Enter does not apply a plan that adds either, and a second press does", async () => {
  await create("growing", 1);
  await visit(page, "growing");
  await page.getByRole("button", { name: "Scale workers" }).press("Enter");
  await page.getByRole("spinbutton").press("ArrowUp");
  await page.keyboard.down("Enter");
  await page.getByRole("list", { name: "Plan" }).getByText("machine workers-1").waitFor();
  await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
  expect([await page.getByRole("spinbutton").isEditable(), workersOf("growing")]).toEqual([true, 1]);
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "hidden" });
  expect(workersOf("growing")).toBe(2);
});

test("a page shows a cluster that is made after it was opened, and the next of that name with only its own events", async () => {
  await visit(page, "later/events");
  await page.getByText("There is no cluster named later").waitFor();
  await create("later", 2);
  await page.getByRole("cell", { name: "add machine workers-1" }).waitFor();
  await call(owner, "Clusters.Destroy", { cluster: "later", confirmed: true });
  await page.getByText("later has been removed").waitFor();
  await create("later", 1);
  await page.getByRole("cell", { name: "add machine workers-0" }).waitFor();
  expect(await page.getByRole("cell", { name: "add machine workers-1" }).count()).toBe(0);
});

test("fetching the link does not use it up, and signing in does", async () => {
  const url = await linkFor(owner);
  const retrying = await browser.newContext({ ignoreHTTPSErrors: true });
  await retrying.request.get(url, { maxRedirects: 0 });
  await retrying.clearCookies();
  const tab = await retrying.newPage();
  expect((await tab.goto(url)).status()).toBe(200);
  await untilLink(tab, "Live");
  await retrying.clearCookies();
  expect((await tab.goto(url)).status()).toBe(401);
  await retrying.close();
});

test("signing out ends the session in every tab", async () => {
  const other = await context.newPage();
  await other.goto(`${served.url}/dashboard/#/bare`);
  await untilState(other, "converging");
  await page.getByRole("button", { name: "Sign out" }).click();
  for (const tab of [page, other]) await tab.getByText("You are not signed in").waitFor();
});

test("a reader is told the same of a cluster that is not theirs as of none, and sees it once it is", async () => {
  await call(owner, "Users.Add", { user: "ann", password: "a long enough password" });
  const reader = await openWindow(
    browser,
    await linkFor(await served.open(undefined, "user-ann", "a long enough password")),
  );
  for (const name of ["nowhere", "bare"]) {
    await visit(reader.page, name);
    await reader.page.getByText(`There is no cluster named ${name} that you can see.`).waitFor();
  }
  await call(owner, "Users.Grant", { cluster: "bare", user: "ann", level: "read" });
  await untilState(reader.page, "converging");
  expect(await reader.page.getByRole("button", { name: /^Scale/ }).count()).toBe(0);
  await call(owner, "Users.Grant", { cluster: "bare", user: "ann", level: "write" });
  await reader.page.getByRole("button", { name: "Scale workers" }).waitFor();
  await reader.context.close();
});

test("the logs of a unit that is not there, or of a misspelt name, give the reason and nothing else", async () => {
  await visit(page, "bare/logs/workers/7");
  const logs = page.getByRole("region", { name: "Logs" });
  await logs.getByRole("alert").getByText('no unit, application or machine is named "workers/7"').waitFor();
  expect(await logs.innerText()).not.toMatch(/Reading|Loading|Nothing yet/);
  await logs.getByRole("combobox").fill("dokcer");
  await page.keyboard.press("Enter");
  await logs.getByRole("alert").getByText('Did you mean "docker"?').waitFor();
});

test("events have their dates, and a filter that matches none says so", async () => {
  await create("eventful", 50);
  await visit(page, "eventful/events");
  await page.getByLabel("Filter events").fill("add cluster");
  const row = page.getByRole("row", { name: "add cluster eventful" });
  expect(await row.innerText()).toMatch(/^\d+ \w+ 20\d\d, \d\d:\d\d:\d\d/);
  await page.getByLabel("Filter events").fill("no such thing");
  await page.getByText("No events match “no such thing”.").waitFor();
});

test("on a phone, an event's message has the width of the page, and no view scrolls sideways", async () => {
  await page.setViewportSize({ width: 375, height: 700 });
  await visit(page, "bare/events");
  expect((await page.getByText("add cluster bare").boundingBox()).width).toBeGreaterThan(300);
  for (const [view, region] of Object.entries({ events: "Events", timeline: "Timeline", "": "Applications" })) {
    await visit(page, `bare/${view}`);
    await page.getByRole("region", { name: region }).waitFor();
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(375);
  }
});

test("a group of no machines is shown as empty, and not as unknown", async () => {
  await visit(page, "bare");
  await page.getByRole("region", { name: "Group workers" }).getByText("There are no machines.").waitFor();
  expect(await page.getByRole("link", { name: "workers: 0 of 0" }).textContent()).toBe("–workersno units");
});

/** Runs in the page. A canvas blends the badge's tint with what is behind it, as the screen does. */
function contrastsOf(badge) {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d");
  const luminance = (...layers) => {
    for (canvas.fillStyle of layers) canvas.fillRect(0, 0, 1, 1);
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) =>
      byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4,
    );
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const surfaces = ["body", ".panel"].map((name) => getComputedStyle(document.querySelector(name)).backgroundColor);
  return ["good", "busy", "bad", "unknown"].flatMap((tone) => {
    badge.className = `badge ${tone}`;
    const { color, backgroundColor } = getComputedStyle(badge);
    const ratios = surfaces.map((surface) => luminance(color) / luminance(surface, backgroundColor));
    return ratios.map((ratio) => Math.max(ratio, 1 / ratio));
  });
}

test.each(["light", "dark"])("every badge has a contrast of 4.5 or more in the %s theme", async (theme) => {
  await visit(page, "bare");
  await page.getByLabel("Theme").selectOption(theme);
  await eventually(async () => expect(await page.locator("html").getAttribute("data-theme")).toBe(theme));
  const contrasts = await page.getByRole("status", { name: "State" }).locator(".badge").evaluate(contrastsOf);
  expect(Math.min(...contrasts)).toBeGreaterThanOrEqual(4.5);
});
