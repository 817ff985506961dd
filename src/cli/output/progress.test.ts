import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Progress } from "./progress.ts";

let lines: string[];
let progress: Progress;

beforeEach(() => {
  vi.useFakeTimers();
  lines = [];
  vi.spyOn(process.stderr, "write").mockImplementation((text) => lines.push(String(text).trimEnd()) > 0);
  progress = new Progress();
});
afterEach(() => {
  progress.stop();
  vi.restoreAllMocks();
  vi.useRealTimers();
});

const statusWith = (fields) => ({
  name: "demo",
  state: "creating",
  message: "",
  checklist: [],
  machines: [],
  applications: [],
  nodeGroups: [],
  ...fields,
});

test("a first run names each download and the image once, however often they report", () => {
  for (let second = 0; second < 55; second++) {
    const message = `building the machine image: unpacking package-${second}; downloading kubelet: ${second} of 60 MB`;
    progress.show(statusWith({ message }));
    vi.advanceTimersByTime(1000);
  }
  expect(lines).toEqual(["building the machine image", "downloading kubelet"]);
});

test("a download that lasts says each minute how far it has got", () => {
  for (let second = 1; second <= 130; second++) {
    progress.report(`downloading kubelet: ${second} MB`);
    vi.advanceTimersByTime(1000);
  }
  expect(lines).toEqual(["downloading kubelet", "… downloading kubelet: 60 MB", "… downloading kubelet: 120 MB"]);
});

test("a wait is explained after ten silent seconds, and again when its cause changes", () => {
  const waitingFor = (message) =>
    statusWith({ machines: [{ name: "workers-0", state: "starting", message, since: null }] });
  progress.show(waitingFor("booting"));
  vi.advanceTimersByTime(40_000);
  expect(lines).toEqual([expect.stringMatching(/^… workers-0: .*booting$/)]);
  progress.show(waitingFor("installing the agent"));
  vi.advanceTimersByTime(1000);
  expect(lines.slice(1)).toEqual([expect.stringContaining("installing the agent")]);
});
