/**
 * Upstream's downloads, as each project's release scripts lay them out. This takes nothing from Keelson's catalog, so
 * that a mistake there fails a test.
 */
import { link, mkdir, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { sha256OfFile } from "../../src/system/files.ts";
import { run } from "../../src/system/processes/run.ts";
import { makeOnce } from "./make-once.ts";
import { downloadDirectory, programPath } from "./places.ts";
import { projects } from "./projects.ts";

const architecture = process.arch === "x64" ? "amd64" : process.arch;
const namesIn = (component, version) => projects[component](version).programs.map(({ name }) => name);

const bare = (digest) => digest;
const line = (digest, file) => `${digest}  ${file}\n`;

/** A project's list also has the downloads for other platforms. */
const listWith = (other) => (digest, file) => line("0".repeat(64), other) + line(digest, file);

/** The signature is a stand-in, as the tests have none of upstream's keys. */
const clearSigned = (format) => (digest, file) =>
  `-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n${format(digest, file)}` +
  "-----BEGIN PGP SIGNATURE-----\n\nc3RhbmQtaW4=\n-----END PGP SIGNATURE-----\n";

/**
 * Each download is either one `program`, or a tarball of the directory `top` with programs as its `members`.
 * Its digest is in the file `checksums` beside it, in this `format`.
 */
const layouts = {
  kubernetes: (version) =>
    namesIn("kubernetes", version).map((name) => ({
      directory: `dl.k8s.io/release/v${version}/bin/linux/${architecture}`,
      file: name,
      program: name,
      checksums: `${name}.sha256`,
      format: bare,
    })),

  etcd(version) {
    const top = `etcd-v${version}-linux-${architecture}`;
    return {
      directory: `github.com/etcd-io/etcd/releases/download/v${version}`,
      file: `${top}.tar.gz`,
      top,
      members: { etcd: "etcd", etcdctl: "etcdctl", etcdutl: "etcdutl" },
      checksums: "SHA256SUMS",
      format: listWith(`etcd-v${version}-darwin-amd64.zip`),
    };
  },

  containerd(version) {
    const file = `containerd-static-${version}-linux-${architecture}.tar.gz`;
    return {
      directory: `github.com/containerd/containerd/releases/download/v${version}`,
      file,
      top: "bin",
      members: Object.fromEntries(namesIn("containerd", version).map((name) => [name, name])),
      checksums: `${file}.sha256sum`,
      format: line,
    };
  },

  runc: (version) => ({
    directory: `github.com/opencontainers/runc/releases/download/v${version}`,
    file: `runc.${architecture}`,
    program: "runc",
    checksums: "runc.sha256sum",
    format: clearSigned(listWith("runc.386")),
  }),

  cni(version) {
    const file = `cni-plugins-linux-${architecture}-v${version}.tgz`;
    return {
      directory: `github.com/containernetworking/plugins/releases/download/v${version}`,
      file,
      top: ".",
      members: Object.fromEntries(namesIn("cni", version).map((name) => [name.replace("cni-", ""), name])),
      checksums: `${file}.sha256`,
      format: line,
    };
  },

  helm(version) {
    const file = `helm-v${version}-linux-${architecture}.tar.gz`;
    const top = `linux-${architecture}`;
    return {
      directory: "get.helm.sh",
      file,
      top,
      members: { helm: "helm" },
      checksums: `${file}.sha256sum`,
      format: line,
    };
  },

  node(version) {
    const top = `node-v${version}-linux-${process.arch}`;
    return {
      directory: `nodejs.org/dist/v${version}`,
      file: `${top}.tar.gz`,
      top,
      members: { "bin/node": "node" },
      checksums: "SHASUMS256.txt",
      format: listWith(`node-v${version}-aix-ppc64.tar.gz`),
    };
  },
};

async function writeTarball(output, top, members, version) {
  const tree = join(dirname(output), "tree");
  for (const [member, program] of Object.entries(members)) {
    await mkdir(dirname(join(tree, top, member)), { recursive: true });
    await symlink(programPath(program, version), join(tree, top, member));
  }
  const flags = ["--dereference", "--use-compress-program=gzip --fast", `--directory=${tree}`];
  await run(["tar", "--create", `--file=${output}`, ...flags, top], { timeout: 0 });
}

/** Lays out the downloads of a component that has been built. CoreDNS and pause have none, as they come in images. */
export async function publishDownloads(component, version) {
  for (const download of [layouts[component]?.(version) ?? []].flat()) {
    const { directory, file, program, top, members, checksums, format } = download;
    const path = join(downloadDirectory, directory, file);
    await makeOnce(path, (output) =>
      program ? link(programPath(program, version), output) : writeTarball(output, top, members, version),
    );
    await makeOnce(join(dirname(path), checksums), async (output) =>
      writeFile(output, format(await sha256OfFile(path), basename(path))),
    );
  }
}
