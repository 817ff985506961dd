/** Installs the package outside the checkout, in both ways and with no compiler. It needs the registry, so it runs before `scripts/isolated`. */
import { cpSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { run } from "../../src/system/processes/run.ts";
import { pathWithoutCompilers } from "../support/no-compiler.ts";
import { installations, root } from "./places.ts";

rmSync(root, { recursive: true, force: true });
const source = join(root, "source");
mkdirSync(source, { recursive: true });
const env = { PATH: await pathWithoutCompilers(join(root, "bin")) };
const within = (cwd) => ({ cwd, env, timeout: 1_200_000 });
// As it stands, committed or not.
for (const path of (await run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"])).stdout.split(
  "\0",
))
  if (path && existsSync(path)) cpSync(path, join(source, path), { verbatimSymlinks: true });
await run(
  ["sh", "-ec", "git init -q; git add -A; git -c user.name=test -c user.email=test@localhost commit -qm test"],
  within(source),
);
const tarball = (await run(["npm", "pack", "--silent", "--pack-destination", root], within("."))).stdout
  .trim()
  .split("\n")
  .at(-1);

for (const [way, what] of Object.entries({ tarball: join(root, tarball), git: `git+file://${source}` })) {
  console.error(`setup: installing the package from its ${way} into ${installations[way]}, which takes some minutes`);
  mkdirSync(installations[way]);
  writeFileSync(join(installations[way], "package.json"), JSON.stringify({ private: true, type: "module" }));
  await run(["npm", "install", "--no-audit", "--no-fund", what], within(installations[way]));
}
