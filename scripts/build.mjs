/** Bundles the command, the SDK and the programs that run on machines into dist/. */
import { execFile } from "node:child_process";
import { readdir, rm } from "node:fs/promises";
import { resolve } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";

const withoutAddons = { "process.env.WS_NO_BUFFER_UTIL": "true", "process.env.WS_NO_UTF_8_VALIDATE": "true" };

/**
 * zod's messages in sixty other languages would be a tenth of the controller's code.
 * @type {import("esbuild").Plugin}
 */
const englishOnly = {
  name: "zod in English",
  setup: ({ onLoad }) =>
    onLoad({ filter: /zod\/v4\/locales\/index\.js$/ }, () => ({
      contents: 'export { default as en } from "./en.js";',
    })),
};

/** @type {import("esbuild").BuildOptions} */
const common = {
  absWorkingDir: resolve(import.meta.dirname, ".."),
  outdir: "dist",
  bundle: true,
  platform: "node",
  target: "node20",
  logLevel: "warning",
  metafile: true,
  plugins: [englishOnly],
};

/** They have native code, find their own files at run time, or are large and seldom needed. */
const unbundled = ["@photostructure/sqlite", "pino", "esbuild", "pg", "undici"];

/**
 * A function that `bin/keelson` calls. The controller is the same program with nothing left out.
 * @type {import("esbuild").BuildOptions}
 */
const command = {
  ...common,
  format: "cjs",
  outExtension: { ".js": ".cjs" },
  supported: { "dynamic-import": false },
  legalComments: "none",
  minifyWhitespace: true,
  lineLimit: 200,
  define: withoutAddons,
  banner: { js: '(function (require, __dirname) { "use strict";' },
  footer: { js: "})" },
};

/**
 * A bundle that can run only the commands of one file.
 * @param {string} name
 * @param {string} file
 */
function narrowed(name, file, external = unbundled) {
  /** @type {import("esbuild").Plugin} */
  const others = {
    name: "other commands",
    setup: ({ onResolve }) =>
      onResolve({ filter: /^\.\.\/commands\// }, ({ path }) => ({ external: path !== `../commands/${file}` })),
  };
  return build({ ...command, entryPoints: { [name]: "src/cli/main.ts" }, external, plugins: [englishOnly, others] });
}

const results = await Promise.all([
  build({
    ...command,
    entryPoints: { keelson: "src/cli/main.ts" },
    external: [...unbundled, "*/serve.ts", "*/move.ts"],
  }),
  build({ ...command, entryPoints: { controller: "src/cli/main.ts" }, external: unbundled }),
  narrowed("validate", "building/validate.ts"),
  narrowed("status", "inspection/status.ts", [...unbundled, "yaml"]),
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
      "keelson-token-webhook": "src/charms/kubernetes/control-plane/token-webhook.ts",
      "keelson-network-policy": "src/addons/network-policy/enforcer/main.ts",
    },
    format: "cjs",
    outExtension: { ".js": ".cjs" },
    // Every machine parses the agent as it starts.
    minifyWhitespace: true,
    lineLimit: 200,
    define: withoutAddons,
  }),
]);

const built = new Set(results.flatMap(({ metafile }) => Object.keys(metafile?.outputs ?? {})));
const dist = resolve(import.meta.dirname, "../dist");
for (const name of await readdir(dist))
  if (!built.has(`dist/${name}`) && name !== "dashboard") await rm(resolve(dist, name), { recursive: true });

/** @type {(bundle: string, ...command: string[]) => Promise<unknown>} */
const compile = (bundle, ...command) =>
  promisify(execFile)(process.execPath, [
    resolve(import.meta.dirname, "compile.mjs"),
    resolve(dist, `${bundle}.cjs`),
    ...command,
  ]);
const validation = ["validate", resolve(dist, "../examples/kubernetes.yaml")];
await Promise.all([
  compile("keelson", ...validation),
  compile("validate", ...validation),
  compile("status"),
  compile("controller"),
]);
