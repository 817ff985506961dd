/** Builds web/ into dist/dashboard, unless that is newer than all that it could have been built from. */
import { readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";

const root = resolve(import.meta.dirname, "..");
const outDir = join(root, "dist/dashboard");

/** @param {string} path */
const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

const sources = ["web", "src/basics", "src/spec", "src/model", "src/rpc"].flatMap((directory) =>
  readdirSync(join(root, directory), { recursive: true, encoding: "utf8" }).map((name) => join(root, directory, name)),
);
if (
  [...sources, join(root, "package-lock.json")].some((path) => changedAt(path) > changedAt(join(outDir, "index.html")))
) {
  const { build } = await import("vite");
  // Older targets would have `light-dark()` rewritten into what the theme switch cannot drive.
  const target = ["chrome123", "firefox120", "safari17.5"];
  await build({
    root: join(root, "web"),
    base: "/dashboard/",
    configFile: false,
    mode: "production",
    logLevel: "warn",
    build: { outDir, emptyOutDir: true, target },
  });
}
