/** The package as its users get it. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { launchBrowser, openDashboard } from "../support/browser.ts";
import { repository, Site, start, succeed } from "../support/site.ts";
import { installations } from "./places.ts";

describe.each(Object.entries(installations))("installed from its %s", (_, directory) => {
  const site = new Site();
  const charm = join(directory, "greeter");
  site.program = [join(directory, "node_modules/.bin/keelson")];
  afterAll(() => site.close());

  test("a charm elsewhere imports the SDK with its types, and nothing else is exported", async () => {
    await site.run("charm", "init", charm);
    const flags = ["--noEmit", "--strict", "--module", "nodenext", "--target", "es2022"];
    const compile = (file) => start([join(repository, "node_modules/.bin/tsc"), ...flags, file], { cwd: charm }).ended;
    expect(await compile("charm.ts")).toMatchObject({ code: 0, stdout: "" });
    writeFileSync(
      join(charm, "wrong.ts"),
      `import "keelson/testing";\n${readFileSync(join(charm, "charm.ts"), "utf8").replace("config.greeting", "config.greting")}`,
    );
    expect((await compile("wrong.ts")).stdout).toMatch(
      /^wrong\.ts\S+ error \S+ Property 'greting' does not exist.*\n$/,
    );
    const load = (name) =>
      succeed([process.execPath, "--eval", `import("${name}").then((all) => console.log(Object.keys(all).join()))`], {
        cwd: charm,
      });
    expect([await load("keelson/sdk"), await load("keelson/testing")]).toEqual([
      expect.stringContaining("defineCharm"),
      "TestUnit\n",
    ]);
    await expect(load("keelson/dist/sdk.js")).rejects.toThrow("ERR_PACKAGE_PATH_NOT_EXPORTED");
  });

  test("it builds a cluster, with that charm, and serves the dashboard", async () => {
    await site.run(
      "up",
      site.write("cluster.yaml", specOf("packed", { workers: 1, applications: { greeter: { charm } } })),
    );
    expect(await site.run("exec", "packed", "workers-0", "--", "cat", "/etc/greeter.conf")).toBe("hello\n");
    const browser = await launchBrowser();
    const { page } = await openDashboard(browser, site);
    await page
      .getByText("ready")
      .waitFor()
      .finally(() => browser.close());
  });
});
