/** The real charm libraries, in a virtual environment in the cache. */
import { existsSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sha256 } from "../../src/system/digest.ts";
import { run } from "../../src/system/processes/run.ts";
import { toolCache } from "./tool-cache.ts";

const wanted = [
  "ops==3.9.0",
  "ops.interface_kube_control==0.3.3",
  "charms.reactive==1.5.3",
  "charmhelpers==1.2.1",
  // charms.reactive imports pkg_resources, which later ones lack.
  "setuptools==80.9.0",
];
const python = "3.13";
const environment = join(toolCache, `charm-libraries-${sha256(python + wanted.join()).slice(0, 8)}`);

/** What a built charm has as its `venv/`. */
export const libraries = join(environment, "packages");

export async function prepareCharmLibraries() {
  if (existsSync(join(environment, "complete"))) return;
  console.error(`setup: installing into a virtual environment with pip: ${wanted.join(" ")}`);
  await rm(environment, { recursive: true, force: true });
  await run(["/usr/bin/python3", "-m", "venv", environment]);
  const pip = [join(environment, "bin/pip"), "install", "--quiet"];
  // The machines have Debian 13's Python, whatever is here. Packages that come only as source are pure Python.
  await run([pip[0], "wheel", "--use-pep517", "--quiet", "--wheel-dir", join(environment, "wheels"), ...wanted], {
    timeout: 600_000,
  });
  const forMachines = [
    `--python-version=${python}`,
    "--only-binary=:all:",
    `--find-links=${join(environment, "wheels")}`,
  ];
  await run([...pip, ...forMachines, "--no-compile", `--target=${libraries}`, ...wanted], { timeout: 600_000 });
  await writeFile(join(environment, "complete"), "");
}

const client = join(toolCache, "libjuju-3.6.1.3");

/** It has python-libjuju. */
export const libjujuPython = join(client, "bin/python");

export async function prepareLibjuju() {
  if (existsSync(join(client, "complete"))) return;
  console.error("setup: installing into a virtual environment with pip: juju==3.6.1.3");
  await run(["/usr/bin/python3", "-m", "venv", "--clear", client]);
  await run([join(client, "bin/pip"), "install", "--quiet", "juju==3.6.1.3"], { timeout: 600_000 });
  await writeFile(join(client, "complete"), "");
}
