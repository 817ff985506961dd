/** python-libjuju's everyday operations, and deploying by name from a stand-in for Charmhub, on a real swarm. */
import { once } from "node:events";
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { afterAll, beforeAll, describe, expect, onTestFailed, test } from "vitest";
import { hostArchitecture } from "../../src/artifacts/catalog.ts";
import { specOf } from "../support/any-cluster.ts";
import { libjujuPython } from "../support/charm-libraries.ts";
import { CharmhubStandIn, charmArchive } from "../support/charmhub.ts";
import { eventually, repository, Site, start } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const store = await new CharmhubStandIn().start();
const site = new Site({ CHARMHUB_URL: store.url, KEELSON_PASSPHRASE: "open sesame, please" });
const applications = { listed: { charm: "courier", channel: "1/stable" } };
const swarm = new Swarm(site, specOf("post", { engine: "swarm", workers: 1, applications }));
const courier = join(repository, "test/charms/courier");
const architecture = hostArchitecture();

async function release(revision, channel) {
  const files = Object.fromEntries(
    readdirSync(courier).map((name) => [name, readFileSync(join(courier, name), "utf8")]),
  );
  const archive = await charmArchive({ ...files, version: `${revision}` });
  const resources = { parcel: [revision, `of-${revision}`] };
  store.release("courier", { revision, channel, archive, resources, bases: [`ubuntu@24.04:${architecture}`] });
}

function python(step) {
  onTestFailed(async () => console.error(await swarm.keelson("status"), await swarm.keelson("logs", "workers-0")));
  const command = [libjujuPython, join(repository, "test/support/libjuju_operations.py"), step, site.directory];
  const { output, ended } = start(command, { env: { ...process.env, ...environment }, timeout: 90_000 });
  const seen = ended.then(({ code, stdout, stderr }) => {
    expect(code, stderr).toBe(0);
    return JSON.parse(stdout);
  });
  return Object.assign(seen, { output });
}

async function messageOf(application) {
  const { applications } = await swarm.status();
  return applications.find(({ name }) => name === application).units[0].message;
}

async function loopbackProxy() {
  const targets = [];
  const server = createServer().on("connect", (request, client) => {
    targets.push(request.url);
    const upstream = connect(Number(request.url.split(":")[1]), "127.0.0.1");
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(client, upstream, client, () => undefined);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, targets, close: () => server.close() };
}

let environment;
beforeAll(async () => {
  cpSync(courier, join(site.directory, "courier"), { recursive: true });
  await release(10, "1/stable");
  await release(20, "2/edge");
  await swarm.up();
  environment = await site.json("juju-env", swarm.name);
});
afterAll(async () => {
  await site.close();
  await store.stop();
});

describe("python-libjuju", () => {
  test("deploys a charm with its resource and storage", async () => {
    expect(await python("deploy")).toEqual(["version 1, parcel first, word none", ["bag/0", "bag/1"]]);
  });

  test("runs commands on a unit and on all machines, and lists them", async () => {
    expect(await python("run")).toEqual({
      unit: ["completed", { "return-code": 3, stdout: "courier/0 no\n", stderr: "oops\n" }],
      late: "failed",
      machines: ["42\n", "42\n"],
      operation: ["completed", "juju-exec run on 0,1", true],
      listed: ["completed", "completed", "failed"],
    });
  });

  test("follows an action's progress", async () => {
    const seen = python("progress");
    try {
      await Promise.race([seen, eventually(() => expect(seen.output.stderr).toContain("knocked"), 60_000)]);
    } finally {
      await swarm.on("workers-0", "touch", "/run/door");
    }
    expect(await seen).toEqual({
      messages: ["knocking", "opened"],
      status: "completed",
      actions: { knock: "Logs a line, and waits for the file /run/door." },
    });
  });

  test("follows the log", async () => {
    expect((await python("log")).map((line) => line.replace(/ [\d:]{8}/, ""))).toEqual([
      "unit-courier-0 WARNING unit.courier/0.juju-log said before",
      "unit-courier-0 ERROR unit.courier/0.juju-log said after",
    ]);
  });

  test("refreshes the charm, which keeps its resource", async () => {
    expect(await python("refresh")).toBe("version 2, parcel first, word none");
  });

  test("attaches a resource", async () => {
    const [status, parcel] = await python("attach");
    expect(status).toBe("version 2, parcel second, word none");
    expect(parcel).toMatchObject({ name: "parcel", origin: "upload", size: 6 });
  });

  test("adds a secret, which the charm reads through an option, and then changes and removes it", async () => {
    expect(await python("secret")).toEqual([
      expect.stringContaining("word SESAME"),
      expect.stringContaining("word BARLEY"),
      [true, "letter", "For the courier", 2, { word: btoa("barley") }],
      0,
    ]);
  });

  test("skips a failed hook, and shows the unit", async () => {
    expect(await python("resolved")).toEqual([true, ["round"]]);
  });

  test("deploys by name, and refreshes to another channel", async () => {
    expect(await python("by_name")).toEqual([
      "version 10, parcel of-10, word none",
      `ch:${architecture}/courier-10`,
      "version 20, parcel of-20, word none",
      `ch:${architecture}/courier-20`,
    ]);
  });
});

describe("Charmhub", () => {
  test("a cluster file's charm stays at its revision until `deploy` moves it", async () => {
    expect(await messageOf("listed")).toBe("version 10, parcel of-10, word none");
    for (const name of ["courier", "fetched"]) await swarm.keelson("remove-application", name, "--yes", "--force");
    await release(11, "1/stable");
    store.requests.length = 0;
    expect((await site.json("up", swarm.file)).changes).toEqual([]);
    expect(store.requests).toEqual([]);

    const { stderr, code } = await site.try("deploy", swarm.name, "ch:courier", "listed");
    expect(code, stderr).toBe(0);
    expect(stderr).toContain("revision 10 → courier revision 11 from Charmhub (1/stable, ubuntu@24.04");
    expect(await messageOf("listed")).toBe("version 11, parcel of-11, word none");
    expect((await site.json("plan", swarm.file)).changes).toEqual([]);
    const { origin } = (await swarm.status()).applications.find(({ name }) => name === "listed");
    expect(origin).toMatchObject({ name: "courier", channel: "1/stable", revision: 11 });
  });

  test("a mistyped path is not looked for there", async () => {
    store.requests.length = 0;
    expect((await site.try("deploy", swarm.name, "curier")).stderr).toContain("is written ch:NAME");
    expect(store.requests).toEqual([]);
  });

  test("what `fetch` has got through a proxy is deployed with no network", async () => {
    await release(30, "3/stable");
    const applications = { later: { charm: "courier", channel: "3" } };
    const proxy = await loopbackProxy();
    const env = { ...process.env, ...site.env, KEELSON_HOME: site.home, http_proxy: proxy.url, no_proxy: "" };
    const fetched = await site.start(["fetch", site.write("later.yaml", { ...swarm.spec, applications })], { env })
      .ended;
    proxy.close();
    expect(fetched.stdout, fetched.stderr).toContain("It has courier revision 30");
    expect(proxy.targets).toContain(new URL(store.url).host);
    await store.stop();
    const { stderr, code } = await site.try("deploy", swarm.name, "courier", "later", "--channel", "3/stable");
    expect(code, stderr).toBe(0);
    expect(stderr).toContain("Charmhub did not answer, so this is the cache's courier revision 30");
    expect(await messageOf("later")).toBe("version 30, parcel of-30, word none");
  });

  test("a backup brings back each revision, still with no network", async () => {
    const file = join(site.directory, "post.backup");
    await swarm.keelson("backup", file);
    await swarm.keelson("down", "--yes");
    await site.run("restore", file);
    const { changes } = await site.json("plan", swarm.file);
    expect(changes.filter(({ name }) => name.includes("listed"))).toEqual([]);
    await eventually(async () => expect(await messageOf("listed")).toBe("version 11, parcel of-11, word none"), 60_000);
  });
});
