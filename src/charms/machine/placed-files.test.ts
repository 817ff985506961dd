/** These run the real shell scripts, on a temporary directory. */
import { execFileSync } from "node:child_process";
import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { realSystem } from "../../agent/real-system.ts";
import { differs } from "../../host/services/services.ts";
import { giveBackAll, keepPlacedFiles } from "./placed-files.ts";

const system = realSystem(undefined);
let directory, root, records, events, writesLeft;

const host = {
  ...system,
  nodeName: "node-0",
  async file(file) {
    if (!differs(system, file)) return false;
    if (writesLeft-- <= 0) throw new Error("cut off");
    await system.write(file.path, file.content, file.mode);
    return true;
  },
};

function keep(...names) {
  const files = names.map((name) => ({ path: join(root, name), content: "ours", mode: 0o600 }));
  return keepPlacedFiles({ host, log: { event: (event) => events.push(event) } }, files, records);
}

const picture = () =>
  execFileSync("sh", ["-c", "find . -printf '%p %y %m %l\\n' | sort; grep -r . . | sort"], {
    cwd: root,
    encoding: "utf8",
  });

const names = ["theirs", "link", "dangling", "empty/new", "made/deep/one", "made/deep/$(touch x) 'two' \\ *"];

beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), "keelson-"));
  root = join(directory, "root");
  records = join(directory, "records");
  events = [];
  writesLeft = Number.POSITIVE_INFINITY;
  mkdirSync(join(root, "empty"), { recursive: true });
  writeFileSync(join(root, "theirs"), Buffer.from([0xff, 0x0a]));
  chmodSync(join(root, "theirs"), 0o640);
  writeFileSync(join(root, "target"), "target\n");
  symlinkSync("target", join(root, "link"));
  symlinkSync("nowhere", join(root, "dangling"));
});
afterEach(() => rmSync(directory, { recursive: true }));

test.each([
  ["the agent", () => keep()],
  ["the uninstall script", () => execFileSync("sh", ["-ec", giveBackAll(records)])],
])("%s leaves the host as it was", async (_, takeAway) => {
  const before = picture();
  expect(await keep(...names)).toBeUndefined();
  for (const name of names) expect(readFileSync(join(root, name), "utf8")).toBe("ours");
  expect(readFileSync(join(root, "target"), "utf8")).toBe("target\n");
  await takeAway();
  expect(picture()).toBe(before);
});

test("with no files nothing is written, and a second pass is quiet until a file is edited", async () => {
  await keep();
  execFileSync("sh", ["-ec", giveBackAll(records)]);
  expect(existsSync(records)).toBe(false);
  await keep("theirs");
  await keep("theirs");
  expect(events).toHaveLength(1);
  writeFileSync(join(root, "theirs"), "edited");
  await keep("theirs");
  expect(readFileSync(join(root, "theirs"), "utf8")).toBe("ours");
});

test.each([0, 1, 2, 3])("a pass that is cut off after %i writes loses no original", async (writes) => {
  const before = picture();
  writesLeft = writes;
  await keep("theirs", "made/one");
  writesLeft = Number.POSITIVE_INFINITY;
  await keep("theirs", "made/one");
  await keep();
  expect(picture()).toBe(before);
});

test("a directory in a file's place is reported and left, and the other files are still written", async () => {
  const before = picture();
  expect(await keep("empty", "theirs/below", "other")).toMatchObject({
    kind: "blocked",
    detail: [expect.stringContaining("empty: something is there that is not a file"), expect.stringContaining("below")],
  });
  expect(existsSync(join(root, "other"))).toBe(true);
  expect(await keep()).toBeUndefined();
  expect(picture()).toBe(before);
});
