/** What a machine's disk starts as. An image is named after its recipe, so any change here makes a new one. */

export interface Recipe {
  readonly suite: string;
  readonly packages: readonly string[];
  readonly masked: readonly string[];
  /** Links under `/etc/systemd/system` to remove. */
  readonly disabled: readonly string[];
  readonly files: Readonly<Record<string, string>>;
}

/** These would act on the kernel and the devices of the machine outside, or have no use in a container. */
export const unfitForContainers = [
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
];

/** Debian's own timers stay off one by one, so that `timers.target` can start those of users' charms at each boot. */
const stockTimers = ["apt-daily", "apt-daily-upgrade", "dpkg-db-backup", "fstrim", "systemd-tmpfiles-clean"].map(
  (name) => `${name}.timer`,
);

/** A machine's /dev is filled by runc, and nobody is there to be asked for a password. */
const needlessAtBoot = [
  "systemd-tmpfiles-setup-dev-early.service",
  "systemd-tmpfiles-setup-dev.service",
  "systemd-ask-password-console.path",
  "systemd-ask-password-wall.path",
];

/**
 * systemd runs every generator at each boot and each reload, unless an empty file hides it. These read the kernel's
 * command line, the disks and the devices, which all belong to the machine outside.
 */
const hiddenGenerators = ["debug", "getty", "gpt-auto", "hibernate-resume", "run", "ssh", "system-update", "tpm2"].map(
  (name) => `etc/systemd/system-generators/systemd-${name}-generator`,
);

/** These tell systemd that users and the journal's catalog are up to date with /usr, as the packages have left them. */
const updateStamps = ["etc/.updated", "var/.updated"];

/** Charms start these with their own configuration. */
const startedByCharms = [
  ...["containerd", "haproxy", "docker"].map((name) => `multi-user.target.wants/${name}.service`),
  "sockets.target.wants/docker.socket",
];

export const commonFiles = {
  "etc/systemd/system.conf.d/keelson.conf": "[Manager]\nDefaultTimeoutStopSec=10s\n",
  "etc/systemd/journald.conf.d/keelson.conf": "[Journal]\nReadKMsg=no\nAudit=no\nSystemMaxUse=128M\n",
  "etc/machine-id": "",
  "etc/hostname": "",
  "etc/resolv.conf": "",
};

/** Kubernetes gets its runtime from the controller. Docker is for Swarm, and brings a containerd of its own. */
export const machineRecipe: Recipe = {
  suite: "trixie",
  packages: [
    "systemd",
    "systemd-sysv",
    "dbus",
    "ca-certificates",
    "libstdc++6",
    "libatomic1",
    "procps",
    "iproute2",
    "nftables",
    "iptables",
    "conntrack",
    "haproxy",
    "keepalived",
    "docker.io",
    "docker-cli",
    // Juju's charms take these for granted. charmhelpers imports distutils, which since Python 3.12 only setuptools has.
    "python3",
    "python3-setuptools",
  ],
  // With `tmp.mount`, what a machine writes to /tmp would take the memory of the machine outside, up to half of it.
  masked: [
    ...unfitForContainers.filter((name) => name !== "timers.target"),
    ...stockTimers,
    ...needlessAtBoot,
    "tmp.mount",
  ],
  disabled: [...startedByCharms, "multi-user.target.wants/keepalived.service"],
  files: { ...commonFiles, ...Object.fromEntries([...hiddenGenerators, ...updateStamps].map((path) => [path, ""])) },
};

/** The first release's machines have no record of their recipe, and this is the one that they were made from. */
export const unrecordedRecipe: Recipe = {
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
    "python3",
  ],
  masked: unfitForContainers,
  disabled: startedByCharms,
  files: commonFiles,
};
