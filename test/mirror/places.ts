/** Where the mirror keeps what it has made. Whatever is removed from there is made again. */
import { join } from "node:path";
import { toolCache } from "../support/tool-cache.ts";

export const mirrorDirectory = join(toolCache, "test-mirror");

/** The file that upstream has at `https://host/path` is at `host/path` in here. */
export const downloadDirectory = join(mirrorDirectory, "downloads");

export const registryDirectory = join(mirrorDirectory, "registry");

export const programPath = (name, version) => join(mirrorDirectory, "programs", `${name}-${version}`);
