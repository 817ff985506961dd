/** Bundles the command, the SDK and the programs that run on machines into dist/. */
import { readdir, rm } from "node:fs/promises";
import { resolve } from "node:path";
import { build } from "esbuild";

/** @type {import("esbuild").BuildOptions} */
const common = {
  absWorkingDir: resolve(import.meta.dirname, ".."),
  outdir: "dist",
  bundle: true,
  platform: "node",
  target: "node20",
  logLevel: "warning",
  metafile: true,
};

const results = await Promise.all([
  build({
    ...common,
    entryPoints: { keelson: "src/cli/main.ts" },
    format: "esm",
    splitting: true,
    // The first has native code, and the next two find their own files at run time.
    external: ["better-sqlite3", "pino", "esbuild", "bufferutil", "utf-8-validate"],
    banner: {
      js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
    },
  }),
  build({
    ...common,
    entryPoints: { sdk: "src/sdk/public.ts", testing: "src/testing/public.ts" },
    format: "esm",
    splitting: true,
    chunkNames: "sdk-[hash]",
  }),
  build({
    ...common,
    entryPoints: {
      "keelson-agent": "src/agent/main.ts",
      "keelson-token-webhook": "src/charms/kubernetes-control-plane/token-webhook.ts",
    },
    format: "cjs",
    outExtension: { ".js": ".cjs" },
    external: ["bufferutil", "utf-8-validate"],
  }),
]);

const built = new Set(results.flatMap(({ metafile }) => Object.keys(metafile?.outputs ?? {})));
const dist = resolve(import.meta.dirname, "../dist");
for (const name of await readdir(dist))
  if (!built.has(`dist/${name}`)) await rm(resolve(dist, name), { recursive: true });
