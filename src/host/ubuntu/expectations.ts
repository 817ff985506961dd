/** What charms take for granted because every Ubuntu server has it. */

const program = (name: string): string[] => [`/usr/bin/${name}`, `/usr/sbin/${name}`, `/bin/${name}`, `/sbin/${name}`];
const library = (name: string): string[] => [`/usr/lib/python3/dist-packages/${name}`];

/** A package is wanted only if none of its files is there, since a host may have them from a rival package. */
export const expectedPackages: Readonly<Record<string, readonly string[]>> = {
  python3: program("python3"),
  "python3-jinja2": library("jinja2"),
  "python3-pkg-resources": library("pkg_resources"),
  "python3-requests": library("requests"),
  // Since Python 3.12 only setuptools has distutils, which charmhelpers and layer:basic import.
  "python3-setuptools": library("setuptools"),
  "python3-yaml": library("yaml"),
  adduser: program("adduser"),
  "bind9-dnsutils": program("dig"),
  "ca-certificates": program("update-ca-certificates"),
  cron: program("crontab"),
  curl: program("curl"),
  gpg: program("gpg"),
  "iputils-ping": program("ping"),
  logrotate: program("logrotate"),
  "lsb-release": program("lsb_release"),
  openssl: program("openssl"),
  // `deluser --remove-home` needs more of Perl than the base system has.
  perl: program("perldoc"),
  psmisc: program("killall"),
  rsync: program("rsync"),
  sudo: program("sudo"),
  wget: program("wget"),
  "xz-utils": program("xz"),
};

export interface ExpectedUser {
  readonly name: string;
  readonly flags: readonly string[];
}

/** Charms give files to these users and run programs as them. They have no password, no key and no rights. */
export const expectedUsers: readonly ExpectedUser[] = [
  { name: "ubuntu", flags: ["--create-home", "--shell", "/bin/bash"] },
  { name: "syslog", flags: ["--no-create-home", "--home-dir", "/nonexistent", "--shell", "/usr/sbin/nologin"] },
];

/**
 * Keelson installs these packages for itself and keeps their own services off. A charm that installs one finds it there
 * already, and counts on the service that the installation would have started.
 */
export const dormantPackages: readonly string[] = ["haproxy", "keepalived"];
