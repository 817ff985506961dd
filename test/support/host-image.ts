/**
 * What the SSH test hosts are made from: a Debian root with sshd and nothing of a cluster's, and a small apt repository
 * with the packages that Keelson will ask them for. Making these needs the network, so it is done before the tests.
 */
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expectedPackages } from "../../src/host/ubuntu/expectations.ts";
import { ensureImage, imagePath } from "../../src/providers/local/image.ts";
import { commonFiles, machineRecipe, unfitForContainers } from "../../src/providers/local/recipe.ts";
import { sha256 } from "../../src/system/digest.ts";
import { cacheDirectory } from "../../src/system/home.ts";
import { run } from "../../src/system/processes/run.ts";

/** As on a stock server, /tmp is a tmpfs. */
const recipe = {
  ...machineRecipe,
  packages: ["systemd", "systemd-sysv", "dbus", "libstdc++6", "iproute2", "procps", "kmod", "openssh-server", "sudo"],
  masked: unfitForContainers,
  disabled: [],
  files: commonFiles,
};

const tools = ["conntrack", "e2fsprogs", "haproxy", "iproute2", "iptables", "nftables", "procps"];
/** What the repository offers to each kind of host. Kubernetes gets its runtime from the controller, so it is offered none. */
const offers = {
  kubernetes: [...tools, "keepalived"],
  swarm: [...tools, "docker.io", "docker-cli"],
  charms: [...tools, "docker.io", "docker-cli", ...Object.keys(expectedPackages), "hello"],
  firewalls: ["firewalld", "ufw", "iptables", "nftables"],
  firstRelease: [...tools, "containerd", "runc", "containernetworking-plugins", "catatonit"],
};

export const hostImage = imagePath(cacheDirectory(), recipe);

export function packageDirectory(offer) {
  return `${hostImage}-packages-${sha256(offers[offer].join()).slice(0, 8)}`;
}

/** This machine's apt, with the image's sources and its list of what is installed. */
export async function download(work, names, { image = hostImage, recommends = false } = {}) {
  for (const name of ["lists/partial", "archives/partial"]) mkdirSync(join(work, name), { recursive: true });
  const settings = {
    "Dir::State::status": join(image, "var/lib/dpkg/status"),
    "Dir::State::lists": join(work, "lists"),
    "Dir::State::extended_states": join(work, "states"),
    "Dir::Cache": work,
    "Dir::Etc::sourcelist": join(image, "etc/apt/sources.list"),
    "Dir::Etc::sourceparts": "-",
    "Dir::Etc::trustedparts": join(image, "etc/apt/trusted.gpg.d"),
    "APT::Install-Recommends": `${recommends}`,
    "Debug::NoLocking": "true",
    "APT::Sandbox::User": "root",
  };
  const apt = ["apt-get", "-qq", ...Object.entries(settings).flatMap(([name, value]) => ["-o", `${name}=${value}`])];
  await run([...apt, "update"], { timeout: 600_000 });
  await run([...apt, "install", "--reinstall", "--download-only", "--yes", ...names], {
    timeout: 1_800_000,
  });
}

export async function publish(archives, directory) {
  const entries = [];
  for (const found of readdirSync(archives).filter((name) => name.endsWith(".deb"))) {
    const name = found.replace(/[^\w.-]/g, "-");
    const path = join(archives, name);
    renameSync(join(archives, found), path);
    const { stdout } = await run(["dpkg-deb", "--field", path]);
    entries.push(`${stdout}Filename: ./${name}\nSize: ${statSync(path).size}\nSHA256: ${sha256(readFileSync(path))}\n`);
  }
  writeFileSync(join(archives, "Packages"), entries.join("\n"));
  renameSync(archives, directory);
}

export async function prepareHostImage(report) {
  // Local machines' images come from apt here, so this is what tests the way that other distributions take.
  await ensureImage(cacheDirectory(), { signal: new AbortController().signal, report }, recipe, "debootstrap");
  const work = `${hostImage}-packages.partial`;
  for (const [offer, names] of Object.entries(offers)) {
    if (existsSync(packageDirectory(offer))) continue;
    report("downloading the test hosts' packages");
    await download(work, names);
    await publish(join(work, "archives"), packageDirectory(offer));
  }
  rmSync(work, { recursive: true, force: true });
}
