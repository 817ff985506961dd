/** When the controller ends by itself, seen through the command line with no cluster. */
import { expect, onTestFinished, test } from "vitest";
import { dial } from "../../src/rpc/dial.ts";
import { eventually, Site } from "../support/site.ts";

/** Asks as `down` does once a cluster has gone. */
async function endsWithItsLastCluster(site) {
  const { url, ca, user, password } = site.login;
  const client = await dial({ url, ca, tag: `user-${user}`, password });
  const { stopping } = await client.call("Keelson.Stop", { onlyIfIdle: true });
  client.close();
  return stopping;
}

/** The controller is started as a command starts it for its own sake. */
async function siteWithController() {
  const site = new Site();
  onTestFinished(() => site.close());
  site.start(["controller", "serve", "--on-demand"]);
  await eventually(async () => expect((await site.json("controller", "status")).running).toBe(true));
  return site;
}

test("a controller that a command started for its own sake ends with its last cluster", async () => {
  expect(await endsWithItsLastCluster(await siteWithController())).toBe(true);
});

test.each([[["controller", "start"]], [["magnum-env"]], [["dashboard", "--format", "json"]]])(
  "after %j it stays, though it was running already",
  async (command) => {
    const site = await siteWithController();
    const { pid } = site.login;
    await site.run(...command);
    expect(site.login.pid).toBe(pid);
    expect(await endsWithItsLastCluster(site)).toBe(false);
  },
);
