import { join } from "node:path";
import { toolCache } from "../support/tool-cache.ts";

export const root = join(toolCache, "package-test");
export const installations = { tarball: join(root, "tarball"), git: join(root, "git") };
