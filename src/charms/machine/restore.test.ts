import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { anyIsLater } from "./restore.ts";

const says = (text) => ["printf", "%s", text];

test.each([
  ["nobody to ask", [], false],
  ["the same generation, and earlier ones", [says("1798690691687"), says("9"), says("0\n")], false],
  ["a later one, with no line end", [says("9"), says("1798690691688"), says("")], true],
  ["a later one beside commands that fail", [["false"], ["/nonexistent"], says("1798690691688\n")], true],
  ["answers that are no numbers", [says("<no value>"), says("9".repeat(40)), says("$(echo 1798690691688)")], false],
])("before a start, %s", (_, commands, isLater) => {
  const { status, stderr } = spawnSync("sh", ["-c", anyIsLater(commands, "1798690691687")], { encoding: "utf8" });
  expect([status, stderr]).toEqual([isLater ? 0 : 1, ""]);
});
