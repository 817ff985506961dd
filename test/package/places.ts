import { join } from "node:path";
import { cacheDirectory } from "../../src/system/home.ts";

export const root = join(cacheDirectory(), "package-test");
export const installations = { tarball: join(root, "tarball"), git: join(root, "git") };
