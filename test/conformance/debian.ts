/** Debian's packages, unpacked in one tree from which the images take only the programs that they run. */
import { mkdir, readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { hostArchitecture } from "../../src/artifacts/catalog.ts";
import { debianArchive } from "../../src/artifacts/debian-archive.ts";
import { withApt } from "../../src/artifacts/packages/apt.ts";
import { sha256 } from "../../src/system/digest.ts";
import { run } from "../../src/system/processes/run.ts";
import { makeOnce } from "../mirror/make-once.ts";
import { mirrorDirectory } from "../mirror/places.ts";

const packages = ["base-files", "bind9-dnsutils", "busybox", "curl", "libc-bin", "netcat-openbsd", "nginx", "openssl"];

const tree = join(mirrorDirectory, `${debianArchive.suite}-${sha256(packages.join()).slice(0, 12)}`);

const selfSigned =
  `openssl req -x509 -config /etc/ssl/openssl.cnf -newkey rsa:2048 -noenc -days 36500 -subj /CN=localhost
  -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -keyout /localhost.key -out /localhost.crt`.split(/\s+/);

export async function unpackDebian() {
  await makeOnce(tree, async (output) => {
    console.error("setup: unpacking Debian's packages for the conformance images");
    await withApt({ aptGet: "apt-get", archive: debianArchive }, hostArchitecture(), async (apt, directory) => {
      const archives = join(directory, "archives");
      const unlimited = { timeout: 0 };
      await mkdir(join(archives, "partial"), { recursive: true });
      await apt(["update"], unlimited);
      await apt(["install", "--download-only", "--no-install-recommends", ...packages], unlimited);
      for (const file of (await readdir(archives)).filter((name) => name.endsWith(".deb")))
        await run(["dpkg-deb", "--extract", join(archives, file), output], unlimited);
    });
    await run(["chroot", output, ...selfSigned]);
  });
}

export const debianFile = (path) => readFile(join(tree, path));

const busybox = async (...args) => (await run(["chroot", tree, "/usr/bin/busybox", ...args])).stdout;

export const applets = async () => (await busybox("--list")).trim().split("\n");

/** Returns the paths of the libraries that these programs load, and of the loader, each under /usr. */
export async function librariesOf(programs) {
  const paths = new Set<string>();
  for (const program of programs) {
    const listing = await busybox("env", "LD_TRACE_LOADED_OBJECTS=1", `/${program}`);
    if (listing.includes("not found")) throw new Error(`Debian's ${program} lacks a library:\n${listing}`);
    for (const [, path] of listing.matchAll(/\s(?:\/usr)?(\/\S+) \(0x/g)) paths.add(`usr${path}`);
  }
  return [...paths].sort();
}
