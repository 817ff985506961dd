/** What a host and kubeadm are given before the clock starts. The images hold the same programs as Keelson runs. */
import { hostArchitecture } from "../../src/artifacts/catalog.ts";
import { machinePaths } from "../../src/host/paths.ts";
import { pauseImage } from "../../src/releases/images.ts";
import { shellWord } from "../../src/system/processes/shell.ts";
import { versions } from "../versions.ts";

const token = "abcdef.0123456789abcdef";

const write = (path: string, content: string): string =>
  `mkdir -p "$(dirname ${path})"; printf %s ${shellWord(content)} >${path}`;

const containerd = `version = 3
root = "${machinePaths.runtimeData}/containerd"
[plugins."io.containerd.cri.v1.images".pinned_images]
  sandbox = "${pauseImage(versions.pause)}"
[plugins."io.containerd.cri.v1.runtime"]
  restrict_oom_score_adj = true
  disable_apparmor = true
[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  privileged_without_host_devices = true
`;

/** The machine image has a containerd for Docker, whose service is made to run Keelson's. */
const containerdService = "[Service]\nExecStart=\nExecStart=/usr/local/bin/containerd\n";

/** As kubeadm's own package has it, but for the time to restart: with that one's 10 s, kubeadm would only be slower. */
const kubelet = `[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=1
[Install]
WantedBy=multi-user.target
`;

/** `image NAME:TAG FILE...` imports an image of those files and their libraries. */
const imageFunction = `image() {
  name=$1; shift; work=$(mktemp -d); cd "$work"
  tar -chf layer.tar --mode=a+rX "$@" $(ldd "$@" 2>/dev/null | grep -o '/[^ ]* (' | cut -d' ' -f1 | sort -u) 2>/dev/null
  printf '{"architecture":"${hostArchitecture()}","os":"linux","config":{"Env":["PATH=/usr/local/bin:/usr/sbin"]},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' "$(sha256sum <layer.tar | cut -c-64)" >config.json
  printf '[{"Config":"config.json","RepoTags":["registry.k8s.io/%s"],"Layers":["layer.tar"]}]' "$name" >manifest.json
  tar -c manifest.json config.json layer.tar | ctr -n k8s.io images import - >/dev/null; cd /; rm -r "$work"
}`;

/** Returns the line that puts a program where its users look for it. */
function install(name: string, path: string): string {
  if (name.startsWith("cni-")) return `mkdir -p /opt/cni/bin; ln -s ${path} /opt/cni/bin/${name.slice("cni-".length)}`;
  return `ln -s ${path} /usr/local/bin/${name}`;
}

/** `programs` holds paths by name, and `addresses` those of all the hosts, this one being number `index`. */
export function prepareScript(
  programs: Readonly<Record<string, string>>,
  addresses: readonly string[],
  index: number,
): string {
  const subnet = (host: number): string => `10.244.${host}.0/24`;
  const bridge = {
    type: "bridge",
    bridge: "cni0",
    isDefaultGateway: true,
    hairpinMode: true,
    ipam: { type: "host-local", ranges: [[{ subnet: subnet(index) }]] },
  };
  const tag = `v${versions.kubernetes}`;
  const controlImages = [
    ...["kube-apiserver", "kube-controller-manager", "kube-scheduler"].map(
      (name) => `image ${name}:${tag} /usr/local/bin/${name}`,
    ),
    `image etcd:${versions.etcd} /usr/local/bin/etcd`,
  ];
  const artifacts = Object.entries(programs);
  const images = artifacts.filter(([name]) => name.endsWith("-image"));
  const executables = artifacts.filter((artifact) => !images.includes(artifact));
  return [
    "systemctl disable --now keelson-agent",
    ...executables.map(([name, path]) => install(name, path)),
    write("/etc/systemd/system/containerd.service.d/program.conf", containerdService),
    // kubeadm's CoreDNS exits if it has no resolver to forward to. It is never asked for an outside name.
    write("/etc/resolv.conf", `nameserver ${addresses.at(-1)}\n`),
    write("/etc/containerd/config.toml", containerd),
    write("/etc/systemd/system/kubelet.service", kubelet),
    write(
      "/etc/cni/net.d/10-bridge.conflist",
      JSON.stringify({ cniVersion: "1.0.0", name: "bench", plugins: [bridge] }),
    ),
    "sysctl -q net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1",
    ...addresses.flatMap((address, other) => (other === index ? [] : `ip route add ${subnet(other)} via ${address}`)),
    "systemctl daemon-reload; systemctl enable kubelet; systemctl start containerd",
    imageFunction,
    `image kube-proxy:${tag} /usr/local/bin/kube-proxy /usr/sbin/nft`,
    ...images.map(([, path]) => `ctr -n k8s.io images import ${path} >/dev/null`),
    ...(index === 0 ? controlImages : []),
    "sync",
  ].join("\n");
}

const apiVersion = "kubeadm.k8s.io/v1beta4";
const nodeRegistration = { imagePullPolicy: "Never", ignorePreflightErrors: ["all"] };
const documents = (...items: object[]): string => items.map((item) => JSON.stringify(item)).join("\n---\n");

export function initConfig(advertiseAddress: string, tuned: boolean): string {
  const flags = (values: Record<string, string>): object => ({
    extraArgs: Object.entries(values).map(([name, value]) => ({ name, value })),
  });
  const tuning = {
    encryptionAlgorithm: "ECDSA-P256",
    controllerManager: flags({ "leader-elect": "false", "kube-api-qps": "500", "kube-api-burst": "1000" }),
    scheduler: flags({ "leader-elect": "false" }),
  };
  const disk = { "nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%" };
  return documents(
    {
      apiVersion,
      kind: "InitConfiguration",
      nodeRegistration: { ...nodeRegistration, taints: [] },
      localAPIEndpoint: { advertiseAddress },
      bootstrapTokens: [{ token }],
    },
    {
      apiVersion,
      kind: "ClusterConfiguration",
      kubernetesVersion: `v${versions.kubernetes}`,
      etcd: { local: { imageTag: versions.etcd } },
      dns: { imageTag: `v${versions.coredns}` },
      ...(tuned && tuning),
    },
    {
      apiVersion: "kubelet.config.k8s.io/v1beta1",
      kind: "KubeletConfiguration",
      cgroupDriver: "cgroupfs",
      failCgroupV1: false,
      failSwapOn: false,
      imageGCHighThresholdPercent: 100,
      evictionHard: disk,
    },
    {
      apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
      kind: "KubeProxyConfiguration",
      mode: "nftables",
      conntrack: { maxPerCore: 0 },
    },
  );
}

export function joinConfig(address: string): string {
  const bootstrapToken = { token, apiServerEndpoint: `${address}:6443`, unsafeSkipCAVerification: true };
  return documents({ apiVersion, kind: "JoinConfiguration", nodeRegistration, discovery: { bootstrapToken } });
}
