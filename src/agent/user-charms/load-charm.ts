import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { compileFunction } from "node:vm";
import { messageOf } from "../../basics/errors.ts";
import type { Charm } from "../../sdk/charm.ts";
import { describeCharm } from "../../sdk/describe.ts";
import * as sdk from "../../sdk/public.ts";

/** Evaluates a bundled charm. Its `keelson/sdk` is this program's, so the two cannot be of different versions. */
export function loadCharm(path: string): Charm {
  const module = { exports: {} as { default?: Charm } };
  const native = createRequire(path);
  const load = (name: string): unknown => (name === "keelson/sdk" ? sdk : native(name));
  const names = ["module", "exports", "require"];
  compileFunction(readFileSync(path, "utf8"), names, { filename: "charm.ts" })(module, module.exports, load);
  const charm = module.exports.default;
  if (typeof charm?.reconcile !== "function") throw new Error("charm.ts must `export default defineCharm({ ... })`");
  return charm;
}

/** Writes the charm's metadata to a file beside it, since the charm may print whatever it likes. */
export function printMeta(path: string): void {
  try {
    writeFileSync(`${path}.json`, JSON.stringify(describeCharm(loadCharm(path))));
    process.exit(0);
  } catch (error) {
    console.error(messageOf(error));
    process.exit(1);
  }
}
