import { existsSync } from "node:fs";
import { chmod, mkdir, readdir, rename, rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { hostArchitecture } from "../../artifacts/catalog.ts";
import { debianArchive } from "../../artifacts/debian-archive.ts";
import type { Progress } from "../../artifacts/download.ts";
import { KeelsonError, messageOf } from "../../basics/errors.ts";
import { searchPath } from "../../host/paths.ts";
import { sha256 } from "../../system/digest.ts";
import { withLock } from "../../system/file-lock.ts";
import { writeAtomically } from "../../system/files.ts";
import { run } from "../../system/processes/run.ts";
import { machineRecipe, type Recipe } from "./recipe.ts";

export function imagePath(cache: string, recipe = machineRecipe): string {
  return join(
    cache,
    "machines",
    `${recipe.suite}-${hostArchitecture()}-${sha256(JSON.stringify(recipe)).slice(0, 12)}`,
  );
}

/** Runs a command in namespaces of its own, so that whatever kills it takes its mounts and children too. */
export const contained = [
  "setpriv",
  "--pdeathsig=KILL",
  "unshare",
  "--mount",
  "--pid",
  "--fork",
  "--kill-child",
  "--mount-proc",
] as const;

const { url, securityUrl, keyring } = debianArchive;

const sourcesOf = ({ suite }: Recipe): string => `deb ${url} ${suite} main
deb ${url} ${suite}-updates main
deb ${securityUrl} ${suite}-security main
`;

/** The work directory is shown as /mnt, since debootstrap cannot take a path with white space. */
const enter = 'umask 022; mount --bind "$1" /mnt; shift';

/**
 * Makes the smallest system that has apt. Every suite's script is a link to `sid`, which an old debootstrap has too. From
 * Debian 13 on a package holds the links into /usr, and an old debootstrap fails if it has made them first.
 */
function baseSystem({ suite }: Recipe): string[] {
  const layout = suite === "bookworm" ? "--merged-usr" : "--no-merged-usr";
  const flags = ["--variant=minbase", `--arch=${hostArchitecture()}`, "--keyring=/mnt/keyring.gpg", layout];
  return ["debootstrap", ...flags, "--cache-dir=/mnt/packages", suite, "/mnt/root", url, "sid"];
}

/** debootstrap reads only one archive, so the image's own apt installs the rest, with the security updates. */
const installation = `root=/mnt/root
rm -f $root/etc/unsupported-skip-usrmerge-conversion $root/etc/apt/sources.list.d/*
cp /etc/hosts $root/etc/hosts
cp /mnt/sources.list $root/etc/apt/sources.list
printf '#!/bin/sh\\nexit 101\\n' >$root/usr/sbin/policy-rc.d
chmod 755 $root/usr/sbin/policy-rc.d
mount -t proc proc $root/proc
mount --bind /mnt/packages $root/var/cache/apt/archives
unset TMPDIR
export PATH=${searchPath} LC_ALL=C DEBIAN_FRONTEND=noninteractive
apt() { chroot $root apt-get --quiet --yes -o Acquire::Retries=3 -o Acquire::Languages=none -o Dpkg::Use-Pty=0 "$@"; }
apt update --error-on=any
apt upgrade --with-new-pkgs --no-install-recommends -o Dpkg::Options::=--force-unsafe-io "$@"
rm -f $root/etc/hosts $root/usr/sbin/policy-rc.d $root/var/lib/apt/lists/*_* $root/var/cache/apt/*.bin`;

/** What a line from debootstrap or apt says is being done, if it is about a package. */
export function stepOf(line: string): string | undefined {
  const [, fetched] = /^(?:I: Retrieving|Get:\d+ \S+ \S+ \S+) ([a-z][\w+.-]*) (?:\d|all|amd64|arm64)/.exec(line) ?? [];
  if (fetched) return `retrieving ${fetched}`;
  const [, step, name] =
    /^(?:I: )?(Extracting|Unpacking|Configuring|Setting up) ([a-z][\w+.-]*?)(?::\w+)?(?: \(|\.\.\.$)/.exec(line) ?? [];
  return step && `${step.toLowerCase()} ${name}`;
}

async function bootstrap(recipe: Recipe, work: string, progress: Progress): Promise<void> {
  const onLine = (line: string): void => {
    const step = stepOf(line);
    if (step) progress.report(`building the machine image, which takes about a minute: ${step}`);
  };
  const runInWork = (script: string, args: readonly string[]): Promise<unknown> =>
    run([...contained, "sh", "-ec", `${enter}\n${script}`, "sh", work, ...args], {
      onLine,
      signal: progress.signal,
      timeout: 3_600_000,
    });
  await writeFile(join(work, "keyring.gpg"), keyring);
  await writeFile(join(work, "sources.list"), sourcesOf(recipe));
  try {
    await runInWork('exec "$@"', baseSystem(recipe));
    await runInWork(installation, recipe.packages);
  } catch (error) {
    progress.signal.throwIfAborted();
    throw new KeelsonError(
      "failed",
      `could not build the machine image: ${messageOf(error)}`,
      `It needs ${url}, directly or through \`http_proxy\`, and 1 GB in KEELSON_CACHE.`,
    );
  }
}

async function customize(recipe: Recipe, root: string): Promise<void> {
  const units = join(root, "etc/systemd/system");
  for (const name of recipe.masked) {
    await rm(join(units, name), { force: true });
    await symlink("/dev/null", join(units, name));
  }
  for (const name of recipe.disabled) await rm(join(units, name), { force: true });
  for (const [path, content] of Object.entries(recipe.files)) await writeAtomically(join(root, path), content, 0o644);
  await rm(join(root, "var/lib/dbus/machine-id"), { force: true });
  const archives = join(root, "var/cache/apt/archives");
  for (const name of await readdir(archives)) if (name.endsWith(".deb")) await rm(join(archives, name));
  await chmod(root, 0o755);
}

/** Builds the image once for a cache. A build that was interrupted keeps the packages that it had downloaded. */
export async function ensureImage(cache: string, progress: Progress, recipe = machineRecipe): Promise<void> {
  const image = imagePath(cache, recipe);
  if (existsSync(image)) return;
  const onWait = (): void => progress.report("waiting for another build of the machine image");
  await withLock(join(cache, "machines.lock"), progress.signal, onWait, async () => {
    if (existsSync(image)) return;
    const work = join(cache, "machines", "building");
    const root = join(work, "root");
    progress.report("building the machine image, which takes about a minute");
    await rm(root, { recursive: true, force: true });
    // The image holds setuid programs, which other users of this machine must not reach.
    await mkdir(join(cache, "machines"), { recursive: true, mode: 0o700 });
    await mkdir(join(work, "packages"), { recursive: true });
    await bootstrap(recipe, work, progress);
    await customize(recipe, root);
    await run(["sync", "--file-system", root]);
    await rename(root, image);
    await rm(work, { recursive: true });
  });
}
