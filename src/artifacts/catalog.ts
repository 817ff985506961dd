/** Where each program comes from. */

import { KeelsonError } from "../basics/errors.ts";
import type { Architecture } from "../model/state/entities.ts";

export interface Release {
  readonly url: string;
  /** The URL of the project's published SHA-256, which is alone in its file or in a list by file name. */
  readonly checksums: string;
  /** The program's path in the download, if that is a tarball. */
  readonly member?: string;
}

export interface Program {
  readonly name: string;
  readonly version: string;
  /** The conda-forge package that has the program as `bin/<name>`. */
  readonly condaPackage?: string;
  readonly release: Release;
}

/** Where any version of one program comes from. An add-on declares this for each program of its own. */
export interface ProgramSource extends Pick<Program, "name" | "condaPackage"> {
  release(version: string, architecture: Architecture): Release;
}

const kubernetesPackages: Readonly<Record<string, string>> = {
  "kube-apiserver": "kubernetes-server",
  "kube-controller-manager": "kubernetes-server",
  "kube-scheduler": "kubernetes-server",
  kubelet: "kubernetes-node",
  // Only the benchmark uses kubeadm.
  kubeadm: "kubernetes-node",
  "kube-proxy": "kubernetes-node",
  kubectl: "kubernetes-client",
};

export function hostArchitecture(): Architecture {
  if (process.arch === "x64") return "amd64";
  if (process.arch === "arm64") return "arm64";
  throw new KeelsonError("failed", `Keelson has no programs for ${process.arch}`, "Use an amd64 or arm64 machine.");
}

/** `id` is `<name>@<version>`. `sources` tell of the programs that are not known here. */
export function programOf(id: string, architecture: Architecture, sources: readonly ProgramSource[]): Program {
  const [name = "", version = ""] = id.split("@");
  const condaPackage = kubernetesPackages[name];
  if (condaPackage) {
    const url = `https://dl.k8s.io/release/v${version}/bin/linux/${architecture}/${name}`;
    return { name, version, condaPackage, release: { url, checksums: `${url}.sha256` } };
  }
  if (name === "etcd" || name === "etcdctl") {
    const base = `https://github.com/etcd-io/etcd/releases/download/v${version}`;
    const stem = `etcd-v${version}-linux-${architecture}`;
    const release = { url: `${base}/${stem}.tar.gz`, checksums: `${base}/SHA256SUMS`, member: `${stem}/${name}` };
    return { name, version, condaPackage: "etcd", release };
  }
  if (name === "node") {
    const base = `https://nodejs.org/dist/v${version}`;
    const stem = `node-v${version}-linux-${architecture === "amd64" ? "x64" : "arm64"}`;
    return {
      name,
      version,
      release: { url: `${base}/${stem}.tar.gz`, checksums: `${base}/SHASUMS256.txt`, member: `${stem}/bin/node` },
    };
  }
  const source = sources.find((each) => each.name === name);
  if (source)
    return { name, version, condaPackage: source.condaPackage, release: source.release(version, architecture) };
  throw new KeelsonError("invalid", `Keelson does not know where to get ${id}`);
}
