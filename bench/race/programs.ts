import { Artifacts, settingsFromEnvironment } from "../../src/artifacts/artifacts.ts";
import { hostArchitecture } from "../../src/artifacts/catalog.ts";
import { addonSources } from "../../src/engines/programs.ts";
import type { Blob } from "../../src/model/state/entities.ts";
import { runtimeArtifacts } from "../../src/releases/containerd-facts.ts";
import { imageArtifact } from "../../src/releases/images.ts";
import { versions } from "../versions.ts";

const kubernetes = ["kubeadm", "kubelet", "kube-proxy", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];

export const artifacts = new Artifacts(settingsFromEnvironment("dist"), addonSources);

/** These come from Keelson's own cache, so that both contenders run the very same files. */
export function fetchPrograms(): Promise<Map<string, Blob>> {
  const ids = [
    ...kubernetes.map((name) => `${name}@${versions.kubernetes}`),
    `etcd@${versions.etcd}`,
    ...runtimeArtifacts(versions, false),
    imageArtifact("coredns", versions.coredns),
  ];
  return artifacts.fetch(ids, hostArchitecture(), { signal: new AbortController().signal, report: () => undefined });
}
