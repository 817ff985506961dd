/** A developer's swarm: its published ports, changing mounts, images from Docker and Podman, and the cache. */
import { mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeEach, describe, expect, onTestFailed, onTestFinished, test } from "vitest";
import { findProgram } from "../../src/system/files.ts";
import { cacheDirectory } from "../../src/system/home.ts";
import { image, imageArchive, specOf } from "../support/any-cluster.ts";
import { launchBrowser, openDashboard, untilState, visit } from "../support/browser.ts";
import { Lan } from "../support/hosts.ts";
import { expectNothingRuns, listenOn, serves } from "../support/laptop.ts";
import { eventually, Site, start, succeed } from "../support/site.ts";
import { dockerClient, Swarm } from "../support/swarm.ts";
import { expectShellWorks } from "../support/terminal.ts";

const site = new Site();
// The cache is cleaned, so it is the test's own. Images that are behind a link are never removed.
const cache = join(site.directory, "cache");
mkdirSync(cache);
symlinkSync(join(cacheDirectory(), "machines"), join(cache, "machines"));
site.env.KEELSON_CACHE = cache;

afterAll(() => site.close());
beforeEach(() =>
  onTestFailed(async () => {
    console.log((await site.try("why", "hive")).stdout, (await site.try("events", "hive", "-n", "50")).stdout);
  }),
);

describe("on local machines", () => {
  const swarm = new Swarm(site, specOf("hive", { engine: "swarm", workers: 1, provider: { ports: ["8080:80"] } }));
  const source = join(site.directory, "src");
  const imagesOn = (machine) => swarm.on(machine, "docker", "image", "ls", "--format={{.Repository}}:{{.Tag}}");
  const fromAnotherHome = (...args) =>
    site.start(args, { env: { ...process.env, KEELSON_CACHE: cache, KEELSON_HOME: join(site.directory, "other") } })
      .ended;
  afterAll(() => site.try("down", "hive", "--yes"));

  /** The only Docker that the command can find is the manager's. */
  function loadFromDocker(...names) {
    const script = `${swarm.environment}\nexport DOCKER_CONFIG=/nonexistent PATH=${dirname(dockerClient)}:$PATH; exec "$@"`;
    const command = [...site.program, "images", "load", "hive", "--from", "docker", ...names];
    return start(["sh", "-c", script, "sh", ...command], { env: { ...process.env, KEELSON_HOME: site.home } }).ended;
  }

  test("a published port leads to whichever node has the task", async () => {
    await swarm.up("--timeout", "60s");
    await swarm.loadImage();
    await swarm.createService("web", "--constraint=node.role==worker", "--publish=mode=host,published=80,target=8080");
    await serves(8080, "workers-0");
  });

  test("images come from Docker by name, and are removed one by one", async () => {
    for (const name of ["app", "sidecar:2"]) await swarm.docker("tag", image, name);
    const missing = await loadFromDocker("app", "typo");
    expect(missing).toMatchObject({ code: 2, stderr: expect.stringContaining("No such image: typo:latest") });
    expect(await loadFromDocker("app", "sidecar:2")).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("reading from docker"),
    });
    expect((await imagesOn("workers-0")).split("\n").sort()).toEqual(["app:latest", image, "sidecar:2"]);
    await swarm.keelson("images remove", "app");
    expect((await imagesOn("workers-0")).split("\n").sort()).toEqual([image, "sidecar:2"]);
    expect(await swarm.keelson("images list")).toMatch(
      /^IMAGE.*\ndocker.io\/library\/sidecar:2 .*\nlocalhost\/test.*\n$/,
    );
  });

  test.runIf(findProgram("podman"))("images come from Podman by name", async () => {
    const store = join(site.directory, "podman");
    const storage = `[storage]\ndriver = "vfs"\ngraphroot = "${store}/root"\nrunroot = "${store}/run"\n`;
    const engine = `[engine]\ntmp_dir = "${store}/tmp"\nlock_type = "file"\nevents_logger = "none"\ncgroup_manager = "cgroupfs"\n`;
    mkdirSync(join(store, ".config/containers"), { recursive: true });
    writeFileSync(join(store, ".config/containers/policy.json"), '{"default": [{"type": "insecureAcceptAnything"}]}');
    Object.assign(site.env, {
      HOME: store,
      CONTAINERS_STORAGE_CONF: site.write("storage.conf", storage),
      CONTAINERS_CONF: site.write("containers.conf", engine),
    });
    const podman = (...args) => succeed(["podman", ...args], { env: { ...process.env, ...site.env } });
    await podman("load", "--input", await imageArchive(site));
    await podman("tag", image, "built:3");
    await swarm.keelson("images load", "--from", "podman", "built:3");
    expect(await imagesOn("workers-0")).toContain("localhost/built:3");
  });

  test("a new mount needs confirming, and is on every machine after one restart", async () => {
    mkdirSync(source);
    writeFileSync(join(source, "file"), "mine");
    swarm.spec.provider.mounts = ["./src:/src"];
    expect(await site.try("up", swarm.file)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("interrupts every workload"),
    });
    await site.run("up", swarm.file, "--yes", "--timeout", "90s");
    for (const machine of ["control-0", "workers-0"]) expect(await swarm.on(machine, "cat", "/src/file")).toBe("mine");
    expect(await swarm.readyNodes()).toEqual(["control-0", "workers-0"]);
    await serves(8080, "workers-0");
  });

  test("status shows a node that has been drained by hand", async () => {
    await swarm.docker("node", "update", "--availability=drain", "control-0");
    await eventually(async () => expect(await swarm.keelson("status")).toContain("control-0 is set to drain"), 40_000);
    await swarm.docker("node", "update", "--availability=active", "control-0");
  });

  test("the dashboard follows a stop and a start", async () => {
    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    const { page, errors } = await openDashboard(browser, site);
    await visit(page, "hive");
    await swarm.keelson("stop");
    await untilState(page, "stopped", { timeout: 20_000 });
    await page.getByText("keelson start hive").waitFor({ timeout: 20_000 });
    await swarm.keelson("report", "stopped.tgz");
    await swarm.keelson("start", "--timeout", "90s");
    await untilState(page, "ready", { timeout: 20_000 });
    expect(errors).toEqual([]);
  });

  test("the cache is not cleaned under machines whose home has not said what they need", async () => {
    renameSync(join(cache, "homes"), join(cache, "aside"));
    const refused = await fromAnotherHome("cache", "clean", "--all", "--yes");
    renameSync(join(cache, "aside"), join(cache, "homes"));
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("its controller has not said") });
  });

  test("a stopped swarm keeps its programs in the cache, and `start` says which folder and which port it lacks", async () => {
    const blobs = readdirSync(join(cache, "blobs"));
    await swarm.keelson("stop");
    await site.run("controller", "stop");
    expect(await fromAnotherHome("cache", "clean", "--all", "--yes")).toMatchObject({ code: 0 });
    expect(readdirSync(join(cache, "blobs"))).toEqual(blobs);

    renameSync(source, `${source}.away`);
    expect(await site.try("start", "hive", "--timeout", "30s")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('src" does not exist'),
    });
    await swarm.keelson("stop");
    renameSync(`${source}.away`, source);
    const squatter = await listenOn(8080);
    expect(await site.try("start", "hive", "--timeout", "30s")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("127.0.0.1:8080 is in use"),
    });
    squatter.close();
    await swarm.keelson("start", "--timeout", "90s");
    expect(await swarm.readyNodes()).toEqual(["control-0", "workers-0"]);
    await serves(8080, "workers-0");
  });

  test("replacing a machine and `down` leave the mounted folder alone, and give back the port and the cache", async () => {
    const { uuid } = await swarm.status();
    await swarm.keelson("remove-machine", "workers-0", "--force", "--replace", "--yes");
    await serves(8080, "workers-1");
    expect(await imagesOn("workers-1")).not.toContain("app:latest");
    await swarm.keelson("down", "--yes");
    expect([readdirSync(source), readFileSync(join(source, "file"), "utf8")]).toEqual([["file"], "mine"]);
    await expectNothingRuns(uuid);
    await listenOn(8080);
    await site.run("cache", "clean", "--all", "--yes");
    expect(readdirSync(join(cache, "blobs"))).toEqual([]);
  });
});

describe("on an SSH host", () => {
  const lan = new Lan();
  const nodeGroups = { managers: { role: "manager", hosts: ["alpha"] } };
  const swarm = new Swarm(site, {
    name: "hive",
    engine: "swarm",
    provider: { type: "ssh", configFile: lan.configFile },
    nodeGroups,
  });
  afterAll(async () => {
    await site.try("down", "hive", "--yes", "--force");
    await lan.close();
  });

  test("a shell is a real terminal, and the cluster cannot be stopped", async () => {
    lan.offer = "swarm";
    await lan.open();
    await lan.add("alpha");
    await swarm.up("--timeout", "90s");
    await expectShellWorks(site, "hive", "managers-0");
    expect((await site.try("stop", "hive")).stderr).toContain("only a local cluster can be stopped");
  });
});
