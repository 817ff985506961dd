/** Where each program and each image comes from. */

import { KeelsonError } from "../basics/errors.ts";
import { compareVersions } from "../basics/versions.ts";
import type { Architecture } from "../model/state/entities.ts";
import { isBuiltImage, pauseImage } from "../releases/images.ts";
import { packagedVersions, releases } from "../releases/releases.ts";

export interface Release {
  readonly url: string;
  /**
   * The URL of the project's published SHA-256, which is alone in its file or in a list by file name. Only a small
   * document for which its project publishes none may lack this.
   */
  readonly checksums?: string;
  /** The program's path in the download, if that is a tarball. */
  readonly member?: string;
}

export interface DebianPackage {
  readonly name: string;
  /** The program's path in the package. */
  readonly member: string;
}

/** One version of a program, with each place that has that version. */
export interface Program {
  readonly id: string;
  readonly name: string;
  readonly version: string;
  readonly release?: Release;
  /** The conda-forge package that has the program as `bin/<name>`. */
  readonly condaPackage?: string;
  readonly debianPackage?: DebianPackage;
}

/** One version of an image. */
export interface CatalogImage {
  readonly id: string;
  /** This is the image's full name, with its registry and its tag. */
  readonly reference: string;
  /** An image that no registry has is built from this one program, which it starts with these arguments. */
  readonly build?: { readonly program: Program; readonly arguments: readonly string[] };
}

/** Where any version of one program comes from. An add-on declares this for each program of its own. */
export interface ProgramSource extends Pick<Program, "name" | "condaPackage"> {
  release(version: string, architecture: Architecture): Release;
}

/** Where any version of the artifact `<name>-image` comes from. An add-on declares this for each image of its own. */
export interface ImageSource {
  readonly name: string;
  /** Returns the image's full name. It is pulled, unless that is the name of an image that Keelson builds. */
  reference(version: string): string;
  /** An image that Keelson builds holds the same version of this static program. */
  readonly program?: ProgramSource;
}

/** The programs and images that the catalog does not know by itself. */
export interface AddonSources {
  readonly programs: readonly ProgramSource[];
  readonly images: readonly ImageSource[];
}

type Places = Pick<Program, "release" | "condaPackage" | "debianPackage">;
type Locator = (name: string, version: string, architecture: Architecture) => Places;

export function hostArchitecture(): Architecture {
  if (process.arch === "x64") return "amd64";
  if (process.arch === "arm64") return "arm64";
  throw new KeelsonError("failed", `Keelson has no programs for ${process.arch}`, "Use an amd64 or arm64 machine.");
}

const onGitHub = (repository: string, version: string): string =>
  `https://github.com/${repository}/releases/download/v${version}`;

const kubernetes =
  (condaPackage: string): Locator =>
  (name, version, architecture) => {
    const url = `https://dl.k8s.io/release/v${version}/bin/linux/${architecture}/${name}`;
    const isPackaged = releases.some(({ minor, packages }) => packages && version.startsWith(`${minor}.`));
    return { release: { url, checksums: `${url}.sha256` }, condaPackage: isPackaged ? condaPackage : undefined };
  };

const etcd: Locator = (name, version, architecture) => {
  const base = onGitHub("etcd-io/etcd", version);
  const stem = `etcd-v${version}-linux-${architecture}`;
  const debianPackage = { name: name === "etcdctl" ? "etcd-client" : "etcd-server", member: `usr/bin/${name}` };
  return {
    release: { url: `${base}/${stem}.tar.gz`, checksums: `${base}/SHA256SUMS`, member: `${stem}/${name}` },
    // conda-forge ends at 3.4, which only clusters that have yet to move still run.
    condaPackage: compareVersions(version, "3.5") < 0 ? "etcd" : undefined,
    debianPackage: version === packagedVersions.etcd ? debianPackage : undefined,
  };
};

/** The static build runs on any distribution, where the usual one needs a recent glibc. */
const containerd: Locator = (name, version, architecture) => {
  const url = `${onGitHub("containerd/containerd", version)}/containerd-static-${version}-linux-${architecture}.tar.gz`;
  const debianPackage = { name: "containerd", member: `usr/bin/${name}` };
  return {
    release: { url, checksums: `${url}.sha256sum`, member: `bin/${name}` },
    debianPackage: version === packagedVersions.containerd ? debianPackage : undefined,
  };
};

const runc: Locator = (_name, version, architecture) => {
  const base = onGitHub("opencontainers/runc", version);
  return {
    release: { url: `${base}/runc.${architecture}`, checksums: `${base}/runc.sha256sum` },
    debianPackage: version === packagedVersions.runc ? { name: "runc", member: "usr/sbin/runc" } : undefined,
  };
};

const cniPlugin: Locator = (name, version, architecture) => {
  const plugin = name.slice("cni-".length);
  const url = `${onGitHub("containernetworking/plugins", version)}/cni-plugins-linux-${architecture}-v${version}.tgz`;
  const debianPackage = { name: "containernetworking-plugins", member: `usr/lib/cni/${plugin}` };
  return {
    release: { url, checksums: `${url}.sha256`, member: plugin },
    debianPackage: version === packagedVersions.cni ? debianPackage : undefined,
  };
};

const node: Locator = (_name, version, architecture) => {
  const base = `https://nodejs.org/dist/v${version}`;
  const stem = `node-v${version}-linux-${architecture === "amd64" ? "x64" : "arm64"}`;
  return {
    release: { url: `${base}/${stem}.tar.gz`, checksums: `${base}/SHASUMS256.txt`, member: `${stem}/bin/node` },
  };
};

const locators = new Map<string, Locator>([
  ["kube-apiserver", kubernetes("kubernetes-server")],
  ["kube-controller-manager", kubernetes("kubernetes-server")],
  ["kube-scheduler", kubernetes("kubernetes-server")],
  ["kubelet", kubernetes("kubernetes-node")],
  // Only the benchmark uses kubeadm.
  ["kubeadm", kubernetes("kubernetes-node")],
  ["kube-proxy", kubernetes("kubernetes-node")],
  ["kubectl", kubernetes("kubernetes-client")],
  ["etcd", etcd],
  ["etcdctl", etcd],
  ["etcdutl", etcd],
  ["containerd", containerd],
  ["containerd-shim-runc-v2", containerd],
  ["ctr", containerd],
  ["runc", runc],
  ["node", node],
]);

/** With `-P`, this static init does what upstream's pause does. */
const catatonit: Program = {
  id: "catatonit@0.2.1",
  name: "catatonit",
  version: "0.2.1",
  debianPackage: { name: "catatonit", member: "usr/bin/catatonit" },
};

const unknown = (id: string): KeelsonError => new KeelsonError("invalid", `Keelson does not know where to get ${id}`);

/** The parts of an id go into URLs and file names, and a backup can bring ids from outside. */
export function parseId(id: string): { name: string; version: string } {
  const [, name, version] = /^([a-z][a-z0-9-]*)@(\d[\w.-]*)$/.exec(id) ?? [];
  if (!name || !version) throw unknown(id);
  return { name, version };
}

function programFrom(source: ProgramSource, version: string, architecture: Architecture): Program {
  const { name, condaPackage } = source;
  return { id: `${name}@${version}`, name, version, condaPackage, release: source.release(version, architecture) };
}

/** `id` is `<name>@<version>`. */
export function programOf(id: string, architecture: Architecture, { programs, images }: AddonSources): Program {
  const { name, version } = parseId(id);
  const locate = name.startsWith("cni-") ? cniPlugin : locators.get(name);
  if (locate) return { id, name, version, ...locate(name, version, architecture) };
  const source = [...programs, ...images.map(({ program }) => program)].find((each) => each?.name === name);
  if (!source) throw unknown(id);
  return programFrom(source, version, architecture);
}

export const isImage = (id: string): boolean => id.includes("-image@");

/** `id` is `<name>-image@<version>`. */
export function imageOf(id: string, architecture: Architecture, { images }: AddonSources): CatalogImage {
  const { name, version } = parseId(id);
  if (name === "pause-image") {
    const reference = pauseImage(version);
    return { id, reference, build: isBuiltImage(reference) ? { program: catatonit, arguments: ["-P"] } : undefined };
  }
  const source = images.find((each) => `${each.name}-image` === name);
  if (!source) throw unknown(id);
  const reference = source.reference(version);
  if (!isBuiltImage(reference)) return { id, reference };
  if (!source.program) throw unknown(id);
  return { id, reference, build: { program: programFrom(source.program, version, architecture), arguments: [] } };
}
