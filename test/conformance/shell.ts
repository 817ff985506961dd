/**
 * The images' shell is BusyBox's, compiled as its makers published it. The tests compare its messages, so no other shell
 * will do. They also look for variables with names such as `data-1`, which Debian's build of it drops.
 */
import { readdir, readFile, rename, writeFile } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { dirname, join } from "node:path";
import { hostArchitecture } from "../../src/artifacts/catalog.ts";
import { debianArchive } from "../../src/artifacts/debian-archive.ts";
import { withApt } from "../../src/artifacts/packages/apt.ts";
import { run } from "../../src/system/processes/run.ts";
import { makeOnce } from "../mirror/make-once.ts";
import { programPath } from "../mirror/places.ts";

const unlimited = { timeout: 0 };

/** These are the shell's usual features, and no other applet. */
const features = `STATIC LFS LONG_OPTS SH_IS_ASH ASH ASH_INTERNAL_GLOB ASH_BASH_COMPAT ASH_JOB_CONTROL ASH_ALIAS
  ASH_RANDOM_SUPPORT ASH_ECHO ASH_PRINTF ASH_TEST ASH_GETOPTS ASH_CMDCMD FEATURE_SH_MATH FEATURE_SH_MATH_64
  FEATURE_FANCY_ECHO FEATURE_TEST_64`.split(/\s+/);

/** A source package of Debian's holds the makers' own archive, apart from Debian's patches. */
async function unpackSource(destination) {
  await withApt({ aptGet: "apt-get", archive: debianArchive }, hostArchitecture(), async (apt, directory) => {
    await writeFile(join(directory, "sources.list"), `deb-src ${debianArchive.url} ${debianArchive.suite} main\n`);
    await apt(["update"], unlimited);
    await apt(["source", "--download-only", "busybox"], unlimited);
    const archive = (await readdir(directory)).find((name) => /\.orig\.tar\.\w+$/.test(name));
    const unpack = ["tar", "--extract", "--strip-components=1", `--file=${join(directory, archive)}`];
    await run(unpack, { cwd: destination, ...unlimited });
  });
}

/** Returns the program's path. The first call needs an uplink. */
export async function buildShell() {
  const path = programPath("busybox-sh", debianArchive.suite);
  await makeOnce(path, async (output) => {
    console.error("setup: compiling BusyBox's shell for the conformance images");
    const source = dirname(output);
    const make = (target) => run(["make", `--jobs=${availableParallelism()}`, target], { cwd: source, ...unlimited });
    await unpackSource(source);
    await make("allnoconfig");
    const configuration = join(source, ".config");
    const turnOn = (line, name) => (features.includes(name) ? `CONFIG_${name}=y` : line);
    const text = await readFile(configuration, "utf8");
    await writeFile(configuration, text.replace(/^# CONFIG_(\w+) is not set$/gm, turnOn));
    await make("busybox");
    await rename(join(source, "busybox"), output);
  });
  return path;
}
