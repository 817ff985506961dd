import type { Access } from "../../../clients/kubernetes/client.ts";
import { configDirectory, configFile, kubeconfigFile } from "../../../clients/kubernetes/kubeconfig.ts";
import type { Runtime } from "../../../interfaces/container-runtime.ts";
import type { Dns } from "../../../interfaces/kube-control/terms.ts";
import { configurationTypes, proxyModeOf, refusesCgroupV1, strongCiphers } from "../../../releases/kubernetes-facts.ts";
import {
  allDone,
  applyPatch,
  attempt,
  type ConfigOf,
  type Context,
  type Host,
  type ServiceSpec,
  splitItems,
} from "../../../sdk/index.ts";
import { isContainer, upstreamResolvConf } from "../../machine/machine-facts.ts";
import { withExtraArgs } from "../../machine/options.ts";
import { decodeFiles, decodeSettings, runWithFiles } from "../../machine/settings.ts";
import { keepingNodeName } from "./node-name.ts";
import type { nodeOptions, nodeSettings } from "./options.ts";
import { narrowPathFor } from "./proxy-path.ts";
import { reservationFor } from "./reservation.ts";

export type NodeConfig = ConfigOf<typeof nodeOptions & typeof nodeSettings>;

type ServicesContext = Pick<Context, "host" | "log"> & { readonly config: NodeConfig };

export interface NodeInputs {
  readonly isMaster: boolean;
  readonly version: string;
  readonly dns: Dns;
  readonly runtime: Runtime;
  readonly kubelet: Access;
  readonly proxy: Access;
  /** It is time for kube-proxy to run. */
  readonly hasProxy: boolean;
}

/** The disk is the outer machine's, and a collected image might not be there to pull again. */
const sharedMachine = {
  imageGCHighThresholdPercent: 100,
  evictionHard: {
    "memory.available": "100Mi",
    "nodefs.available": "0%",
    "nodefs.inodesFree": "0%",
    "imagefs.available": "0%",
  },
};

/** Pods' packets cross the node, and those between two pods on it must still meet kube-proxy's rules. */
const kernelNeeds = {
  modules: ["br_netfilter"],
  sysctls: { "net/ipv4/ip_forward": "1", "net/bridge/bridge-nf-call-iptables": "1" },
};

const proxyHealth = { url: "http://127.0.0.1:10256/livez" };
const kubeletFile = "kubelet.yaml";
/** A user who sets any of these has sized the node, so Keelson reserves nothing. */
const sizingFields = ["kubeReserved", "systemReserved", "reservedMemory"];

async function kubelet(
  context: ServicesContext,
  { isMaster, version, dns, runtime, kubelet: access }: NodeInputs,
): Promise<void> {
  const { config, host } = context;
  const extraArgs = config["kubelet-extra-args"];
  const present = host.read(`${configDirectory}/${kubeletFile}`);
  const { config: given = {} } = decodeSettings(config["kubelet-settings"]);
  const kubeReserved = sizingFields.some((field) => field in given)
    ? undefined
    : await reservationFor(context, { isMaster, extraArgs, access, settings: present });
  const serving = await host.certificate("kubelet");
  const kubeconfig = kubeconfigFile("kubelet", access);
  const own = {
    apiVersion: configurationTypes.kubelet.apiVersion,
    kind: configurationTypes.kubelet.kind,
    authentication: {
      anonymous: { enabled: false },
      webhook: { enabled: true },
      x509: { clientCAFile: serving.caPath },
    },
    authorization: { mode: "Webhook" },
    tlsCertFile: serving.path,
    tlsPrivateKeyFile: serving.path,
    tlsCipherSuites: strongCiphers,
    containerRuntimeEndpoint: runtime.socket,
    cgroupDriver: runtime.cgroupDriver,
    clusterDNS: [dns.address],
    clusterDomain: dns.domain,
    resolvConf: upstreamResolvConf(host),
    maxPods: config["max-pods"],
    kubeReserved,
    // Threads count too, so this leaves room for any ordinary workload, and still stops a fork bomb.
    podPidsLimit: 16_384,
    // A host may turn swap on at any boot, as Fedora's zram does. On cgroup v2 pods are given none of it.
    failSwapOn: false,
    ...(refusesCgroupV1(version) ? { failCgroupV1: false } : {}),
    ...(isContainer(host) ? sharedMachine : {}),
  };
  const settings = configFile(kubeletFile, applyPatch(own, given));
  const flags = [
    `--config=${settings.path}`,
    `--kubeconfig=${kubeconfig.path}`,
    `--node-ip=${host.address}`,
    // In the configuration file this could not be turned off, since the kubelet heeds whichever of the two says true.
    "--seccomp-default=true",
  ];
  const service: ServiceSpec = {
    name: "kubelet",
    description: "Kubernetes node agent",
    command: [await host.artifact(`kubelet@${version}`), ...withExtraArgs(flags, extraArgs)],
    prepare: [
      ...(isContainer(host) ? [] : [["/sbin/modprobe", "br_netfilter"]]),
      ["/sbin/sysctl", "--quiet", "net.ipv4.ip_forward=1", "net.bridge.bridge-nf-call-iptables=1"],
    ],
    after: ["containerd"],
    files: [settings, kubeconfig],
    credentials: [kubeconfig.path],
    certificates: [serving],
    downgradable: true,
    startTimeout: 90_000,
    // It answers its health check before it has tried all its settings, and then exits on a bad one.
    settlingTime: 5000,
    health: { url: "http://127.0.0.1:10248/healthz" },
  };
  await runWithFiles(host, keepingNodeName(host.nodeName, service), decodeFiles(config["file-settings"]));
}

async function kubeProxy(host: Host, config: NodeConfig, { version, proxy: access }: NodeInputs): Promise<void> {
  const kubeconfig = kubeconfigFile("kube-proxy", access);
  const nodePortAddresses = splitItems(config["node-port-addresses"]);
  const { args = [], config: given = {} } = decodeSettings(config["kube-proxy-settings"]);
  const own = {
    apiVersion: configurationTypes.kubeProxy.apiVersion,
    kind: configurationTypes.kubeProxy.kind,
    clientConnection: { kubeconfig: kubeconfig.path },
    hostnameOverride: host.nodeName,
    bindAddress: host.address,
    clusterCIDR: config["pod-cidr"],
    mode: proxyModeOf(version),
    ...(nodePortAddresses.length > 0 ? { nodePortAddresses } : {}),
    // Its changes are incremental, so a pod that has turned ready need not wait the usual second.
    nftables: { minSyncPeriod: "100ms" },
    // The size of the connection table belongs to the outer machine.
    ...(isContainer(host) ? { conntrack: { maxPerCore: 0 } } : {}),
  };
  const settings = configFile("kube-proxy.yaml", applyPatch(own, given));
  const narrowPath = await narrowPathFor(host, version);
  await host.service({
    name: "kube-proxy",
    description: "Kubernetes service proxy",
    command: [await host.artifact(`kube-proxy@${version}`), `--config=${settings.path}`, ...args],
    files: [settings, kubeconfig, ...(narrowPath.files ?? [])],
    settings: narrowPath.settings,
    credentials: [kubeconfig.path],
    downgradable: true,
    health: proxyHealth,
  });
}

export async function runNodeServices(context: ServicesContext, inputs: NodeInputs): Promise<void> {
  const { config, host } = context;
  await host.package("nftables", "iptables", "conntrack", "procps");
  await allDone([kubelet(context, inputs), inputs.hasProxy && kubeProxy(host, config, inputs)]);
  await host.need(kernelNeeds);
}

/** Even as it starts, kube-proxy takes an endpoint's chain that exists to be whole. So it is given none to find. */
export async function renewProxyRules(host: Host): Promise<void> {
  await host.run(["nft", "delete", "table", "ip", "kube-proxy"], { mayFail: true });
  await host.restart("kube-proxy");
}

/** kube-proxy writes only what changes, so it may not notice for an hour that its rules are gone. */
export function keepProxyRules(host: Host, version: string): Promise<void> {
  const chains = ["nat-prerouting", "nat-postrouting"];
  const rules =
    proxyModeOf(version) === "nftables"
      ? { nftables: [{ table: "ip kube-proxy", chains }] }
      : { iptables: [{ table: "nat", chain: "PREROUTING", rules: ["-j KUBE-SERVICES"] }] };
  return host.keep({
    what: "kube-proxy's rules",
    ...rules,
    patience: 30_000,
    restore: () => renewProxyRules(host),
  });
}

/** For a node that waits for its turn, or for a setting to be corrected. That may take days, and it has pods meanwhile. */
export async function tendMeanwhile(host: Host, version: string): Promise<void> {
  await host.need(kernelNeeds);
  if ((await host.request(proxyHealth)).status === 200) await attempt(() => keepProxyRules(host, version));
}
