import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { findProgram } from "../../src/system/files.ts";
import { secondsOf } from "../figures.ts";

/**
 * Signs in with `link`, and opens the cluster's page in a new tab each time. Returns the seconds until Chromium had drawn
 * the group's machines.
 */
export async function timeDashboard(link: string, cluster: string, machines: number, runs: number): Promise<number[]> {
  const browser = await chromium.launch({ executablePath: findProgram("chromium"), args: ["--disable-gpu"] });
  try {
    const context = await browser.newContext({ ignoreHTTPSErrors: true, viewport: { width: 1280, height: 860 } });
    const first = await context.newPage();
    await first.goto(link);
    await first.getByText(cluster).first().waitFor();
    const url = new URL(`#/${cluster}`, first.url()).href;
    await first.close();
    // The page looks at each frame, where a locator would look only every few hundred milliseconds.
    const isShown = `document.querySelector(".groups")?.textContent.includes("${machines} of ${machines} running")`;
    const times: number[] = [];
    for (let run = 0; run < runs; run++) {
      const page = await context.newPage();
      // The browser is still busy with the tab that was closed, and with starting this one.
      await sleep(1000);
      const open = async (): Promise<void> => {
        await page.goto(url, { waitUntil: "commit" });
        await page.evaluate(`(async () => {
          const frame = () => new Promise(requestAnimationFrame);
          const deadline = Date.now() + 60000;
          while (!${isShown} && Date.now() < deadline) await frame();
          if (!${isShown}) throw new Error("the page does not show the machines");
          await frame();
        })()`);
      };
      times.push(await secondsOf(open));
      await page.close();
    }
    return times;
  } finally {
    await browser.close();
  }
}
