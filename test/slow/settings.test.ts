/** The cluster file's references and settings, on one real cluster. Every planted secret has the word `hush`. */
import { chmodSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { Site, start, succeed } from "../support/site.ts";

const site = new Site({ KEELSON_PASSPHRASE: "a long passphrase", MOTTO: "hush-motto-first" });
const cluster = new Cluster(site, specOf("settings", { workers: 1 }));
const { control } = cluster.spec.nodeGroups;

/** It is as careless with its option as a charm can be. */
const parrot = `#!/bin/sh
motto=$(config-get motto)
printf %s "$motto" > /run/motto
juju-log "my motto is $motto"
status-set active "says $motto"
`;

const commandOf = (machine, service) => cluster.on(machine, "systemctl", "show", "--property=ExecStart", service);

async function expectSecretsNowhere(...outputs) {
  for (const command of ["status", "why", "events", "export", "logs"]) {
    const lines = ["events", "logs"].includes(command) ? ["--lines", "10000"] : [];
    const { stdout, stderr } = await site.try(command, cluster.name, ...lines, "--format", "json");
    expect(stdout, `${command}: ${stderr}`).not.toBe("");
    outputs.push(stdout, stderr);
  }
  for (const application of ["control", "workers", "parrot"])
    outputs.push(await cluster.keelson("config", application));
  outputs.push(await site.run("validate", cluster.file, "--format", "json"));
  await cluster.keelson("report", "report.tar.gz", "--yes");
  outputs.push(await succeed(["tar", "-xzOf", join(site.directory, "report.tar.gz")]));
  expect(outputs.join("\n").match(/.{0,200}hush.{0,100}/g)).toBeNull();
  // The machines' disks are in folders of the home, and the store and the controller's log are at its top.
  const search = 'find "$0" -maxdepth 1 -type f -exec grep -l hush- {} +';
  expect((await start(["sh", "-c", search, site.home]).ended).stdout).toBe("");
}

beforeAll(() => {
  mkdirSync(join(site.directory, "parrot"));
  site.write("parrot/metadata.yaml", { name: "parrot" });
  site.write("parrot/config.yaml", { options: { motto: { type: "string" } } });
  chmodSync(site.write("parrot/dispatch", parrot), 0o755);
  site.write("flags.txt", "\uFEFFapi-audiences=https://kubernetes.default.svc.cluster.local,hush-audience\r\n");
  control.config = { "api-extra-args": { file: "flags.txt" } };
  cluster.spec.applications = { parrot: { charm: "./parrot", options: { motto: { env: "MOTTO" } } } };
});

afterEach(async ({ task }) => {
  if (task.result?.state !== "fail") return;
  console.error(task.name, task.result.errors?.[0]?.message);
  for (const command of [["why"], ["events", "--lines", "25"]])
    console.error((await site.try(...command, cluster.name)).stdout);
});

afterAll(() => site.close());

test("references reach what uses them, and their values show nowhere else", async () => {
  const plan = await site.run("plan", cluster.file);
  const output = await cluster.up();
  expect(await cluster.on("workers-0", "cat", "/run/motto")).toBe("hush-motto-first");
  expect(await commandOf("control-0", "kube-apiserver")).toContain(",hush-audience ");
  expect(JSON.stringify(await cluster.status())).toContain("says [redacted]");
  expect(await cluster.keelson("logs", "parrot")).toContain("my motto is [redacted]");
  await expectSecretsNowhere(plan, output);
});

test("a variable that is missing is refused with its line, and commands that edit the cluster need none", async () => {
  delete site.env.MOTTO;
  const { code, stderr } = await site.try("up", cluster.file);
  expect([code, stderr]).toEqual([2, expect.stringMatching(/settings\.yaml:\d+:\d+ .*the variable MOTTO is not set/)]);
  await cluster.keelson("config", "workers", "labels=tier=web");
  cluster.spec.nodeGroups.workers.labels = { tier: "web" };
  site.env.MOTTO = "hush-motto-first";
  const exported = site.write("exported.yaml", await cluster.keelson("export"));
  expect(readFileSync(exported, "utf8")).toContain("file: flags.txt");
  expect((await site.json("plan", exported)).changes).toEqual([]);
});

test("a new value takes effect, restarts nothing, and the old one stays hidden", async () => {
  const before = await cluster.starts();
  site.env.MOTTO = "hush-motto-second";
  const output = await cluster.up();
  expect(await cluster.on("workers-0", "cat", "/run/motto")).toBe("hush-motto-second");
  expect(await cluster.starts()).toEqual(before);
  await expectSecretsNowhere(output);
});

test("a restore needs no variable, and keeps both the values and their references", async () => {
  const exported = await site.json("export", cluster.name);
  await cluster.keelson("backup", "saved.backup");
  await cluster.keelson("down", "--yes");
  delete site.env.MOTTO;
  await site.run("restore", "saved.backup", "--yes", "--timeout", "5m");
  expect(await cluster.on("workers-0", "cat", "/run/motto")).toBe("hush-motto-second");
  expect(await site.json("export", cluster.name)).toEqual(exported);
});
