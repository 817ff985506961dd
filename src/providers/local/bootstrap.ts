/** Installs a recipe's packages in a new Debian root, with this machine's apt where it has one and else with debootstrap. */
import { mkdir, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { hostArchitecture } from "../../artifacts/catalog.ts";
import { debianArchive } from "../../artifacts/debian-archive.ts";
import type { Progress } from "../../artifacts/download.ts";
import { withApt } from "../../artifacts/packages/apt.ts";
import { searchPath } from "../../host/paths.ts";
import { findProgram } from "../../system/files.ts";
import { contained } from "../../system/processes/contained.ts";
import { run } from "../../system/processes/run.ts";
import { shellLine } from "../../system/processes/shell.ts";
import type { Recipe } from "./recipe.ts";

/** Both check Debian's signatures. apt takes about half the time, and debootstrap runs on any distribution. */
export type Bootstrapper = "apt" | "debootstrap";

/** Debian 12's packages do not hold the links into /usr, so its images need debootstrap, which makes them. */
export function bootstrapperFor({ suite }: Recipe): Bootstrapper {
  return suite === debianArchive.suite && findProgram("apt-get") && findProgram("dpkg-deb") ? "apt" : "debootstrap";
}

const { url, securityUrl, keyring } = debianArchive;
const timeout = 3_600_000;

const sourcesOf = ({ suite }: Recipe, type = "deb"): string => `${type} ${url} ${suite} main
${type} ${url} ${suite}-updates main
${type} ${securityUrl} ${suite}-security main
`;

/** What a line from debootstrap or apt says is being done, if it is about a package. */
export function stepOf(line: string): string | undefined {
  const [, fetched] = /^(?:I: Retrieving|Get:\d+ \S+ \S+ \S+) ([a-z][\w+.-]*) (?:\d|all|amd64|arm64)/.exec(line) ?? [];
  if (fetched) return `retrieving ${fetched}`;
  const [, step, name] =
    /^(?:I: )?(Extracting|Unpacking|Configuring|Setting up) ([a-z][\w+.-]*?)(?::\w+)?(?: \(|\.\.\.$)/.exec(line) ?? [];
  return step && `${step.toLowerCase()} ${name}`;
}

/**
 * The work directory is shown as /mnt, since debootstrap cannot take a path with white space. The system is made in
 * memory, where dpkg's thousands of waits for the disk cost nothing.
 */
const enter = `umask 022; mount --bind "$1" /mnt; shift
root=/mnt/system
mkdir -p $root
mount -t tmpfs -o mode=755,size=2g image $root
inside() { chroot $root /usr/bin/env -u TMPDIR PATH=${searchPath} LC_ALL=C DEBIAN_FRONTEND=noninteractive "$@"; }
apt() { inside apt-get --quiet --yes --no-install-recommends -o Dpkg::Use-Pty=0 "$@"; }`;

/** This lets the new system's own apt install packages, and keeps those from starting their services. */
const prepareForApt = `printf '#!/bin/sh\\nexit 101\\n' >$root/usr/sbin/policy-rc.d
chmod 755 $root/usr/sbin/policy-rc.d
mount -t proc proc $root/proc`;

const leave = `umount $root/proc
cp /mnt/sources.list $root/etc/apt/sources.list
rm -f $root/etc/hosts $root/usr/sbin/policy-rc.d $root/var/lib/apt/lists/*_*
rm -f $root/var/cache/apt/*.bin $root/var/cache/apt/archives/*.deb
cp --archive --one-file-system $root /mnt/root`;

function runScript(
  script: string,
  args: readonly string[],
  work: string,
  progress: Progress,
  cwd?: string,
): Promise<unknown> {
  const onLine = (line: string): void => {
    const step = stepOf(line);
    if (step) progress.report(step);
  };
  const command = [...contained, "sh", "-ec", [enter, script, leave].join("\n"), "sh", work, ...args];
  return run(command, { cwd, onLine, signal: progress.signal, timeout });
}

/**
 * Debian's essential packages, which are the script's arguments, work as soon as they are extracted. Their own dpkg then
 * installs them properly, and their apt installs all the others in the right order.
 */
const installDownloads = `for package; do dpkg-deb --extract "archives/$package" $root; done
for device in null:3 zero:5 full:7 random:8 urandom:9; do mknod -m 666 $root/dev/\${device%:*} c 1 \${device#*:}; done
mknod -m 666 $root/dev/tty c 5 0
mkdir $root/dev/pts $root/dev/shm
ln -s /proc/self/fd $root/dev/fd
for stream in stdin:0 stdout:1 stderr:2; do ln -s fd/\${stream#*:} $root/dev/\${stream%:*}; done
touch $root/etc/fstab $root/var/lib/dpkg/status $root/var/lib/dpkg/available
mv archives/*.deb $root/tmp
inside sh -ec 'cd /tmp; dpkg --force-depends --install "$@" 2>&1; rm "$@"' sh "$@"
${prepareForApt}
apt install $(cd $root; printf '/%s ' tmp/*.deb)
rm $root/tmp/*.deb`;

/** Several packages provide the awk that the essential ones need. */
const essentials = ["?essential", "apt", "mawk"];
/** Every Debian system has these too. */
const required = ["login", "mount", "passwd", "tzdata"];

async function withHostApt(recipe: Recipe, work: string, progress: Progress): Promise<void> {
  const architecture = hostArchitecture();
  await withApt({ aptGet: "apt-get", archive: debianArchive }, architecture, async (apt, directory) => {
    const limits = { signal: progress.signal, timeout };
    const settings = ["-o", "Acquire::Retries=3", "-o", "Dir::Cache::archives=archives"];
    const onlyDownload = ["--download-only", "--yes", "--no-install-recommends", "--no-install-suggests"];
    const download = async (packages: readonly string[]): Promise<string[]> => {
      await apt(["install", ...onlyDownload, ...settings, ...packages], limits);
      return (await readdir(join(directory, "archives"))).filter((name) => name.endsWith(".deb"));
    };
    progress.report("retrieving Debian's packages");
    await writeFile(join(directory, "sources.list"), sourcesOf(recipe, `deb [arch=${architecture} target=Packages]`));
    await apt(["update", ...settings], limits);
    const files = await download(essentials);
    await download([...essentials, ...required, ...recipe.packages]);
    // base-passwd goes first, since it brings the users to whom the others give files.
    const isFirst = (name: string): boolean => name.startsWith("base-passwd_");
    const ordered = [...files.filter(isFirst), ...files.filter((name) => !isFirst(name))];
    await runScript(installDownloads, ordered, work, progress, directory);
  });
}

/** debootstrap reads only one archive, so the image's own apt installs the rest, with the security updates. */
const installFromArchive = `rm -f $root/etc/unsupported-skip-usrmerge-conversion $root/etc/apt/sources.list.d/*
cp /etc/hosts $root/etc/hosts
cp /mnt/sources.list $root/etc/apt/sources.list
${prepareForApt}
mount --bind /mnt/packages $root/var/cache/apt/archives
apt -o Acquire::Retries=3 -o Acquire::Languages=none update --error-on=any
apt -o Acquire::Retries=3 upgrade --with-new-pkgs "$@"
umount $root/var/cache/apt/archives`;

/**
 * Every suite's script is a link to `sid`, which an old debootstrap has too. From Debian 13 on a package holds the links
 * into /usr, and an old debootstrap fails if it has made them first. A build that was interrupted keeps its downloads.
 */
async function withDebootstrap(recipe: Recipe, work: string, progress: Progress): Promise<void> {
  const layout = recipe.suite === "bookworm" ? "--merged-usr" : "--no-merged-usr";
  const flags = ["--variant=minbase", `--arch=${hostArchitecture()}`, "--keyring=/mnt/keyring.gpg", layout];
  const command = ["debootstrap", ...flags, "--cache-dir=/mnt/packages", recipe.suite, "/mnt/system", url, "sid"];
  await mkdir(join(work, "packages"), { recursive: true });
  await writeFile(join(work, "keyring.gpg"), keyring);
  await runScript(`${shellLine(command)}\n${installFromArchive}`, recipe.packages, work, progress);
}

/** Makes the folder `root` in the work directory. */
export async function bootstrap(
  recipe: Recipe,
  bootstrapper: Bootstrapper,
  work: string,
  progress: Progress,
): Promise<void> {
  await writeFile(join(work, "sources.list"), sourcesOf(recipe));
  await (bootstrapper === "apt" ? withHostApt : withDebootstrap)(recipe, work, progress);
}
