import { expect, test } from "vitest";
import { active, defineCharm } from "../../sdk/index.ts";
import { Harness } from "../../testing/harness.ts";

const charm = defineCharm({
  name: "web",
  options: {},
  endpoints: {},
  async reconcile({ host }) {
    await host.package("haproxy", "conntrack", "procps");
    return active();
  },
});

/** A machine that has procps and lacks the other two. */
function machineWith(manager, answer = () => undefined) {
  const harness = new Harness(charm);
  const commands = [];
  const { files } = harness.system;
  for (const path of ["/usr/sbin/haproxy", "/usr/bin/conntrack"]) files.delete(path);
  files.set(manager, "");
  const run = harness.system.run.bind(harness.system);
  harness.system.run = (command, options) => {
    commands.push(command.filter((word) => !/^-|::/.test(word)).join(" "));
    return run(command, options);
  };
  harness.system.outside.run = (command) => {
    if (!command.includes("install")) return;
    files.set("/usr/sbin/haproxy", "").set("/usr/bin/conntrack", "");
    return answer();
  };
  return { harness, commands };
}

test("dnf is asked for what is missing by its own names, and the package's service never starts", async () => {
  const { harness, commands } = machineWith("/usr/bin/dnf");
  expect((await harness.pass()).status.kind).toBe("active");
  expect(commands).toEqual([
    "systemctl mask haproxy.service",
    "dnf install haproxy conntrack-tools",
    "systemctl unmask haproxy.service",
    "systemctl disable haproxy.service",
  ]);
});

test("an installation that was cut off is finished by the next agent, though its files are there", async () => {
  const answers = [{ code: 100 }];
  const { harness, commands } = machineWith("/usr/bin/apt-get", () => answers.shift());
  expect((await harness.pass()).status.kind).toBe("error");
  harness.restartAgent();
  expect((await harness.pass()).status.kind).toBe("active");
  expect(commands.slice(-4, -1)).toEqual([
    "dpkg",
    "apt-get install haproxy conntrack",
    "systemctl unmask haproxy.service",
  ]);
});

test("one that keeps failing is blocked, with apt's own words and the remedy", async () => {
  const { harness } = machineWith("/usr/bin/apt-get", () => ({
    code: 100,
    stderr: "Unable to locate package haproxy",
  }));
  await harness.pass();
  await harness.pass();
  expect((await harness.pass()).status).toMatchObject({
    kind: "blocked",
    message: "could not install haproxy, conntrack",
    detail: [expect.stringContaining("Unable to locate")],
    hint: expect.stringContaining("network.proxy"),
  });
});

test("one that is removed under a running agent is installed again, with an event", async () => {
  const { harness } = machineWith("/usr/bin/apt-get");
  expect((await harness.pass()).events).toEqual([]);
  harness.system.files.delete("/usr/bin/conntrack");
  expect((await harness.pass()).events).toEqual(["installed conntrack again, which had been removed"]);
  expect(harness.system.read("/usr/bin/conntrack")).toBeDefined();
});
