/** What a host and kubeadm are given before the clock starts. With no registry here, the images are built from the same programs. */
import { pauseImage } from "../../src/charms/kubernetes/containerd/images.ts";
import { machinePaths } from "../../src/host/paths.ts";
import { shellWord } from "../../src/system/processes/shell.ts";

export const versions = { kubernetes: "1.34.3", etcd: "3.4.16", coredns: "1.8.4" } as const;
const token = "abcdef.0123456789abcdef";
const repository = "localhost/kubeadm";

const write = (path: string, content: string): string =>
  `mkdir -p "$(dirname ${path})"; printf %s ${shellWord(content)} >${path}`;

const containerd = `version = 2
root = "${machinePaths.runtimeData}/containerd"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "${pauseImage}"
  restrict_oom_score_adj = true
  disable_apparmor = true
  cni.bin_dir = "/usr/lib/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  privileged_without_host_devices = true
`;

/** As kubeadm's own package has it, but for the time to restart: with that one's 10 s, kubeadm would only be slower. */
const kubelet = `[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=1
[Install]
WantedBy=multi-user.target
`;

/** The one that kubeadm writes is too new for this CoreDNS, so the image has its own. */
const corefile = ".:53 {\n errors\n health\n ready\n kubernetes cluster.local in-addr.arpa ip6.arpa\n cache 30\n}\n";

/** `image NAME:TAG ENTRYPOINT FILE...`, with the libraries of those files. */
const imageFunction = `image() {
  name=$1 entry=$2; shift 2; work=$(mktemp -d); cd "$work"
  tar -chf layer.tar --mode=a+rX "$@" /lib64/ld-linux-x86-64.so.2 $(ldd "$@" 2>/dev/null | grep -o '=> /[^ ]*' | cut -c4- | sort -u) 2>/dev/null
  printf '{"architecture":"amd64","os":"linux","config":{"Env":["PATH=/usr/local/bin:/usr/sbin"],"Entrypoint":%s},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' "$entry" "$(sha256sum <layer.tar | cut -c-64)" >config.json
  printf '[{"Config":"config.json","RepoTags":["${repository}/%s"],"Layers":["layer.tar"]}]' "$name" >manifest.json
  tar -c manifest.json config.json layer.tar | ctr -n k8s.io images import - >/dev/null; cd /; rm -r "$work"
}`;

/** `programs` holds paths by name, and `addresses` those of all three hosts, this one being number `index`. */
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
      (name) => `image ${name}:${tag} null /usr/local/bin/${name}`,
    ),
    `image etcd:${versions.etcd} null /usr/local/bin/etcd`,
  ];
  const probePatch = { httpGet: { path: "/health" } };
  const etcdPatch = {
    spec: {
      containers: [{ name: "etcd", livenessProbe: probePatch, readinessProbe: probePatch, startupProbe: probePatch }],
    },
  };
  return [
    "systemctl disable --now keelson-agent",
    ...Object.entries(programs).map(([name, path]) => `ln -s ${path} /usr/local/bin/${name}`),
    write("/etc/containerd/config.toml", containerd),
    write("/etc/systemd/system/kubelet.service", kubelet),
    write(
      "/etc/cni/net.d/10-bridge.conflist",
      JSON.stringify({ cniVersion: "1.0.0", name: "bench", plugins: [bridge] }),
    ),
    write("/usr/local/Corefile", corefile),
    write("/patches/etcd.json", JSON.stringify(etcdPatch)),
    "sysctl -q net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1",
    ...addresses.flatMap((address, other) => (other === index ? [] : `ip route add ${subnet(other)} via ${address}`)),
    "systemctl enable kubelet; systemctl start containerd",
    imageFunction,
    `image kube-proxy:${tag} null /usr/local/bin/kube-proxy /usr/sbin/nft`,
    `image coredns:${versions.coredns} '["/bin/sh","-c","exec coredns -conf /usr/local/Corefile"]' /usr/local/bin/coredns /bin/sh /usr/local/Corefile`,
    `ctr -n k8s.io images tag ${pauseImage} ${repository}/pause:3.10.1`,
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
      patches: { directory: "/patches" },
    },
    {
      apiVersion,
      kind: "ClusterConfiguration",
      kubernetesVersion: `v${versions.kubernetes}`,
      imageRepository: repository,
      etcd: { local: { imageTag: versions.etcd } },
      dns: { imageTag: versions.coredns },
      ...(tuned && tuning),
    },
    {
      apiVersion: "kubelet.config.k8s.io/v1beta1",
      kind: "KubeletConfiguration",
      cgroupDriver: "cgroupfs",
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
