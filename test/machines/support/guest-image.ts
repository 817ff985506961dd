/**
 * What the virtual machines are made from: Debian's user-mode kernel, and a disk that holds the SSH test hosts' root with
 * what a container goes without. Making these needs the network, so it is done before the tests.
 */
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { sha256 } from "../../../src/system/digest.ts";
import { cacheDirectory } from "../../../src/system/home.ts";
import { contained } from "../../../src/system/processes/contained.ts";
import { run } from "../../../src/system/processes/run.ts";
import { hostImage } from "../../support/host-image.ts";
import { repository } from "../../support/site.ts";

const moduleBuilder = join(repository, "test/machines/support/build-modules.sh");

/** Mounts a copy of the hosts' root on `root`, in which `inside` runs commands, with the work directory as /mnt. */
const enter = `umask 022
mkdir upper work root
ln -s "$HOST_IMAGE" lower
mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work guest root
mount -t proc proc root/proc
mount --bind . root/mnt
touch root/etc/hosts
for name in hosts resolv.conf; do mount --bind -o ro /etc/$name root/etc/$name; done
unset TMPDIR
export LC_ALL=C DEBIAN_FRONTEND=noninteractive
inside() { chroot root env --chdir=/mnt "$@"; }`;

/** Debian keeps the source of every package that another was built from, so that of this very kernel is there. */
const kernelScript = `sed -n '1s/^deb /deb-src /p' root/etc/apt/sources.list >root/etc/apt/sources.list.d/sources.list
inside apt-get -qq update --error-on=any
inside apt-get -qq -o APT::Sandbox::User=root download user-mode-linux
version=$(dpkg-deb --field user-mode-linux_*.deb Built-Using | sed -E 's/.*linux \\(= ([^)]+)\\).*/\\1/')
inside apt-get -qq -o APT::Sandbox::User=root source --download-only "linux=$version"
dpkg-deb --extract user-mode-linux_*.deb package
mkdir result
mv package/usr/bin/linux.uml package/usr/lib/uml/modules result
"$MODULE_BUILDER" linux_*.orig.tar.xz "$PWD/package/usr/share/doc/user-mode-linux/config.gz" "$PWD/$(echo result/modules/*)/updates"`;

/** It has what a stock server has: udev, AppArmor, login sessions, systemd-networkd, and a resolver on its loopback. */
const diskScript = `packages="udev apparmor libpam-systemd systemd-resolved"
find root/etc/systemd/system -lname /dev/null -delete
rm root/etc/systemd/system.conf.d/keelson.conf root/etc/systemd/journald.conf.d/keelson.conf
inside apt-get -qq update --error-on=any
inside apt-get -qq install --download-only --no-install-recommends $packages
umount root/etc/hosts root/etc/resolv.conf
inside apt-get -qq install --no-install-recommends -o Dpkg::Options::=--force-unsafe-io $packages
inside systemctl enable systemd-networkd
inside systemctl mask getty.target timers.target
inside apt-get clean
rm -f root/var/lib/apt/lists/*_* root/etc/hosts root/etc/hostname root/etc/machine-id root/etc/apt/sources.list
mkdir -p root/usr/lib/modules
cp -r "$KERNEL"/modules/* root/usr/lib/modules
inside depmod "$(ls "$KERNEL/modules")"
umount root/proc root/mnt
mkdir result
mke2fs -q -t ext4 -E lazy_itable_init=0,lazy_journal_init=0 -d root result/disk 16G`;

const pathOf = (name, ...inputs) =>
  join(cacheDirectory(), "machines", `guest-${name}-${sha256(inputs.join("\n")).slice(0, 12)}`);
const kernelDirectory = pathOf("kernel", kernelScript, readFileSync(moduleBuilder, "utf8"));
const diskDirectory = pathOf("disk", diskScript, basename(kernelDirectory), basename(hostImage));

export const guestKernel = join(kernelDirectory, "linux.uml");
export const guestDisk = join(diskDirectory, "disk");

/** The script leaves what it makes in `result`. */
async function build(directory, script) {
  const work = `${directory}.partial`;
  rmSync(work, { recursive: true, force: true });
  mkdirSync(work);
  try {
    await run([...contained, "sh", "-ec", `${enter}\n${script}`], {
      cwd: work,
      env: { HOST_IMAGE: hostImage, KERNEL: kernelDirectory, MODULE_BUILDER: moduleBuilder },
      timeout: 3_600_000,
    });
    renameSync(join(work, "result"), directory);
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
}

export async function prepareGuestImage(report) {
  if (process.arch !== "x64") throw new Error("the virtual machines need amd64, as user-mode Linux has no other port");
  if (!existsSync(kernelDirectory)) {
    report("fetching the virtual machines' kernel and compiling its nftables modules, which takes a few minutes");
    await build(kernelDirectory, kernelScript);
  }
  if (!existsSync(diskDirectory)) {
    report("building the virtual machines' disk");
    await build(diskDirectory, diskScript);
  }
}
