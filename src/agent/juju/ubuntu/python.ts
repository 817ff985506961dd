/** Lets a charm's Python libraries, which were packed on some Ubuntu, work on this machine. */

import { realpathSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { differs } from "../../../host/services/services.ts";
import { builtPythonOf } from "../../../model/charm-meta/built-python.ts";
import { findProgram } from "../../../system/files.ts";
import { operatingSystemOf } from "../../os-release.ts";
import type { UnitRuntime } from "../../unit-runtime/unit-runtime.ts";
import { buildVenvWith, offerPlainWheels } from "./wheelhouse.ts";

/**
 * charmhelpers knows Debian only by the name that Python gave it before 3.8, and throws when it compares a release that
 * is not one of Ubuntu's. So it is told the newest long-term release that its own copy knows.
 */
const debianShim = `import platform
import sys

platform.linux_distribution = lambda *args, **options: ("debian", "", "")

RELEASES = {"bionic": "18.04", "focal": "20.04", "jammy": "22.04", "noble": "24.04"}


def name_a_known_release(module):
    known = [name for name in getattr(module, "UBUNTU_RELEASES", ()) if name in RELEASES]
    if known:
        release = {"DISTRIB_ID": "Ubuntu", "DISTRIB_RELEASE": RELEASES[known[-1]], "DISTRIB_CODENAME": known[-1]}
        module.lsb_release = lambda: dict(release, DISTRIB_DESCRIPTION="Ubuntu " + release["DISTRIB_RELEASE"])


class CharmhelpersFinder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name != "charmhelpers.core.host_factory.ubuntu":
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec:
            execute = spec.loader.exec_module

            def exec_module(module):
                execute(module)
                name_a_known_release(module)

            spec.loader.exec_module = exec_module
        return spec


sys.meta_path.insert(0, CharmhelpersFinder)
`;

type Place = Pick<UnitRuntime, "directory" | "system" | "hookTools">;

export interface PythonSetting {
  readonly environment: Readonly<Record<string, string>>;
  /** Why the charm is likely to fail, if it is. */
  readonly mismatch?: string;
}

/** Both of charmcraft's `dispatch` scripts replace `PYTHONPATH`, and both put the charm's `lib` in it. */
async function installShim({ directory, system, hookTools }: Place, paths: readonly string[]): Promise<string> {
  const libraries = join(hookTools, ".python");
  if (operatingSystemOf(system)?.name !== "debian") return libraries;
  const write = async (path: string): Promise<void> => {
    if (differs(system, { path, content: debianShim, mode: 0o644 })) await system.write(path, debianShim, 0o644);
  };
  await write(join(libraries, "sitecustomize.py"));
  const hasItsOwn = paths.some((path) => /^(lib|src|venv)\/sitecustomize\b/.test(path));
  const isLibTaken = statSync(join(directory.charm, "lib"), { throwIfNoEntry: false })?.isDirectory() === false;
  if (paths.includes("dispatch") && !hasItsOwn && !isLibTaken) await write(await directory.add("lib/sitecustomize.py"));
  return libraries;
}

/** A venv names the directory of the Python that made it, and has its libraries under that Python's version. */
async function pointVenv({ directory, system }: Place, built: string, python: string): Promise<void> {
  const path = join(directory.charm, "venv/pyvenv.cfg");
  const settings = system.read(path);
  if (settings === undefined) return;
  const pointed = settings.replace(/^home *=.*$/m, () => `home = ${dirname(python)}`);
  if (pointed !== settings) await system.write(path, pointed, 0o644);
  await system.link(await directory.add("venv/bin/python"), python);
  const own = basename(python);
  if (own !== `python${built}` && !directory.paths().some((each) => each.startsWith(`venv/lib/${own}/`)))
    await system.link(await directory.add(`venv/lib/${own}`), `python${built}`);
}

/** Returns the real path, whose name has the version in it. */
function findPython(name: string, searchPath: string): string | undefined {
  const found = findProgram(name, searchPath);
  return found && realpathSync(found);
}

const minorOf = (python: string): number => Number(/^python3\.(\d+)$/.exec(basename(python))?.[1]);

/** It runs before each hook, since a Python may be installed or upgraded at any time. */
export async function suitPython(place: Place, searchPath: string): Promise<PythonSetting> {
  const { directory, system } = place;
  const paths = directory.paths();
  const own = findPython("python3", searchPath);
  // A charm may bring a Python of its own.
  const built = paths.includes("venv/bin/python") ? undefined : builtPythonOf(paths);
  const wanted = `python${built?.version}`;
  const needsAnother = built !== undefined && built.compiled.length > 0 && basename(own ?? "") !== wanted;
  const another = needsAnother ? findPython(wanted, searchPath) : undefined;
  const python = another ?? own;

  const environment: Record<string, string> = { PYTHONPATH: await installShim(place, paths), PATH: searchPath };
  if (another && paths.some((path) => path.startsWith("wheelhouse/")))
    Object.assign(environment, await buildVenvWith(place, another));
  else if (another) {
    const programs = join(directory.path, "bin");
    await system.link(join(programs, "python3"), another);
    environment.PATH = `${programs}:${searchPath}`;
  }
  if (python && built && minorOf(python) > 0) await pointVenv(place, built.version, python);
  const wheels = python && minorOf(python) >= 13 ? await offerPlainWheels(place, paths, python) : undefined;
  if (wheels) environment.PIP_FIND_LINKS = wheels;
  if (!needsAnother || another) return { environment };
  const mismatch = `the machine lacks ${wanted}, for which the charm has compiled ${built.compiled.join(", ")}`;
  return { environment, mismatch };
}
