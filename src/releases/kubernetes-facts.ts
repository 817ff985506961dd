/** What differs between the versions of Kubernetes' programs, and the settings that all of them take. */
import { compareVersions } from "../basics/versions.ts";

const isAtLeast = (version: string, minor: string): boolean => compareVersions(version, minor) >= 0;

/** Streaming lists were on by default in 1.32, off in 1.33, and are on again from 1.34. */
const streamsLists = (version: string): boolean =>
  isAtLeast(version, "1.34") || (isAtLeast(version, "1.32") && !isAtLeast(version, "1.33"));

/**
 * These are the API server's gates that are on by default and need etcd to report its progress on request. Without
 * that, `WatchList` fails every watch that names no resource version, and the estimate logs a failure each second.
 */
export function gatesThatNeedEtcdProgress(version: string): string[] {
  const gates: string[] = [];
  if (streamsLists(version)) gates.push("WatchList");
  if (isAtLeast(version, "1.34")) gates.push("SizeBasedListCostEstimate");
  return gates;
}

/** From 1.35 the kubelet refuses to start on cgroup v1, unless `failCgroupV1` is false. */
export const refusesCgroupV1 = (version: string): boolean => isAtLeast(version, "1.35");

/** The nftables mode is alpha in 1.30, and needs no gate from 1.31. */
export function proxyModeOf(version: string): "iptables" | "nftables" {
  return isAtLeast(version, "1.31") ? "nftables" : "iptables";
}

/** Before this, kube-proxy in nftables mode also ran `conntrack`. */
export const proxyRunsOnlyNft = (version: string): boolean => isAtLeast(version, "1.32");

/** Where processors are shared, etcd and the control plane go ahead of the other programs on their machine. */
export const controlPlaneNiceness = -10;

/** These suites of TLS 1.2 have forward secrecy and authenticated encryption. Go lets nobody choose those of TLS 1.3. */
export const strongCiphers: readonly string[] = [
  "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
  "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
  "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
  "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
  "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305",
  "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305",
];

/** The kubelet and kube-proxy give themselves this score. No pod's container gets one below -997. */
export const systemOomScore = -999;

/** A cluster's machines need these programs of Kubernetes itself. */
export const kubernetesPrograms = [
  "kube-apiserver",
  "kube-controller-manager",
  "kube-scheduler",
  "kubelet",
  "kube-proxy",
  "kubectl",
];

/** Each program's configuration file starts with these. */
export const configurationTypes = {
  kubelet: { apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration" },
  kubeProxy: { apiVersion: "kubeproxy.config.k8s.io/v1alpha1", kind: "KubeProxyConfiguration" },
  scheduler: { apiVersion: "kubescheduler.config.k8s.io/v1", kind: "KubeSchedulerConfiguration" },
} as const;
