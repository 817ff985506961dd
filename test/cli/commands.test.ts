/** The command line, as far as it goes with no cluster and no root. */

import { chmodSync, existsSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { parse } from "yaml";
import { createProgram } from "../../src/cli/program/program.ts";
import { processesOf } from "../support/host-traces.ts";
import { newestRelease } from "../support/releases.ts";
import { eventually, repository, Site } from "../support/site.ts";

const example = join(repository, "examples/kubernetes.yaml");
let site: Site;

beforeEach(() => {
  site = new Site();
});
afterEach(() => site.close());

test("init writes a valid file, and never over another", async () => {
  await site.run("init", "--name", "007");
  expect(await site.json("validate", "cluster.yaml")).toMatchObject({
    name: "007",
    provider: { type: "local", egress: true },
  });
  expect(await site.try("init")).toMatchObject({
    code: 2,
    stderr: "keelson: cannot write cluster.yaml: it exists already.\n",
  });
  expect(existsSync(site.home)).toBe(false);
});

test.each([
  [[], { metrics: true, loadBalancer: true, ingress: true }],
  [["--hosts", "a,b"], { metrics: true, ingress: true }],
  [["--engine", "swarm"], undefined],
])("init %j turns on the add-ons that work there", async (flags, addons) => {
  site.env.KEELSON_SOURCE = "upstream";
  expect(parse(await site.run("init", "-", ...flags)).addons).toEqual(addons);
});

test("down --if-exists succeeds with no cluster, and makes no home", async () => {
  expect(await site.try("down", "demo")).toMatchObject({ code: 2 });
  expect(await site.json("down", "demo", "--if-exists")).toMatchObject({ name: "demo", state: "absent" });
  expect(existsSync(site.home)).toBe(false);
});

test("an up that is refused makes no home, and the controller that it had begun to load ends with it", async () => {
  expect(await site.try("up", "no-such-file.yaml")).toMatchObject({ code: 2 });
  await eventually(() => expect(processesOf(site, [])).toEqual([]));
  expect(existsSync(site.home)).toBe(false);
});

test("charm init finds Keelson by a relative path", async () => {
  await site.run("charm", "init", "hello");
  const { devDependencies } = JSON.parse(readFileSync(join(site.directory, "hello/package.json"), "utf8"));
  expect(devDependencies.keelson).toMatch(/^file:\.\.\//);
  expect(join(site.directory, "hello", devDependencies.keelson.slice("file:".length))).toBe(repository);
});

test("a shell needs a terminal, and says what to use in a script", async () => {
  expect(await site.try("shell", "demo", "control-0")).toMatchObject({
    code: 255,
    stderr: expect.stringContaining("keelson exec demo control-0"),
  });
});

test("init leaves the add-ons as comments where `up` would refuse them, and says why", async () => {
  site.env.KEELSON_SOURCE = "packages";
  const { stdout, stderr } = await site.try("init", "-");
  expect(parse(stdout).addons).toBeUndefined();
  expect(stdout).toContain("# addons:\n#   metrics: true");
  expect(stderr).toContain("The add-ons are off, since programs come from packages here: KEELSON_SOURCE is packages.");
});

test.each([
  [["up", "bad.yaml"], 'bad.yaml:3:7  nodeGroups.a: unknown field "rol". Did you mean "role"?'],
  [["plan", "missing.yaml"], "cannot read missing.yaml: there is no such file"],
  [["validate", "."], "it is a directory"],
  [["validate", "/dev/zero"], "larger than 1 MiB"],
  [["up", example, "--timeout", "soon"], "Give a duration"],
  [["scale", "demo", "workers", "many"], "Give a whole number"],
  [["config", "demo", "workers", "a=b", "c"], '"c" is not key=value'],
  [["stauts"], "Did you mean status?"],
  [["down", "demo", "--yes"], 'cluster "demo" not found'],
  [["restore", "bad.yaml"], "KEELSON_PASSPHRASE is not set"],
])("%j exits 2 with a clear message, and changes nothing", async (args, message) => {
  site.write("bad.yaml", "name: a\nnodeGroups:\n  a: {rol: master}\n");
  const { code, stdout, stderr } = await site.try(...args);
  expect([code, stdout]).toEqual([2, ""]);
  expect(stderr).toContain(message);
  expect(stderr).not.toMatch(/^\s+at /m);
  expect(existsSync(site.home)).toBe(false);
});

test("a failure is JSON when that was asked for, even a failure in the arguments", async () => {
  for (const [args, code] of [
    [["status", "demo"], "not-found"],
    [["status"], "invalid"],
  ]) {
    expect(JSON.parse((await site.try(...args, "--format=json")).stdout)).toEqual({
      error: { code, message: expect.any(String), hint: expect.any(String) },
    });
  }
});

test("the commands with bundles of their own print YAML and help", async () => {
  expect(parse((await site.try("status", "demo", "--format=yaml")).stdout).error.code).toBe("not-found");
  expect(parse((await site.try("validate", example, "--format=yaml")).stdout).name).toBe("demo");
  for (const name of ["status", "validate"])
    expect((await site.try(name, "--help")).stdout).toContain(`$ keelson ${name} `);
});

test("versions lists the releases and marks the default, and starts no controller", async () => {
  const { source, releases } = await site.json("versions");
  expect(source.source).toBe("upstream");
  expect(releases[0]).toMatchObject({ default: true, available: true, components: newestRelease.upstream });
  const [heading, first] = (await site.run("versions")).split("\n");
  expect(heading).toMatch(/^KUBERNETES +END OF LIFE +ETCD/);
  expect(first.split(/ +/)).toEqual(expect.arrayContaining([newestRelease.upstream.kubernetes, "default"]));
  expect(await site.try("versions", "demo")).toMatchObject({ code: 2, stderr: expect.stringContaining("not found") });
  expect(existsSync(site.home)).toBe(false);
});

test("exec keeps 255 for its own failures", async () => {
  expect((await site.try("exec", "demo", "a-0", "--", "true")).code).toBe(255);
});

test("plan starts the controller, which keeps its port, and has a private home", async () => {
  const file = site.write(
    "far.yaml",
    `${readFileSync(example, "utf8")}network: {podCidr: 198.18.0.0/20, serviceCidr: 198.19.0.0/24}`,
  );
  expect(await site.json("controller", "status")).toMatchObject({ running: false, pid: null });
  const [plan, twin] = await Promise.all([1, 2].map(() => site.try("plan", file, "--check")));
  expect(plan).toEqual(twin);
  expect(plan).toMatchObject({ code: 4, stdout: expect.stringContaining("+ machine workers-1: worker") });
  expect(await site.json("list")).toEqual([]);
  const { url } = await site.json("controller", "status");
  await site.killController();
  expect(await site.json("controller", "start")).toMatchObject({ running: true, url });
  expect(
    ["", "store.key", "store.db", "controller.json"].map((name) => statSync(join(site.home, name)).mode & 0o077),
  ).toEqual([0, 0, 0, 0]);
});

test("a home that holds other things keeps its mode", async () => {
  mkdirSync(join(site.home, "theirs"), { recursive: true });
  chmodSync(site.home, 0o755);
  await site.run("controller", "start");
  expect(["", "store.key"].map((name) => statSync(join(site.home, name)).mode & 0o777)).toEqual([0o755, 0o600]);
});

test("a controller whose port is taken says so", async () => {
  const { url } = await site.json("controller", "start");
  await site.run("controller", "stop");
  const squatter = createServer((socket) => socket.destroy());
  await new Promise((resolve) => squatter.listen(new URL(url).port, "127.0.0.1", resolve));
  const result = await site.try("list").finally(() => squatter.close());
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("is taken") });
});

test("every command has examples in its help, and a row in the manual", () => {
  const manual = readFileSync(join(repository, "docs/commands.md"), "utf8");
  const walk = (command, path) =>
    command.commands.length > 0
      ? command.commands.flatMap((each) => walk(each, [...path, each.name()]))
      : [[path.join(" "), command]];
  for (const [name, command] of walk(createProgram(), [])) {
    let help = "";
    command
      .configureOutput({
        writeOut: (text) => {
          help += text;
        },
      })
      .outputHelp();
    expect(help).toMatch(new RegExp(`Examples:\\n.*keelson ${name}`));
    expect(manual).toContain(`\`${name}`);
  }
});
