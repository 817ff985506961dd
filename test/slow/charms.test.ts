/** Users' charms on a real cluster: the SDK's, and Juju's with the real libraries. */
import { appendFileSync, cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { specOf } from "../support/any-cluster.ts";
import { libraries } from "../support/charm-libraries.ts";
import { Cluster } from "../support/cluster.ts";
import { eventually, repository, Site, succeed } from "../support/site.ts";

const site = new Site({ KEELSON_PASSPHRASE: "charms" });
const applications = { motd: { charm: "./motd", to: "workers", options: { text: "$HOME 100%" } } };
const cluster = new Cluster(site, specOf("apps", { applications }));
const keelson = (command, ...args) => cluster.keelson(command, ...args, "--timeout", "150s");
const attempt = (command, ...args) => site.try(command, "apps", ...args, "--timeout", "150s");
const run = async (...args) => (await site.json("run", "apps", ...args, "--timeout", "150s")).results;
const unitsOf = async (name) => (await cluster.status()).applications.find((each) => each.name === name)?.units;
const statusesOf = async (name) => (await unitsOf(name)).map(({ status, message }) => `${status}: ${message}`);
const motd = (machine = "workers-0") => cluster.on(machine, "cat", "/etc/motd");
const hooksOf = async (machine, unit) => (await cluster.on(machine, "cat", `/var/log/${unit}.hooks`)).split("\n");
let starts;

beforeAll(async () => {
  cpSync(join(repository, "test/charms"), site.directory, { recursive: true, verbatimSymlinks: true });
  cpSync(join(repository, "examples/charms"), site.directory, { recursive: true });
  for (const name of ["bank", "teller", "auditor", "inspector"])
    cpSync(libraries, join(site.directory, name, "venv"), { recursive: true });
  await cluster.up();
  starts = await cluster.starts();
});
afterAll(() => site.close());

test("a TypeScript charm deploys from its directory, and `up` rolls out a change to it and nothing else", async () => {
  expect([await motd(), await motd("workers-1")]).toEqual(["$HOME 100%", "$HOME 100%"]);
  expect(await run("motd/leader", "show", "shout=true")).toEqual({ text: "$HOME 100%\n" });
  expect((await site.json("plan", cluster.file)).changes).toEqual([]);

  const source = join(site.directory, "motd/charm.ts");
  writeFileSync(source, readFileSync(source, "utf8").replace("[config.text,", '["News", config.text,'));
  expect((await site.json("up", cluster.file)).changes).toMatchObject([
    { action: "change", kind: "charm", name: "motd" },
  ]);
  await keelson("config", "motd", "text=hello");
  expect(await motd()).toBe("News\nhello");
});

test("the charm that `charm init` writes deploys as it is", async () => {
  await site.run("charm", "init", "greeter");
  await keelson("deploy", "greeter", "--to", "control", "--config", "greeting=a=b");
  expect(await cluster.on("control-0", "cat", "/etc/greeter.conf")).toBe("a=b");
  await keelson("remove-application", "greeter", "--yes");
  expect(await cluster.on("control-0", "ls", "/etc")).not.toContain("greeter");
});

test("a shell charm gets its hooks in Juju's order, and relates to a TypeScript one", async () => {
  await keelson("deploy", "journal");
  const setUp = (leadership) => ["install", "ring-relation-created", leadership, "config-changed", "start"];
  const meeting = (other) => [`ring-relation-joined ${other}`, `ring-relation-changed ${other}`];
  const { hooks, settings } = await run("journal/0", "history");
  expect(hooks.split("\n")).toEqual([...setUp("leader-elected"), ...meeting("journal/1")]);
  expect(await hooksOf("workers-1", "journal-1")).toEqual(
    expect.arrayContaining([...setUp("leader-settings-changed"), ...meeting("journal/0")]),
  );
  expect(settings).toEqual((await run("journal/1", "history")).settings);
  expect((await unitsOf("journal"))[0]).toMatchObject({ message: "Journal at work.", flags: ["port:8080/tcp"] });

  const refused = await attempt("integrate", "journal:db", "motd");
  expect(refused).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("These would: journal:notices motd:notices"),
  });
  await keelson("integrate", "journal", "motd");
  expect(await motd()).toBe("News\nhello\nJournal at work.");
  expect(await attempt("run", "journal/0", "refuse")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("not today"),
  });
});

test("a failed hook's writes are dropped, and it holds the others back until it is skipped or succeeds", async () => {
  await keelson("scale", "journal", "1");
  expect((await hooksOf("workers-1", "journal-1")).slice(-6)).toEqual([
    "ring-relation-departed journal/0",
    "notices-relation-departed motd/0",
    "notices-relation-departed motd/1",
    "notices-relation-broken",
    "stop",
    "remove",
  ]);
  const { code, stderr } = await attempt("config", "journal", "notice=lost", "fail=config-changed");
  expect([code, stderr]).toEqual([1, expect.stringMatching(/hook failed: "config-changed".*failing as asked/s)]);
  expect(await cluster.status()).toMatchObject({ state: "degraded", platformReady: true });
  expect(await motd()).not.toContain("lost");
  await keelson("resolve", "journal/0", "--no-retry");
  expect(await statusesOf("journal")).toEqual(["active: Journal at work."]);

  expect((await attempt("config", "journal", "notice=found")).code).toBe(1);
  await cluster.keelson("config", "journal", "--reset", "fail", "--no-wait");
  await eventually(async () => expect(await motd()).toContain("found"));
});

test("a bundle of ops and reactive charms relates, with a subordinate and a secret", async () => {
  await succeed(
    [
      "python3",
      "-m",
      "zipfile",
      "--create",
      "../bank.charm",
      "dispatch",
      "src",
      "venv",
      "metadata.yaml",
      "config.yaml",
      "actions.yaml",
    ],
    { cwd: join(site.directory, "bank") },
  );
  site.write("password.txt", "010");
  const base = stringify({
    series: "jammy",
    applications: {
      bank: { charm: "./bank.charm", num_units: 1, to: ["control"], options: { password: "overlaid" } },
      teller: { charm: "./teller" },
      auditor: { charm: "./auditor", num_units: 1, constraints: "mem=1G" },
    },
    relations: [
      ["teller:host", "journal"],
      ["teller", "bank"],
      ["auditor:ledger", "bank:ledger"],
    ],
  });
  const overlay = stringify({ applications: { bank: { options: { password: "include-file://password.txt" } } } });
  const bundle = site.write("bundle.yaml", `${base}---\n${overlay}`);
  expect(await attempt("deploy", bundle)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("series, auditor.constraints"),
  });
  const [control, worker] = (await cluster.status()).machines.map(({ address }) => address);
  expect(await statusesOf("teller")).toEqual([`active: 010 at ${control}`]);
  expect(await statusesOf("auditor")).toEqual([`active: auditing ${control}`]);
  expect((await unitsOf("bank"))[0].flags).toEqual(["port:5432/tcp", "version:1.2"]);
  expect(await run("bank/0", "clients", "prefix=>")).toMatchObject({
    clients: { names: ">auditor/0,teller/0" },
    planned: "1",
  });
  expect((await attempt("run", "bank/0", "clients")).stderr).toContain("clients needs prefix");
  expect(await run("auditor/0", "whereabouts")).toMatchObject({
    address: worker,
    expected: "bank/0",
    config: "True None",
    motto: "no: yes",
  });

  await keelson("config", "bank", "password=second");
  await eventually(async () => expect(await statusesOf("teller")).toEqual([`active: second at ${control}`]));
  appendFileSync(join(site.directory, "bank/src/charm.py"), "# changed\n");
  await keelson("deploy", "bank");
  expect(await statusesOf("bank")).toEqual(["active: upgraded 1 times"]);

  await keelson("remove-relation", "bank", "teller");
  expect(await statusesOf("teller")).toEqual(["blocked: needs a bank"]);
  await keelson("remove-application", "bank", "--yes");
  await eventually(async () => expect(await statusesOf("auditor")).toEqual(["waiting: no ledger"]));
  for (const name of ["teller", "auditor"]) await keelson("remove-application", name, "--yes");
});

test("upstream's kube-control library gets what the cluster's config allows it, whatever it asks for", async () => {
  await keelson("deploy", "inspector");
  await keelson("integrate", "inspector", "control");
  expect(await statusesOf("inspector")).toEqual(Array(2).fill("waiting: no credentials"));
  await keelson("config", "control", "clients=inspector=auditors");
  await eventually(async () => expect(await statusesOf("inspector")).toEqual(Array(2).fill("active: ")));
  expect(Object.keys(JSON.parse((await run("inspector/1", "creds")).creds))).toEqual(["system:node:inspector/1"]);

  const kubeconfig = site.write(
    "inspector.kubeconfig",
    await cluster.on("workers-0", "cat", "/root/inspector.kubeconfig"),
  );
  const kubectl = (...args) => cluster.kubectl(`--kubeconfig=${kubeconfig}`, ...args);
  expect(JSON.parse(await kubectl("auth", "whoami", "--output=json")).status.userInfo).toMatchObject({
    username: "keelson:charm:inspector",
    groups: ["auditors", "system:authenticated"],
  });
  await expect(kubectl("get", "pods")).rejects.toThrow("Forbidden");
  await cluster.kubectl("create", "clusterrolebinding", "auditors", "--clusterrole=view", "--group=auditors");
  await eventually(async () => expect(await kubectl("get", "services")).toContain("kubernetes"));
  await keelson("remove-application", "inspector", "--yes");
  await eventually(() => expect(kubectl("get", "services")).rejects.toThrow("logged in"));
});

test("a charm that sets no status is unknown and holds up nothing, and its application's status is shown", async () => {
  const applicationOf = async () => (await cluster.status()).applications.find(({ name }) => name === "mute");
  await keelson("deploy", "mute", "--scale", "1");
  expect(await statusesOf("mute")).toEqual(["unknown: "]);
  expect([(await applicationOf()).status, (await cluster.status()).state]).toEqual(["unknown", "ready"]);
  expect(await cluster.keelson("status")).toMatch(/mute\/0\* +workers-0 +unknown/);

  expect(await attempt("config", "mute", "verdict=blocked needs a licence")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("! mute: blocked: needs a licence"),
  });
  expect(await applicationOf()).toMatchObject({ status: "blocked", message: "needs a licence" });
  expect(await cluster.status()).toMatchObject({ state: "degraded", platformReady: true });
  for (const command of ["status", "why"])
    expect((await site.try(command, "apps")).stdout).toContain("blocked: needs a licence");
  await keelson("config", "mute", "verdict=active licensed");
  expect([(await applicationOf()).message, (await cluster.status()).state]).toEqual(["licensed", "ready"]);
});

test("a hook that prints 400 MB with no newline costs the agent little memory", async () => {
  const script = "grep VmHWM /proc/$(systemctl show --property MainPID --value keelson-agent)/status";
  const peakMebibytes = async () => Number(/\d+/.exec(await cluster.on("workers-0", "sh", "-c", script))[0]) / 1024;
  const before = await peakMebibytes();
  await keelson("config", "mute", "noise=400000000");
  expect((await peakMebibytes()) - before).toBeLessThan(100);
  expect(await cluster.keelson("logs", "mute/0")).toMatch(/x{8000}…/);
  await keelson("remove-application", "mute", "--yes");
});

test("a charm that throws, exits, hangs or takes another's service harms only its own unit", async () => {
  await keelson("deploy", "unruly", "--scale", "1");
  const failures = { throw: "a tantrum", exit: "ended with exit code 7", steal: "kubelet belongs to something else" };
  for (const [mood, message] of Object.entries(failures))
    expect(await attempt("config", "unruly", `mood=${mood}`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(message),
    });
  expect((await attempt("config", "unruly", "mood=sulk")).stderr).toContain("must be one of calm");

  await cluster.keelson("config", "unruly", "mood=spin", "--no-wait");
  await keelson("config", "motd", "text=undisturbed");
  await keelson("config", "workers", "labels=still=working");
  expect(await motd()).toContain("undisturbed");
  expect((await unitsOf("unruly"))[0].busy).toBe(true);
  await keelson("remove-application", "unruly", "--force", "--yes");
  await eventually(async () => {
    expect(await cluster.on("workers-0", "ls", "/var/lib/keelson/units")).toBe("journal-0\nmotd-0");
    expect(await cluster.on("workers-0", "ps", "-eo", "args")).not.toMatch(/unruly|sleep infinity/);
  });
  expect(await cluster.starts()).toEqual(starts);
});

test("an agent that restarts runs no hook again, and a backup holds the charms", async () => {
  const before = await hooksOf("workers-0", "journal-0");
  await cluster.on("workers-0", "systemctl", "restart", "keelson-agent");
  await site.run("up", site.write("exported.yaml", parse(await cluster.keelson("export"))));
  expect(await hooksOf("workers-0", "journal-0")).toEqual(before);

  await cluster.keelson("backup", "apps.backup");
  await keelson("down", "--yes");
  await succeed(["rm", "-r", join(site.home, "charms"), join(site.directory, "motd")]);
  await site.run("restore", "apps.backup", "--timeout", "5m");
  expect(await motd("workers-1")).toBe("News\nundisturbed\nfound");
});
