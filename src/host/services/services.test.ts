import fc from "fast-check";
import { beforeEach, expect, test } from "vitest";
import { active, defineCharm, option } from "../../sdk/index.ts";
import { Harness, relationView } from "../../testing/harness.ts";
import { quoteWord, renderUnit } from "./unit-file.ts";

const charm = defineCharm({
  name: "web",
  options: { text: option.string("", "one"), routes: option.string("", "a"), fail: option.boolean("") },
  endpoints: { db: { interface: "db", role: "requirer", bind: ({ relations }) => relations[0] } },
  async reconcile({ config, endpoints, host }) {
    endpoints.db?.publish({ said: "hello" });
    if (config.fail) throw new Error("broken");
    await host.service({
      name: "web",
      description: "",
      command: ["/bin/web"],
      files: [{ path: "/etc/web", content: config.text }],
      certificates: [await host.certificate("server")],
      reload: { command: "SIGUSR2", files: [{ path: "/etc/routes", content: config.routes }] },
    });
    return active();
  },
});

let harness;
const service = () => harness.system.systemd.services.get("web");

beforeEach(async () => {
  harness = new Harness(charm);
  expect(await harness.pass()).toMatchObject({ status: { kind: "active" }, services: ["web"], healthy: true });
});

test("a first start needs no permit, and after it a pass does nothing, even in a new agent", async () => {
  const { writes } = harness.system;
  harness.restartAgent();
  await harness.pass();
  expect([service().starts, harness.system.writes]).toEqual([1, writes]);
});

test("a running service's files are not touched until there is a permit", async () => {
  const config = { text: "two" };
  expect(await harness.pass({ config })).toMatchObject({
    status: { message: "waiting for its turn to restart web" },
    wantsPermit: true,
    healthy: undefined,
  });
  expect(harness.system.read("/etc/web")).toBe("one");
  await harness.pass({ config, permitted: true });
  expect([service().starts, service().files.get("/etc/web")]).toEqual([2, "two"]);
});

test("a unit that others could read is closed to them, with no restart", async () => {
  const path = "/etc/systemd/system/web.service";
  expect(harness.system.modeOf(path)).toBe(0o600);
  await harness.system.write(path, harness.system.read(path), 0o644);
  expect(await harness.pass()).toMatchObject({ status: { kind: "active" }, healthy: true });
  expect([harness.system.modeOf(path), service().starts]).toEqual([0o600, 1]);
});

test("only the variable that a service names is expanded in its command", () => {
  const spec = { name: "a", description: "", command: ["/a", "$B"] };
  expect(renderUnit({ ...spec, argumentsFrom: "MORE" })).toContain('\nExecStart=/a "$$B" $MORE\n');
  expect(() => renderUnit({ ...spec, argumentsFrom: "A\nUser=b" })).toThrow("is not the name of");
});

test("a reload needs no permit and is no restart", async () => {
  await harness.pass({ config: { routes: "b" } });
  expect(service()).toMatchObject({ starts: 1, reloads: 1 });
});

test("an agent that dies between the write and the restart still owes the restart", async () => {
  const { systemd } = harness.system;
  const run = systemd.run.bind(systemd);
  harness.system.files.set("/etc/web", "edited");
  systemd.run = (command) => (command[1] === "restart" ? expect.unreachable("the agent dies here") : run(command));
  await harness.pass({ permitted: true });
  expect([harness.system.read("/etc/web"), service().starts]).toEqual(["one", 1]);
  systemd.run = run;
  harness.restartAgent();
  await harness.pass({ permitted: true });
  expect(service().starts).toBe(2);
});

test("drift is put back, with an event", async () => {
  harness.system.systemd.stop("web");
  expect((await harness.pass()).events).toEqual(["started web, which had been stopped"]);
  await harness.system.write("/etc/web", "one", 0o777);
  expect((await harness.pass({ permitted: true })).events).toEqual(["put back /etc/web, which had been changed"]);
  harness.system.files.set("/etc/keelson/pki/web/server.ca.pem", "another");
  expect((await harness.pass({ permitted: true })).events).toEqual([
    "put back /etc/keelson/pki/web/server.pem, which had been changed",
  ]);
});

test("a new certificate has a new key, and restarts its service", async () => {
  await harness.pass({ certificates: { server: "second" }, permitted: true });
  expect(service().files.get("/etc/keelson/pki/web/server.pem")).toContain("private key 2");
});

test("a crash loop shows the end of the journal, and its cure needs no permit", async () => {
  harness.system.systemd.crashing.set("web", "starting\nbad flag\n");
  expect(await harness.pass()).toMatchObject({
    status: { kind: "blocked", message: "web keeps failing", detail: ["starting", "bad flag"] },
    healthy: false,
  });
  await harness.pass({ config: { text: "two" } });
  expect(service().starts).toBe(2);
});

test("a charm that waits still commits its data, and one that throws does not", async () => {
  const relations = { 1: relationView("db") };
  expect((await harness.pass({ relations, config: { text: "two" } })).relations).toEqual({
    1: { unit: { said: "hello" } },
  });
  const failed = await harness.pass({ relations, config: { fail: true } });
  expect([failed.status, failed.relations]).toEqual([{ kind: "error", message: "broken" }, undefined]);
});

test("any text is one word of a unit's command line, by systemd's rules", () => {
  const unquote = (word) => {
    expect(word).toMatch(/^"([^"\\$%\n]|\\["\\]|\\u[0-9a-f]{4}|\$\$|%%)*"$/);
    return JSON.parse(word).replace(/([$%])\1/g, "$1");
  };
  const text = fc.string({ unit: fc.constantFrom(..."\"'\\$%{};\n\r\t -=/aé") });
  const property = fc.property(text, (word) => {
    const quoted = quoteWord(word);
    expect(quoted.startsWith('"') ? unquote(quoted) : quoted).toBe(word);
    expect(quoted.startsWith('"') || !/[\s"'\\$%;]|^$/.test(quoted)).toBe(true);
    const lines = (each) => renderUnit({ name: "a", description: each, command: ["/a", each] }).split("\n");
    expect(lines(word)).toHaveLength(lines("").length);
    expect(lines(word).filter((line) => line.endsWith("\\"))).toEqual([]);
  });
  fc.assert(property, { seed: 6, numRuns: 500 });
});

test.each([
  { after: ["a\nExecStart=/bin/evil"] },
  { requires: ["a b"] },
  { settings: { "User=root\nExecStartPre": "/bin/evil" } },
  { settings: { "[Unit]": "" } },
])("text that is no name is refused, and adds nothing to a unit: %j", (part) => {
  expect(() => renderUnit({ name: "a", description: "", command: ["/a"], ...part })).toThrow("is not the name of");
});

test("a crash loop shows what was said before the last exit, and not the start after it", async () => {
  const exit = "web.service: Main process exited, code=exited, status=1/FAILURE";
  harness.system.systemd.crashing.set("web", `out of range\n${exit}\n${"starting\n".repeat(20)}`);
  expect((await harness.pass()).status.detail).toEqual(["out of range", exit]);
});
