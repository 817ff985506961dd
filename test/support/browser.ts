import { chromium } from "playwright-core";
import { findProgram } from "../../src/system/files.ts";

export function launchBrowser() {
  return chromium.launch({ executablePath: findProgram("chromium"), args: ["--disable-gpu", "--disable-quic"] });
}

/** A window with cookies of its own. `errors` collects what its pages' scripts throw. */
export async function openWindow(browser, url, options = {}) {
  const context = await browser.newContext({
    ignoreHTTPSErrors: true,
    viewport: { width: 1280, height: 860 },
    locale: "en-GB",
    ...options,
  });
  context.setDefaultTimeout(90_000);
  const errors = [];
  context.on("weberror", (failure) => errors.push(failure.error().message));
  const page = await context.newPage();
  await page.goto(url);
  return { context, page, url, errors };
}

/** A window that is opened through `keelson dashboard`. */
export async function openDashboard(browser, site, options = {}) {
  return openWindow(browser, (await site.json("dashboard")).url, options);
}

/** Goes to a view as a link would, with no reload. */
export function visit(page, path) {
  return page.evaluate((hash) => location.assign(hash), `#/${path}`);
}

/** Waits until the cluster on the page is in exactly this state. */
export function untilState(page, state, options = {}) {
  const badge = page.getByRole("status", { name: "State" });
  return badge.filter({ hasText: new RegExp(`^\\S+ ${state}$`) }).waitFor(options);
}

/** Waits until the page says this of its connection. */
export function untilLink(page, word, options = {}) {
  return page.getByRole("banner").getByText(word, { exact: true }).waitFor(options);
}

/** The labels of the checklist that have a tick. */
export async function ticksOn(page) {
  const ticked = page.getByRole("listitem").filter({ has: page.getByRole("img", { name: "done", exact: true }) });
  return (await ticked.allInnerTexts()).map((text) => text.replace("✓", "").trim());
}

/** Opens the Scale dialog, and waits for the plan for this count. */
export async function planScale(page, group, count) {
  await page.getByRole("button", { name: `Scale ${group}` }).click();
  await page.getByRole("spinbutton", { name: "Machines" }).fill(`${count}`);
  await page.keyboard.press("Enter");
  const plan = page.getByRole("list", { name: "Plan" });
  await plan.waitFor();
  return plan;
}

export async function agreeAndApply(page) {
  await page.getByRole("checkbox", { name: "Destroy what is listed" }).check();
  await page.getByRole("button", { name: "Apply" }).click();
  await page.getByRole("dialog").waitFor({ state: "hidden" });
}
