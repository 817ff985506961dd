import { beforeEach, expect, test, vi } from "vitest";
import { active, defineCharm, option } from "../sdk/index.ts";
import { Harness } from "../testing/harness.ts";
import { missingParts } from "./network-state.ts";

const restore = vi.fn();
const charm = defineCharm({
  name: "proxy",
  options: { patience: option.int("", 0, 0, 60_000) },
  endpoints: {},
  async reconcile({ config, host }) {
    await host.need({ modules: ["br_netfilter"], sysctls: { "net/ipv4/ip_forward": "1" } });
    await host.keep({ what: "its rules", patience: config.patience, restore });
    return active();
  },
});
let harness;
let missing;

beforeEach(() => {
  harness = new Harness(charm);
  missing = [];
  restore.mockReset();
  harness.system.outside.missing = () => missing;
});

test("a module and a sysctl are put back, each with one event", async () => {
  const { files, outside } = harness.system;
  files.set("/proc/sys/net/ipv4/ip_forward", "0\n");
  outside.run = (command) => {
    const [name, value] = command.at(-1).split("=");
    files.set(command[0] === "modprobe" ? `/sys/module/${name}` : `/proc/sys/${name}`, `${value}\n`);
  };
  expect((await harness.pass()).events).toEqual([
    "loaded the module br_netfilter, which was missing",
    "put back net.ipv4.ip_forward=1, which had been changed to 0",
  ]);
  expect((await harness.pass()).events).toEqual([]);
});

test("a service has time to make its rules at first, and once they have been seen their loss is mended at once", async () => {
  const config = { patience: 30_000 };
  missing = ["a chain"];
  expect((await harness.pass({ config })).status).toMatchObject({ kind: "waiting", detail: ["Missing: a chain."] });
  missing = [];
  expect([(await harness.pass({ config })).events, restore.mock.calls]).toEqual([[], []]);
  missing = ["a chain"];
  restore.mockImplementation(() => missing.pop());
  expect((await harness.pass({ config })).events).toEqual(["put back its rules, which had been changed"]);
});

test("a repair that does not work is no event, and is not repeated in every pass", async () => {
  missing = ["a chain"];
  await harness.pass();
  expect(await harness.pass()).toMatchObject({ status: { message: "waiting for its rules" }, events: [] });
  expect(restore).toHaveBeenCalledTimes(1);
  await harness.clock.advance(10_000);
  await harness.pass();
  expect(restore).toHaveBeenCalledTimes(2);
});

test("a chain that has only its hook, and a route that has gone while another came, are missing", async () => {
  const chain = (rule) =>
    `table ip t {\n\tchain c {\n\t\ttype nat hook output priority -100; policy accept;\n${rule}\t}\n}\n`;
  const answers = {
    full: chain("\t\tjump services\n"),
    empty: chain(""),
    201: "10.0.1.0/24 via a\n10.0.9.0/24 via b\n",
  };
  const run = async (command) => ({ code: 0, stdout: answers[command.at(-1)] });
  const parts = {
    nftables: [{ table: "ip t", chains: ["full", "empty"] }],
    routes: { protocol: 201, destinations: ["10.0.1.0/24", "10.0.2.0/24"] },
  };
  expect(await missingParts(run, parts)).toEqual([
    "the rules of the nftables chain ip t empty",
    "the route to 10.0.2.0/24",
  ]);
});

test("a chain that lacks one of its rules is missing, though it holds another", async () => {
  const run = async () => ({ code: 0, stdout: 'table ip t {\n\tchain c {\n\t\taccept comment "one"\n\t}\n}\n' });
  const missing = (rules) => missingParts(run, { nftables: [{ table: "ip t", chains: ["c"], rules }] });
  expect([await missing(["one"]), await missing(["one", "two"])]).toEqual([
    [],
    ["the rules of the nftables chain ip t c"],
  ]);
});
