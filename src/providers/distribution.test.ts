import { expect, test } from "vitest";
import { familyOf, installHint, moduleHint } from "./distribution.ts";

test.each([
  ["debian", 'VERSION_ID="13"\nID=debian\n'],
  ["ubuntu", "ID=ubuntu\nID_LIKE=debian\n"],
  ["ubuntu", 'ID=linuxmint\nID_LIKE="ubuntu debian"\n'],
  ["fedora", "ID=fedora\n"],
  ["rhel", 'ID="rocky"\nID_LIKE="rhel centos fedora"\n'],
  ["suse", 'ID="opensuse-tumbleweed"\nID_LIKE="opensuse suse"\n'],
  ["arch", "ID='manjaro'\nID_LIKE=arch\n"],
  [undefined, "ID=constructor\n"],
  [undefined, ""],
])("%s is known by %j", (family, osRelease) => {
  expect(familyOf(osRelease)).toBe(family);
});

test.each([
  ["ubuntu", "Run `apt-get install iproute2 debootstrap gpgv`."],
  ["fedora", "Run `dnf install iproute debootstrap /usr/bin/gpgv`."],
  ["rhel", "Run `dnf install epel-release && dnf install iproute debootstrap /usr/bin/gpgv`."],
  ["suse", "Run `zypper install iproute2 debootstrap gpg2`."],
  ["arch", "Run `pacman -S --needed iproute2 debootstrap gnupg`."],
  [undefined, "Install what your distribution has for Debian's iproute2, debootstrap, gpgv."],
])("%s is told its own command and names", (family, hint) => {
  expect(installHint(family, ["iproute2", "debootstrap", "gpgv", "iproute2"])).toContain(hint);
});

test("the RHEL family is sent to the package that has its bridge filter", () => {
  expect(moduleHint("rhel")).toContain("kernel-modules-extra-$(uname -r)");
});

test("the RHEL family is told where runc is to be had, since version 10 has dropped it", () => {
  expect(installHint("rhel", ["runc"])).toMatch(/^Run `dnf install \/usr\/bin\/runc`. .*Docker's repository/);
  expect(installHint("fedora", ["runc"])).toBe("Run `dnf install /usr/bin/runc`.");
});
