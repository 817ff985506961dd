import { once } from "node:events";
import { expect, test } from "vitest";
import { sideBySide } from "./side-by-side.ts";

function display() {
  const lines = [];
  return { lines, signal: new AbortController().signal, report: (line) => lines.push(line) };
}

test("tasks run at the same time, and one line says what each is doing", async () => {
  const progress = display();
  const meeting = new EventTarget();
  await sideBySide(progress, [
    async ({ report }) => {
      report("downloading etcd");
      await once(meeting, "both");
    },
    async ({ report }) => {
      report("building the image");
      meeting.dispatchEvent(new Event("both"));
    },
  ]);
  expect(progress.lines).toContain("downloading etcd; building the image");
  expect(progress.lines.at(-1)).toBe("");
});

test("the first failure stops the tasks that run, starts no other, and is the one that is thrown", async () => {
  const ended = [];
  const slow = async ({ signal }) => {
    await once(signal, "abort");
    ended.push("slow");
    throw new Error("stopped");
  };
  const failing = () => Promise.reject(new Error("no such version"));
  const queued = async () => ended.push("queued");
  await expect(sideBySide(display(), [slow, slow, slow, failing, queued])).rejects.toThrow("no such version");
  expect(ended).toEqual(["slow", "slow", "slow"]);
});
