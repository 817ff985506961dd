import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

/** The build puts the command, its chunks and the programs for machines in one directory. */
export const bundleDirectory: string = dirname(fileURLToPath(import.meta.url));
export const cliPath: string = join(bundleDirectory, "keelson.js");
