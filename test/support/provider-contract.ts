/** What every provider does alike, each on its real machines. The agent here only says that it can be heard. */

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Blobs } from "../../src/artifacts/blobs.ts";
import { hostArchitecture } from "../../src/artifacts/catalog.ts";
import { createProviders } from "../../src/providers/index.ts";
import { isFatal } from "../../src/providers/preflight.ts";
import { shapeOf } from "../../src/providers/traits.ts";
import { cloudLoginMemo } from "../../src/spec/cloud-login.ts";
import { parseSpec } from "../../src/spec/cluster-file.ts";
import { cacheDirectory, homeAt } from "../../src/system/home.ts";
import { eventually, Site } from "./site.ts";

const agentSource = `const fs = require("fs");
setInterval(() => {
  const { url, password } = JSON.parse(fs.readFileSync("/etc/keelson/agent.json"));
  const { hostname, port } = new URL(url || fs.readFileSync("/run/keelson/controller-url", "utf8"));
  require("net").connect(port, hostname).on("error", () => undefined).end(password + " " + process.pid);
}, 100);`;

/** `ground` gives a spec with a control plane and one worker, and a way to see all that the provider could leave behind. */
export function providerContract(type, makeGround) {
  const heard = new Map();
  const listener = createServer(async (socket) => heard.set(...(await text(socket).catch(() => "")).split(" ")));
  let [site, ground, provider, cluster, machines, before, url] = [];

  /** As after a crash, it has only what the last one left outside. */
  async function restart() {
    await provider?.release?.(cluster.uuid);
    provider = createProviders(homeAt(site.home), cacheDirectory())[type];
  }

  async function start(machine) {
    const blobs = new Blobs(`${cacheDirectory()}/blobs`);
    const runtime = await blobs.addFile(process.execPath);
    const bundle = await blobs.addFile(site.write("agent.cjs", agentSource));
    const credentials = { url, ca: "", tag: "machine-0", password: machine.password ?? machine.name };
    return provider.start(cluster, machine, { credentials, runtime, bundle });
  }

  async function run(machine, command, input = "") {
    const child = await provider.spawn(cluster, machine, command);
    child.stdin.end(input);
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
    return { code, stdout, stderr };
  }

  const prepare = () => provider.prepare(cluster);

  beforeAll(async () => {
    site = new Site();
    ground = await makeGround(site);
    const memos = new Map(ground.cloud && [[cloudLoginMemo, JSON.stringify(ground.cloud)]]);
    cluster = {
      uuid: randomUUID(),
      spec: parseSpec(ground.spec, () => []),
      signal: new AbortController().signal,
      machines: () => machines,
      recall: (key) => memos.get(key),
      remember: async (key, value) => void memos.set(key, value),
      report: () => undefined,
      record: async () => undefined,
    };
    machines = Object.entries(cluster.spec.nodeGroups).map(([name, group], number) => ({
      name: `${name}-0`,
      group: name,
      number,
      life: "alive",
      createdAt: 1,
      host: group.hosts?.[0],
      shape: shapeOf(cluster.spec, group),
    }));
    before = await ground.traces(cluster.uuid);
    await restart();
  });

  afterAll(async () => {
    listener.close();
    await provider.tearDown(cluster, machines);
    await provider.release?.(cluster.uuid);
    await ground.close();
    await site.close();
  });

  test("its check passes, and changes nothing", async () => {
    expect((await provider.check({ spec: cluster.spec, cloud: ground.cloud })).filter(isFatal)).toEqual([]);
    expect(await ground.traces(cluster.uuid)).toEqual(before);
  });

  test("each machine gets a name and an address of its own, and its agent reaches the controller", async () => {
    const address = await prepare();
    expect(await prepare()).toBe(address);
    await once(listener.listen(0, address), "listening");
    url = `https://${address}:${listener.address().port}`;
    expect(await provider.power(cluster, machines[0])).toBe("missing");
    expect(await Promise.all(machines.map((each) => provider.architectureOf(cluster, each)))).toEqual(
      machines.map(hostArchitecture),
    );
    const made = await Promise.all(machines.map(start));
    expect(new Set(made.flatMap(({ hostname, address }) => [hostname, address])).size).toBe(4);
    for (const [index, { hostname, address }] of made.entries()) machines[index].node = { name: hostname, address };
    await eventually(() => expect([...heard.keys()].filter(Boolean).sort()).toEqual(["control-0", "workers-0"]));
  });

  test("after a crash it adopts a machine, and does not disturb it", async () => {
    const machine = machines[1];
    const pid = heard.get("workers-0");
    await restart();
    await prepare();
    expect(await provider.power(cluster, machine)).toBe("running");
    expect(await start(machine)).toMatchObject({ hostname: machine.node.name, address: machine.node.address });
    heard.clear();
    await provider.tunnel?.(cluster, machine, url);
    await eventually(() => expect(heard.get("workers-0")).toBe(pid));
  });

  test("a machine that the store has forgotten is kept, and a new one of its name takes it over undisturbed", async () => {
    const pid = heard.get("workers-0");
    const { node, shape, ...forgotten } = machines.pop();
    await restart();
    await provider.align?.(cluster);
    const again = { ...forgotten, createdAt: 2, password: "again", shape: shape && { ...shape, image: "newer" } };
    machines.push(again);
    await provider.architectureOf(cluster, again);
    expect(await start(again)).toMatchObject({ hostname: node.name, address: node.address });
    again.node = node;
    await eventually(() => expect(heard.get("again")).toBe(pid));
  });

  test("a command runs as root, with its words as they are, its input, and its exit code", async () => {
    const words = ["two words", "'\"$HOME`id`;|&", "a\nb\\", "", "-n", "%s ~ * é"];
    const script = 'id -u; printf "[%s]" "$@"; cat; echo problem >&2; exit 7';
    expect(await run(machines[0], ["sh", "-c", script, "sh", ...words], "input")).toEqual({
      code: 7,
      stdout: `0\n${words.map((word) => `[${word}]`).join("")}input`,
      stderr: "problem\n",
    });
    expect((await run(machines[0], ["no-such-program"])).code).toBe(127);
    expect((await run(machines[0], ["stat", "--format=%a", "/etc/keelson/agent.json"])).stdout).toBe("600\n");
  });

  test("destroying one machine, even twice, leaves the other", async () => {
    machines[1].life = "dead";
    await provider.destroy(cluster, machines[1]);
    await provider.destroy(cluster, machines[1]);
    expect(await Promise.all(machines.map((each) => provider.power(cluster, each)))).toEqual(["running", "missing"]);
  });

  test("tearing down, even twice and after a crash, leaves things as they were found", async () => {
    await restart();
    await provider.tearDown(cluster, machines.slice(0, 1));
    await provider.tearDown(cluster, machines.slice(0, 1));
    await provider.release?.(cluster.uuid);
    const { disks: _, ...found } = before;
    await eventually(async () => expect({ ...(await ground.traces(cluster.uuid)) }).toMatchObject(found), 30_000);
  });
}
