/** A burst of passes costs one look at what is well. A pass that a user asked for always looks. */
import { beforeEach, expect, test, vi } from "vitest";
import { active, defineCharm } from "../sdk/index.ts";
import { Harness } from "../testing/harness.ts";
import { Machine } from "./host.ts";

const passOf = (trustsRecentLooks) => ({
  trustsRecentLooks,
  signal: new AbortController().signal,
  permit() {},
  event() {},
  progress: async () => {},
});
let system;
let machine;
let now;

beforeEach(() => {
  ({ system } = new Harness(defineCharm({ name: "none", options: {}, endpoints: {}, reconcile: active })));
  now = 1_000_000;
  vi.spyOn(system.clock, "now").mockImplementation(() => now);
  machine = new Machine(system);
});

test("a fixture that was whole is looked at again when that is old, when it has changed, or when a user asks", async () => {
  const missing = vi.spyOn(system, "missing").mockResolvedValue([]);
  const looksAfter = async (step, trusts, routable = ["10.0.0.1"]) => {
    now += step;
    await machine.kernel.keep({ what: "a route", routable, restore() {} }, passOf(trusts));
    return missing.mock.calls.length;
  };
  expect(await looksAfter(0, true)).toBe(1);
  expect(await looksAfter(4000, true)).toBe(1);
  expect(await looksAfter(1000, true)).toBe(2);
  expect(await looksAfter(0, false)).toBe(3);
  expect(await looksAfter(-60_000, true)).toBe(4);
  expect(await looksAfter(0, true, ["10.0.0.2"])).toBe(5);
});

test("what a reusable command printed is used again only while it is recent, and only if it succeeded", async () => {
  const run = vi.spyOn(system, "run").mockResolvedValueOnce({ code: 1 }).mockResolvedValue({ code: 0 });
  const runsAfter = async (step, trusts, reusable = true) => {
    now += step;
    await machine.runs.run(passOf(trusts), ["id"], { reusable });
    return run.mock.calls.length;
  };
  expect([await runsAfter(0, true), await runsAfter(0, true), await runsAfter(4000, true)]).toEqual([1, 2, 2]);
  expect([await runsAfter(0, true, false), await runsAfter(0, false), await runsAfter(5000, true)]).toEqual([3, 4, 5]);
});

test("a service's good answer stands for a second, and only for the same check", async () => {
  const request = vi.spyOn(system, "request").mockResolvedValue({ status: 200, body: "" });
  const looksAfter = async (step, trusts, url = "http://localhost/live") => {
    now += step;
    const spec = { name: "web", description: "", command: ["/bin/web"], health: { url } };
    await machine.services.ensure(spec, passOf(trusts));
    return request.mock.calls.length;
  };
  expect(await looksAfter(0, true)).toBe(1);
  expect(await looksAfter(900, true)).toBe(1);
  expect(await looksAfter(100, true)).toBe(2);
  expect(await looksAfter(0, false)).toBe(3);
  expect(await looksAfter(0, true, "http://localhost/ready")).toBe(4);
  await machine.services.restart("web");
  expect(await looksAfter(0, true, "http://localhost/ready")).toBe(5);
});
