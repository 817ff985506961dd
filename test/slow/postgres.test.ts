/** The store on real PostgreSQL, and controllers that take over from one another on SSH hosts. */
import { chmodSync, copyFileSync, existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { transfer } from "../../src/rpc/dial.ts";
import { openPostgres } from "../../src/store/postgres.ts";
import { storeSuite } from "../store/suite.ts";
import { Lan } from "../support/hosts.ts";
import { farAddresses, Postgres } from "../support/postgres.ts";
import { eventually, repository, Site } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const postgres = new Postgres();
beforeAll(() => postgres.open());
afterAll(() => postgres.close());

describe("the store", () => {
  storeSuite(async () => {
    const url = await postgres.create();
    return () => openPostgres(url);
  });
});

describe("a home on the database", () => {
  let site: Site;
  let url: string;
  const serveOn = (database) => site.start(["controller", "serve", "--database", database]);
  const encrypted = () =>
    postgres.query(
      url,
      "select distinct ssl from pg_stat_ssl join pg_stat_activity using (pid) where application_name = 'keelson' and datname = current_database()",
    );

  /** Runs a controller for as long as `task` takes. */
  async function serving(database, task) {
    const server = serveOn(database);
    try {
      await eventually(() => expect(server.output.stderr).toContain("controller started"), 60_000);
      await eventually(() => expect(readFileSync(join(site.home, "controller.config"), "utf8")).toContain(database));
      return await task(server);
    } finally {
      server.child.kill();
      await server.ended;
    }
  }

  beforeEach(async () => {
    site = new Site();
    url = await postgres.create();
  });
  afterEach(() => rmSync(site.directory, { recursive: true }));

  test("another machine is reached with verified TLS, unless the URL says otherwise", async () => {
    const at = (address, query = "") => url.replace("127.0.0.1", address) + query;
    const trusting = `?sslrootcert=${postgres.authority}`;
    expect((await serveOn(at(farAddresses.named)).ended).stderr).toMatch(/certificate.*sslrootcert=.*sslmode=disable/);
    expect((await serveOn(at(farAddresses.unnamed, trusting)).ended).stderr).toContain("does not match certificate");
    await serving(at(farAddresses.named, trusting), async () => expect(await encrypted()).toBe("t"));
    await serving(at(farAddresses.named, "?sslmode=disable"), async () => expect(await encrypted()).toBe("f"));
  });

  test("the authority may come from PGSSLROOTCERT and the password from .pgpass, as for libpq", async () => {
    await postgres.query(url, "create role guarded superuser login password 'a:b'");
    const far = `${url.replace("keelson@127.0.0.1", `guarded@${farAddresses.named}`)}?sslmode=require`;
    Object.assign(site.env, { PGSSLROOTCERT: postgres.authority, PGPASSFILE: site.write("pgpass", "*:*:*:*:wrong\n") });
    chmodSync(site.env.PGPASSFILE, 0o600);
    expect((await serveOn(far).ended).stderr).toContain("password authentication failed");
    site.write("pgpass", "*:*:*:guarded:a\\:b\n");
    await serving(far, async ({ output }) => {
      expect(await encrypted()).toBe("t");
      expect(output.stderr).not.toContain("SECURITY WARNING");
    });
  });

  test("a URL with several hosts is refused, and the home does not keep it", async () => {
    const { code, stderr } = await serveOn(url.replace("@", "@127.0.0.1:1,")).ended;
    expect([code, stderr]).toEqual([2, expect.stringMatching(/names several hosts.*leads to the primary/s)]);
    expect(existsSync(join(site.home, "controller.config"))).toBe(false);
  });

  test("a database that has been emptied gets no new store, from a controller that runs or one that starts", async () => {
    const ending = await serving(url, async (server) => {
      await postgres.query(url, "drop schema public cascade; create schema public");
      await postgres.stop();
      await postgres.start();
      return server.ended;
    });
    for (const { code, stderr } of [ending, await site.try("controller", "start")])
      expect([code, stderr]).toEqual([1, expect.stringMatching(/the database test\d+ at \S+ is empty/)]);
    expect(await postgres.query(url, "select count(*) from pg_tables where schemaname = 'public'")).toBe("0");
    await site.run("controller", "abandon", "--yes");
    await serving(url, async () => expect(await site.json("list")).toEqual([]));
  });

  test("a lost config or a wrong key is named, and the way out works", async () => {
    await serving(url, () => site.run("user", "add", "ann"));
    const key = readFileSync(join(site.home, "store.key"));
    site.write("home/store.key", Buffer.alloc(32).toString("base64"));
    expect((await site.try("controller", "start")).stderr).toContain(`${site.home}/store.key does not open`);
    site.write("home/store.key", key);
    rmSync(join(site.home, "controller.config"));
    expect((await site.try("list")).stderr).toContain(
      "controller.config that is missing: run `keelson controller serve --database URL`",
    );
    await serving(url, async () => expect(await site.run("user", "list")).toContain("ann"));
  });
});

describe("controllers", () => {
  const lan = new Lan();
  const first = new Site();
  const second = new Site();
  // It has nothing but what it gets from the database.
  second.env.KEELSON_CACHE = join(second.directory, "cache");
  const specWith = (...workers) => ({
    name: "shoal",
    engine: "swarm",
    provider: { type: "ssh", configFile: lan.configFile },
    nodeGroups: { control: { role: "manager", hosts: ["alpha"] }, workers: { role: "worker", hosts: workers } },
    applications: { motd: { charm: join(repository, "examples/charms/motd"), options: { text: "afloat" } } },
  });
  const swarm = new Swarm(first, specWith());
  const running = new Map();
  const activePid = async (site) => (await site.json("controller", "status")).pid;
  let [url, beta] = [];

  async function serve(site, port) {
    const server = site.start(["controller", "serve", "--database", url, "--listen", `127.0.0.2:${port}`]);
    running.set(site, server);
    await eventually(() => expect(server.output.stderr).toMatch(/standing by|controller started/));
    return server;
  }

  beforeAll(async () => {
    url = await postgres.create();
    await lan.open();
    lan.offer = "swarm";
    await lan.add("alpha");
    beta = await lan.add("beta");
  });
  afterAll(async () => {
    for (const { child } of running.values()) child.kill("SIGKILL");
    await first.try("controller", "stop");
    await lan.close();
    for (const { directory } of [first, second]) rmSync(directory, { recursive: true });
  });

  test("a SQLite home moves there whole, and only into an empty database", async () => {
    await swarm.up();
    const seen = async () => [
      await swarm.keelson("export"),
      await swarm.events(),
      await swarm.starts(),
      first.login.ca,
    ];
    const before = await seen();
    expect(await first.try("controller", "move", "--database", postgres.urlOf("absent"))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("does not exist"),
    });
    expect(await first.json("controller", "move", "--database", url)).toMatchObject({ clusters: ["shoal"] });
    expect([await seen(), existsSync(join(first.home, "store.db"))]).toEqual([before, false]);
    expect((await first.json("up", swarm.file)).changes).toEqual([]);

    const other = new Site();
    await other.run("controller", "start");
    await first.run("controller", "stop");
    expect((await other.try("controller", "move", "--database", url)).stderr).toContain("holds a store already");
    await other.close();
  });

  test("a standby needs the store's key, and every home learns every address", async () => {
    const active = await serve(first, 17071);
    expect((await second.try("controller", "serve", "--database", url)).stderr).toContain("store.key is missing");
    mkdirSync(second.home, { recursive: true });
    copyFileSync(join(first.home, "store.key"), join(second.home, "store.key"));
    await serve(second, 17072);
    expect(await activePid(second)).toBe(active.child.pid);
    await eventually(() => expect(first.login.others).toEqual(["https://127.0.0.2:17071", "https://127.0.0.2:17072"]));
  });

  test("killed in the middle of an operation, it is followed by a standby, which finishes that", async () => {
    swarm.spec = specWith("beta");
    const up = first.start(["up", swarm.file, "--timeout", "5m"]);
    await eventually(() => beta.sh("test -e /etc/keelson/owner"));
    running.get(first).child.kill("SIGKILL");
    expect(await up.ended).toMatchObject({ code: 0, stderr: expect.stringContaining("lost the controller") });
    expect(await activePid(first)).toBe(running.get(second).child.pid);
    expect(await swarm.on("workers-0", "cat", "/etc/motd")).toBe("afloat");
    expect((await swarm.status()).machines.map(({ name, state }) => `${name} ${state}`)).toEqual([
      "control-0 running",
      "workers-0 running",
    ]);
  });

  test("one that hangs loses its lock, and stands by when it wakes", async () => {
    const hung = running.get(second);
    const standby = await serve(first, 17071);
    hung.child.kill("SIGSTOP");
    await eventually(() => expect(standby.output.stderr).toContain("controller started"));
    await swarm.keelson("config", "motd", "text=ashore");
    const revision = await postgres.query(url, "select value, term from revision");
    hung.child.kill("SIGCONT");
    await eventually(() => expect(hung.output.stderr).toMatch(/no longer the active one.*standing by/s));
    expect(await postgres.query(url, "select value, term from revision")).toBe(revision);
    await eventually(async () => expect(await activePid(second)).toBe(standby.child.pid));
  });

  test("they outlast a restart of the database, and serve metrics", async () => {
    await postgres.stop();
    await postgres.start();
    await eventually(() => swarm.keelson("config", "motd", "text=again"));
    expect(await swarm.on("workers-0", "cat", "/etc/motd")).toBe("again");
    const { url: active } = await first.json("controller", "status");
    const metrics = await text(await transfer({ ...first.login, url: active, tag: "user-admin" }, "/metrics"));
    expect(metrics).toContain('keelson_cluster_state{cluster="shoal",state="ready"} 1\n');
    await swarm.keelson("down", "--yes");
    await eventually(async () => expect(await postgres.query(url, "select count(*) from blobs")).toBe("0"));
  });
});
