/**
 * A reactive charm builds its libraries on the machine, from the sources in its `wheelhouse`. layer:basic puts a Cython
 * there that is too old to build PyYAML for Python 3.13. Both work as plain Python, so pip is offered them as wheels
 * that are made of the charm's own sources, with nothing compiled.
 */

import { join } from "node:path";
import type { UnitRuntime } from "../../unit-runtime/unit-runtime.ts";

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

/** Returns the directory that pip is to look in, if the charm has such sources. */
export async function offerPlainWheels(
  { directory, system }: Pick<UnitRuntime, "directory" | "system">,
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
