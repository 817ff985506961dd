import { chromium } from "playwright-core";
import { findProgram } from "../../src/system/files.ts";

export function launchBrowser() {
  return chromium.launch({ executablePath: findProgram("chromium"), args: ["--disable-gpu", "--disable-quic"] });
}

/** A window of its own, opened through `keelson dashboard`. */
export async function openDashboard(browser, site, options = {}) {
  const context = await browser.newContext({
    ignoreHTTPSErrors: true,
    viewport: { width: 1280, height: 860 },
    ...options,
  });
  context.setDefaultTimeout(180_000);
  const [page, { url }, errors] = [await context.newPage(), await site.json("dashboard"), []];
  page.on("pageerror", (error) => errors.push(error.message));
  await page.goto(url);
  return { context, page, url, errors };
}
