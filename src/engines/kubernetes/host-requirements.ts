import { externalPluginDirectory, removeCopies } from "../../charms/kubernetes/containerd/external-plugins.ts";
import { auditDirectory } from "../../charms/kubernetes/control-plane/access/audit.ts";
import { readinessPort } from "../../charms/kubernetes/control-plane/services/api-server.ts";
import { probeDirectory } from "../../charms/kubernetes/node/probe.ts";
import { giveBackAll } from "../../charms/machine/placed-files.ts";
import { apiPort } from "../../clients/kubernetes/kubeconfig.ts";
import { execLinks, machinePaths } from "../../host/paths.ts";
import {
  containerModules,
  forwardingSysctls,
  type HostRequirements,
  type KernelRequirements,
  killContainers,
  killLeftovers,
  type Port,
  packagedRuntimes,
} from "../../host/requirements.ts";
import { pluginDirectory } from "../../interfaces/kubernetes-cni.ts";
import { proxyModeOf } from "../../releases/kubernetes-facts.ts";
import { networksOf } from "../../spec/rules.ts";
import type { NodeGroup, Spec } from "../../spec/spec.ts";

const controlPorts: readonly Port[] = [
  { number: 2379, protocol: "tcp", openTo: "control-plane" },
  { number: 2380, protocol: "tcp", openTo: "control-plane" },
  { number: 10257, protocol: "tcp" },
  { number: 10259, protocol: "tcp" },
  { number: 10260, protocol: "tcp" },
  { number: readinessPort, protocol: "tcp" },
];

const nodePorts: readonly Port[] = [
  { number: 10248, protocol: "tcp" },
  { number: 10249, protocol: "tcp" },
  { number: 10250, protocol: "tcp", openTo: "nodes" },
  { number: 10256, protocol: "tcp" },
];

/** In its nftables mode, kube-proxy refuses to run with an older kernel or `nft` than these. */
function kernelFor(spec: Spec): KernelRequirements {
  const modules = [...containerModules, ...(networksOf(spec).includes("vxlan") ? ["vxlan"] : [])];
  if (spec.version && proxyModeOf(spec.version) === "iptables") return { modules };
  return { modules, oldest: "5.13", oldestNft: "1.0.1" };
}

export function hostRequirements(spec: Spec, role: NodeGroup["role"]): HostRequirements {
  const isControl = role === "control-plane";
  const controlServices = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];
  return {
    ports: [
      ...(isControl ? controlPorts : []),
      // On a worker this is the node's own proxy to the API servers.
      { number: apiPort, protocol: "tcp", openTo: isControl ? "nodes" : undefined },
      ...nodePorts,
      // A network of the user's own is likely to use VXLAN too.
      { number: 4789, protocol: "udp", openTo: "nodes", isSpare: !networksOf(spec).includes("vxlan") },
    ],
    kernel: kernelFor(spec),
    allowsSwap: false,
    services: ["containerd", "kubelet", "kube-proxy", ...(isControl ? controlServices : [])],
    displaces: packagedRuntimes,
    data: ["/var/lib/kubelet", ...(isControl ? ["/var/lib/etcd"] : [])],
    scratch: [
      machinePaths.jujuHome,
      ...execLinks,
      "/run/containerd",
      "/run/nri",
      "/var/log/pods",
      "/var/log/containers",
      ...(isControl ? [auditDirectory] : []),
      "/var/lib/cni",
      "/usr/libexec/kubernetes",
      ...["bridge", "vxlan"].map((name) => `${pluginDirectory}/10-${name}.conflist`),
      "/etc/cni",
      "/opt/cni",
      "/opt/containerd",
    ],
    shared: ["/run/netns", externalPluginDirectory],
    links: ["cni0", "keelson-vxlan"],
    tables: ["ip kube-proxy", "ip6 kube-proxy", "ip keelson-bridge", "ip keelson-vxlan", "ip cni_hostport"],
    routeProtocols: [200, 201, 202],
    chains: "KUBE-|CNI-",
    sysctls: [
      ...forwardingSysctls,
      "vm/overcommit_memory",
      "vm/panic_on_oom",
      "kernel/panic",
      "kernel/panic_on_oops",
      "kernel/keys/root_maxkeys",
      "kernel/keys/root_maxbytes",
      "net/ipv4/conf/all/route_localnet",
      ...["max", "tcp_timeout_established", "tcp_timeout_close_wait"].map(
        (name) => `net/netfilter/nf_conntrack_${name}`,
      ),
    ],
    stop: [
      killContainers("/run/containerd/runc/k8s.io"),
      killLeftovers("containerd"),
      "unmount_under /run/netns/cni-; rm -f /run/netns/cni-*",
      `unmount_under ${probeDirectory}/`,
      "for path in /run/containerd/*/k8s.io /run/containerd/io.containerd.grpc.v1.cri /run/containerd/*mount-manager*; do erase $path; done",
      removeCopies,
      "systemctl stop kubepods.slice 2>/dev/null || true",
      "find /sys/fs/cgroup/kubepods /sys/fs/cgroup/*/kubepods -depth -type d -delete 2>/dev/null || true",
      giveBackAll(),
    ],
  };
}
