/** The commands that mend a machine, in the words of its distribution. */

export type Family = "debian" | "ubuntu" | "fedora" | "rhel" | "suse" | "arch";

const families: ReadonlyMap<string, Family> = new Map([
  ["debian", "debian"],
  ["ubuntu", "ubuntu"],
  ["fedora", "fedora"],
  ["rhel", "rhel"],
  ["centos", "rhel"],
  ["suse", "suse"],
  ["opensuse", "suse"],
  ["arch", "arch"],
]);

/** Reads `/etc/os-release`, which names a distribution and then those that it is like, the nearest first. */
export function familyOf(osRelease: string): Family | undefined {
  const field = (name: string): string => new RegExp(`^${name}=["']?([^"'\\n]*)`, "m").exec(osRelease)?.[1] ?? "";
  const ids = `${field("ID")} ${field("ID_LIKE")}`.split(/\s+/);
  return ids.map((id) => families.get(id)).find((family) => family !== undefined);
}

const installers = {
  debian: "apt-get install",
  ubuntu: "apt-get install",
  fedora: "dnf install",
  rhel: "dnf install",
  suse: "zypper install",
  arch: "pacman -S --needed",
} as const satisfies Record<Family, string>;

/** These are the packages that another family names otherwise than Debian does. With a path, dnf finds the package itself. */
const dnfNames = {
  iproute2: "iproute",
  gpgv: "/usr/bin/gpgv",
  wget: "/usr/bin/wget",
  runc: "/usr/bin/runc",
  "libstdc++6": "libstdc++",
  libatomic1: "libatomic",
  libseccomp2: "libseccomp",
};
const otherNames: Partial<Record<Family, Readonly<Record<string, string>>>> = {
  fedora: dnfNames,
  rhel: dnfNames,
  suse: { gpgv: "gpg2" },
  arch: { gpgv: "gnupg", "libstdc++6": "gcc-libs", libatomic1: "gcc-libs", libseccomp2: "libseccomp" },
};

const rhelNotes: ReadonlyMap<string, string> = new Map([
  ["debootstrap", "RHEL itself gets EPEL as https://docs.fedoraproject.org/en-US/epel/ says."],
  ["runc", "Version 10 has no runc of its own, so first add Docker's repository, whose containerd.io has one."],
]);

/** Takes packages by their Debian names. */
export function installHint(family: Family | undefined, packages: readonly string[]): string {
  const names = [...new Set(packages.map((name) => (family && otherNames[family]?.[name]) ?? name))];
  if (!family) return `Install what your distribution has for Debian's ${names.join(", ")}.`;
  const install = `${installers[family]} ${names.join(" ")}`;
  if (family !== "rhel") return `Run \`${install}\`.`;
  const epel = packages.includes("debootstrap") ? "dnf install epel-release && " : "";
  const notes = packages.flatMap((name) => rhelNotes.get(name) ?? []);
  return [`Run \`${epel}${install}\`.`, ...new Set(notes)].join(" ");
}

const moduleHints = {
  debian: "Run `apt-get install --reinstall linux-image-$(uname -r)`.",
  ubuntu: "Run `apt-get install linux-modules-$(uname -r) linux-modules-extra-$(uname -r)`.",
  fedora: "Run `dnf install kernel-modules-$(uname -r) kernel-modules-extra-$(uname -r)`.",
  rhel: "Run `dnf install kernel-modules-$(uname -r) kernel-modules-extra-$(uname -r)`.",
  suse: "Run `zypper install --force-resolution kernel-default`, and reboot.",
  arch: "Reboot, since an upgrade removes the running kernel's modules.",
} as const satisfies Record<Family, string>;

export function moduleHint(family: Family | undefined): string {
  return family ? moduleHints[family] : "Install the running kernel's modules, or boot a kernel that has them.";
}
