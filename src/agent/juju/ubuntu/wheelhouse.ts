/** A reactive charm makes a venv on the machine, and installs there what it has in its `wheelhouse`. */

import { basename, join } from "node:path";
import type { UnitRuntime } from "../../unit-runtime/unit-runtime.ts";

type Place = Pick<UnitRuntime, "directory" | "system">;

const source = /^wheelhouse\/((?:cython|pyyaml)-[\d.]+)\.tar\.gz$/i;

/** It takes the source archive, the wheel's path, and the release's name. */
const repack = String.raw`
import os, re, sys, tarfile, zipfile
source, wheel, release = sys.argv[1:]
wanted = re.compile(r"[^/]+/(?:lib/(?=_?yaml/)|(?=Cython/|pyximport/|cython\.py$))(.+)")
info = release + ".dist-info/"
os.makedirs(os.path.dirname(wheel), exist_ok=True)
with tarfile.open(source) as archive, zipfile.ZipFile(wheel + ".partial", "w") as output:
    for member in archive:
        match = wanted.fullmatch(member.name)
        if member.isfile() and match:
            output.writestr(match[1], archive.extractfile(member).read())
        elif member.name.split("/")[1:] == ["PKG-INFO"]:
            output.writestr(info + "METADATA", archive.extractfile(member).read())
    output.writestr(info + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    output.writestr(info + "RECORD", "".join(name + ",,\n" for name in output.namelist() + [info + "RECORD"]))
os.rename(wheel + ".partial", wheel)
`;

/**
 * layer:basic brings a Cython that is too old to build PyYAML for Python 3.13. Both work as plain Python, so pip is offered
 * them as wheels that are made of the charm's own sources. Returns the directory with those, if there are any.
 */
export async function offerPlainWheels(
  { directory, system }: Place,
  paths: readonly string[],
  python: string,
): Promise<string | undefined> {
  const wheels = join(directory.path, "wheels");
  const releases = paths.flatMap((path) => source.exec(path)?.[1] ?? []);
  for (const release of releases) {
    const wheel = join(wheels, `${release}-py3-none-any.whl`);
    const archive = join(directory.charm, "wheelhouse", `${release}.tar.gz`);
    // If the archive is damaged, pip says so in the hook.
    if (system.modeOf(wheel) === undefined)
      await system.run([python, "-I", "-c", repack, archive, wheel, release], { mayFail: true });
  }
  return releases.length > 0 ? wheels : undefined;
}

/**
 * Returns the variables that have the charm make its venv with this Python. Its hooks still start under the machine's own,
 * which has the libraries that they need until then. The charm would keep a venv that a failed try has made with that one.
 */
export async function buildVenvWith({ directory, system }: Place, python: string): Promise<Record<string, string>> {
  const venv = join(directory.path, ".venv");
  const isInUse = system.modeOf(join(directory.charm, "wheelhouse/.bootstrapped")) !== undefined;
  if (!isInUse && !system.list(join(venv, "lib")).includes(basename(python))) await system.remove(venv);
  return { VIRTUALENV_TRY_FIRST_WITH: python };
}
