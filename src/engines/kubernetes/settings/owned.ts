/** The flags and fields that Keelson must own, each with the end of the sentence that refuses it. */

/** A pattern must match a whole flag, or the start of a field's path with a `/` between its keys. */
export type Owned = readonly (readonly [pattern: string, reason: string])[];

const identity = "Keelson makes and renews the cluster's certificates and keys.";
const reached = "Keelson and the cluster's other parts must find it where it is.";
const guard = "it guards the node.";
const instead = (field: string): string => `it follows from ${field}. Set that.`;

const managerFlags: Owned = [
  ["(authentication-|authorization-)?kubeconfig|master|tls-cert-file|tls-private-key-file", identity],
  ["secure-port", reached],
  ["leader-elect|leader-elect-resource-.*", "Keelson reads its lease to tell that it works."],
];

export const ownedFlags = {
  apiServer: [
    ["advertise-address|bind-address|secure-port", reached],
    ["etcd-(servers|servers-overrides|prefix|cafile|certfile|keyfile)", "the cluster's data is in Keelson's etcd."],
    ["encryption-provider-config", "the Secrets that are stored could not be read without Keelson's key."],
    ["authentication-token-webhook-(config-file|version)", "the workers log in through Keelson's webhook."],
    ["client-ca-file|tls-cert-file|tls-private-key-file|service-account-signing-(key-file|endpoint)", identity],
    ["kubelet-(certificate-authority|client-certificate|client-key)", identity],
    ["proxy-client-(cert|key)-file|requestheader-client-ca-file", identity],
    ["service-cluster-ip-range", instead("network.serviceCidr")],
  ],
  controllerManager: [
    ...managerFlags,
    ["root-ca-file|service-account-private-key-file", identity],
    ["allocate-node-cidrs|cluster-cidr", instead("network.podCidr")],
    ["service-cluster-ip-range", instead("network.serviceCidr")],
  ],
  scheduler: [...managerFlags, ["config", instead("kubernetes.scheduler.config")]],
  kubeProxy: [["config", instead("kubernetes.kubeProxy.config")]],
  etcd: [
    ["name|initial-(cluster.*|advertise-peer-urls)|discovery.*|force-new-cluster", "Keelson manages the members."],
    ["data-dir|wal-dir|snapshot-count", "Keelson's backups, repairs and upgrades depend on it."],
    ["listen-(client|client-http|peer)-urls|advertise-client-urls", reached],
    ["(peer-)?((client-)?(cert|key)-file|trusted-ca-file|client-cert-auth|auto-tls)", identity],
    ["config-file", "with it etcd would ignore all of Keelson's flags."],
    ["unsafe-no-fsync", "with it etcd can lose writes that it has acknowledged."],
  ],
} as const satisfies Record<string, Owned>;

export const ownedFields = {
  kubelet: [
    ["tlsCertFile|tlsPrivateKeyFile|serverTLSBootstrap|rotateCertificates|authentication/x509", identity],
    ["authentication/anonymous|authentication/webhook/enabled|authorization/mode", guard],
    ["enableServer|port|healthzPort|healthzBindAddress", reached],
    ["containerRuntimeEndpoint|cgroupDriver", "it must agree with the containerd that Keelson runs."],
    ["registerNode|runOnce", "every machine of the cluster is a node."],
    ["registerWithTaints", instead("the group's taints")],
    ["maxPods", instead("the group's option max-pods")],
    ["seccompDefault", instead("seccomp-default in the group's option kubelet-extra-args")],
    ["clusterDomain", instead("network.dnsDomain")],
    ["podCIDR", instead("network.podCidr")],
  ],
  scheduler: [
    ["clientConnection/kubeconfig", identity],
    ["leaderElection/leaderElect|leaderElection/resource[^/]*", "Keelson reads its lease to tell that it works."],
  ],
  kubeProxy: [
    ["clientConnection/kubeconfig", identity],
    ["hostnameOverride|bindAddress|healthzBindAddress", reached],
    ["mode", "Keelson checks and repairs the rules of the mode that it chooses."],
    ["clusterCIDR", instead("network.podCidr")],
    ["nodePortAddresses", instead("network.nodePortAddresses")],
  ],
  containerd: [
    ["version", "Keelson writes the format that each node's containerd reads. Remove the line."],
    ["imports", "it would replace Keelson's tables. Put those settings here."],
    ["root|state|grpc/address|plugins/io.containerd.server.v1.grpc/address", reached],
    ["disabled_plugins|required_plugins", "the kubelet needs the plug-ins that Keelson chooses."],
    ["plugins/[^/]*/(sandbox_image|pinned_images/sandbox)", "Keelson supplies the pause image."],
    ["plugins/[^/]*cri[^/]*/(containerd/)?snapshotter", "the node's images and pods are in the present one."],
    ["plugins/[^/]*/cni/(bin_dirs?|conf_dir)", instead("network.cni")],
    ["plugins/[^/]*/registry/(config_path|mirrors|configs|auths)", instead("registries")],
    [
      "plugins/[^/]*/containerd/runtimes/runc/(runtime_type|runtime_path|options/(BinaryName|Root|SystemdCgroup))",
      "Keelson supplies runc. Add a runtime of another name.",
    ],
  ],
} as const satisfies Record<string, Owned>;
