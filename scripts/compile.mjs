/** Writes V8's code for a bundle beside it, for every function or, given a command, for those that it uses. */

import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";

const [filename = "", ...command] = process.argv.slice(2);
const source = readFileSync(filename, "utf8");
// `bin/keelson` reads it as Latin-1, which is faster.
const ascii = source.replace(/[\u0080-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
if (ascii !== source) writeFileSync(filename, ascii);
if (command.length === 0) setFlagsFromString("--no-lazy");
const script = new Script(ascii, { filename });
setFlagsFromString("--lazy");
process.on("exit", () => {
  writeFileSync(`${filename}.tmp`, script.createCachedData());
  renameSync(`${filename}.tmp`, `${filename}.code`);
});
process.argv.splice(2, 1);
if (command.length > 0) script.runInThisContext()(createRequire(filename), dirname(filename));
