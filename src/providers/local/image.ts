import { existsSync } from "node:fs";
import { chmod, mkdir, readdir, rename, rm, symlink } from "node:fs/promises";
import { join } from "node:path";
import { hostArchitecture } from "../../artifacts/catalog.ts";
import type { Progress } from "../../artifacts/download.ts";
import { KeelsonError, messageOf } from "../../basics/errors.ts";
import { sha256 } from "../../system/digest.ts";
import { withLock } from "../../system/file-lock.ts";
import { writeAtomically } from "../../system/files.ts";
import { run } from "../../system/processes/run.ts";

export interface Recipe {
  readonly suite: string;
  readonly packages: readonly string[];
  readonly masked: readonly string[];
  /** Links under `/etc/systemd/system` to remove. */
  readonly disabled: readonly string[];
  readonly files: Readonly<Record<string, string>>;
}

/** What a machine's disk starts as. Changing any of it makes a new image. */
export const machineRecipe: Recipe = {
  suite: "bookworm",
  packages: [
    "systemd",
    "systemd-sysv",
    "dbus",
    "ca-certificates",
    "libstdc++6",
    "procps",
    "iproute2",
    "nftables",
    "iptables",
    "conntrack",
    "containerd",
    "runc",
    "containernetworking-plugins",
    "catatonit",
    "haproxy",
    "docker.io",
    // Juju's charms take this package for granted.
    "python3",
  ],
  /** These would act on the kernel and the devices of the machine outside, or have no use in a container. */
  masked: [
    ...["sysctl", "binfmt", "modules-load", "udevd", "udev-trigger", "timesyncd", "random-seed", "pstore"].map(
      (name) => `systemd-${name}.service`,
    ),
    ...["firstboot", "logind", "remount-fs", "repart"].map((name) => `systemd-${name}.service`),
    "systemd-udevd-control.socket",
    "systemd-udevd-kernel.socket",
    "systemd-journald-audit.socket",
    "proc-sys-fs-binfmt_misc.automount",
    "proc-sys-fs-binfmt_misc.mount",
    "dev-hugepages.mount",
    "sys-fs-fuse-connections.mount",
    "sys-kernel-debug.mount",
    "sys-kernel-tracing.mount",
    "sys-kernel-config.mount",
    "getty.target",
    "console-getty.service",
    "timers.target",
    "ldconfig.service",
    "kmod-static-nodes.service",
    "e2scrub_reap.service",
  ],
  /** Charms start these with their own configuration. */
  disabled: [
    ...["containerd", "haproxy", "docker"].map((name) => `multi-user.target.wants/${name}.service`),
    "sockets.target.wants/docker.socket",
  ],
  files: {
    "etc/systemd/system.conf.d/keelson.conf": "[Manager]\nDefaultTimeoutStopSec=10s\n",
    "etc/systemd/journald.conf.d/keelson.conf": "[Journal]\nReadKMsg=no\nAudit=no\nSystemMaxUse=128M\n",
    "etc/machine-id": "",
    "etc/hostname": "",
    "etc/resolv.conf": "",
  },
};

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

async function bootstrap(recipe: Recipe, work: string, progress: Progress): Promise<void> {
  const onLine = (line: string): void => {
    const [, step, name] =
      /^I: (Retrieving|Extracting|Unpacking|Configuring) ([a-z][\w+.-]*?)(?: \d|\.\.\.$)/.exec(line) ?? [];
    if (step) progress.report(`building the machine image, which takes about a minute: ${step.toLowerCase()} ${name}`);
  };
  const flags = [
    "--variant=minbase",
    "--force-check-gpg",
    "--cache-dir=/mnt/packages",
    `--include=${recipe.packages.join(",")}`,
  ];
  // debootstrap cannot take a path with white space, and the controller's umask is not the one for a root file system.
  const script = 'umask 022; mount --bind "$1" /mnt; shift; exec debootstrap "$@"';
  try {
    await run([...contained, "sh", "-ec", script, "sh", work, ...flags, recipe.suite, "/mnt/root"], {
      onLine,
      signal: progress.signal,
      timeout: 3_600_000,
    });
  } catch (error) {
    progress.signal.throwIfAborted();
    throw new KeelsonError(
      "failed",
      `could not build the machine image: ${messageOf(error)}`,
      "It needs Debian's archive, its keyring (debian-archive-keyring), and 1 GB in KEELSON_CACHE.",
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
