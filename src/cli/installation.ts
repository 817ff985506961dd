import { join } from "node:path";

/** `dist/`, where the bundles are. */
export const bundleDirectory: string = __dirname;
export const cliPath: string = join(bundleDirectory, "../bin/keelson");
