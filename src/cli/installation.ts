import { join } from "node:path";

/** The bundles are in `dist/`. */
export const bundleDirectory: string = __dirname;
export const cliPath: string = join(bundleDirectory, "../bin/keelson");
