import { debianKeyring } from "./packages/debian-keyring.ts";

/** Debian 13, from which come the local machines' image and some of the programs that packages give. */
export const debianArchive = {
  suite: "trixie",
  url: "http://deb.debian.org/debian",
  securityUrl: "http://deb.debian.org/debian-security",
  keyring: debianKeyring,
} as const;
