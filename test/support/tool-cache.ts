import { cacheDirectory } from "../../src/system/home.ts";

/** The tests' own tools stay in the user's cache, also when `scripts/isolated` gives Keelson another. */
export const toolCache = process.env.KEELSON_TOOL_CACHE ?? cacheDirectory();
