/**
 * How each of upstream's projects is built from its Go modules. A program's `versionArguments` make it print its
 * version, and `stamps` are the variables that upstream's own build sets.
 */

function kubernetesStamps(version) {
  const [gitMajor, gitMinor] = version.split(".");
  const values = Object.entries({ gitVersion: `v${version}`, gitMajor, gitMinor, gitTreeState: "clean" });
  const holders = ["k8s.io/component-base/version", "k8s.io/client-go/pkg/version"];
  return Object.fromEntries(holders.flatMap((path) => values.map(([name, value]) => [`${path}.${name}`, value])));
}

function kubernetes(version) {
  const command = (name, versionArguments = ["--version"]) => ({
    name,
    package: `k8s.io/kubernetes/cmd/${name}`,
    versionArguments,
  });
  return {
    modules: { "k8s.io/kubernetes": version },
    stamps: kubernetesStamps(version),
    programs: [
      command("kube-apiserver"),
      command("kube-controller-manager"),
      command("kube-scheduler"),
      command("kubelet"),
      command("kube-proxy"),
      command("kubectl", ["version", "--client"]),
      command("kubeadm", ["version"]),
    ],
  };
}

/** These go by the version of Kubernetes, though some report versions of their own. */
function conformance(version) {
  return {
    modules: { "k8s.io/kubernetes": version },
    stamps: kubernetesStamps(version),
    programs: [
      { name: "agnhost", package: "k8s.io/kubernetes/test/images/agnhost" },
      { name: "ginkgo", package: "github.com/onsi/ginkgo/v2/ginkgo" },
      { name: "e2e.test", package: "k8s.io/kubernetes/test/e2e", isTest: true, versionArguments: ["--version"] },
      { name: "nonewprivs", package: "k8s.io/kubernetes/test/images/nonewprivs" },
      { name: "sample-apiserver", package: "k8s.io/sample-apiserver" },
    ],
  };
}

function etcd(version) {
  const programs = [
    { name: "etcd", package: "go.etcd.io/etcd/server/v3", versionArguments: ["--version"] },
    { name: "etcdctl", package: "go.etcd.io/etcd/etcdctl/v3", versionArguments: ["version"] },
    { name: "etcdutl", package: "go.etcd.io/etcd/etcdutl/v3", versionArguments: ["version"] },
  ];
  return { modules: Object.fromEntries(programs.map((program) => [program.package, version])), programs };
}

function containerd(version) {
  const module = `github.com/containerd/containerd${version.startsWith("1.") ? "" : "/v2"}`;
  const command = (name) => ({ name, package: `${module}/cmd/${name}`, versionArguments: ["-v"] });
  return {
    modules: { [module]: version },
    stamps: { [`${module}/version.Version`]: `v${version}` },
    programs: [command("containerd"), command("containerd-shim-runc-v2"), command("ctr")],
  };
}

function runc(version) {
  const module = "github.com/opencontainers/runc";
  return {
    modules: { [module]: version },
    needsC: true,
    tags: ["seccomp", "urfave_cli_no_docs", "netgo", "osusergo"],
    programs: [{ name: "runc", package: module, versionArguments: ["--version"] }],
  };
}

const cniPlugins = {
  main: ["bridge", "dummy", "host-device", "ipvlan", "loopback", "macvlan", "ptp", "tap", "vlan"],
  ipam: ["dhcp", "host-local", "static"],
  meta: ["bandwidth", "firewall", "portmap", "sbr", "tuning", "vrf"],
};

function cni(version) {
  const module = "github.com/containernetworking/plugins";
  return {
    modules: { [module]: version },
    stamps: { [`${module}/pkg/utils/buildversion.BuildVersion`]: `v${version}` },
    programs: Object.entries(cniPlugins).flatMap(([kind, names]) =>
      names.map((name) => ({
        name: `cni-${name}`,
        package: `${module}/plugins/${kind}/${name}`,
        versionArguments: [],
      })),
    ),
  };
}

/** The rest are left out, since those for the clouds take longer to compile than all of etcd and containerd. */
const corednsPlugins = `acl autopath bind bufsize cache debug errors file forward header health hosts kubernetes
  loadbalance log loop metadata metrics ready reload rewrite template whoami`.split(/\s+/);

function coredns(version) {
  const module = "github.com/coredns/coredns";
  const main = [
    "package main",
    `import "${module}/coremain"`,
    ...corednsPlugins.map((name) => `import _ "${module}/plugin/${name}"`),
    "func main() { coremain.Run() }",
  ];
  return {
    modules: { [module]: version },
    files: { "coredns/main.go": `${main.join("\n")}\n` },
    programs: [{ name: "coredns", package: "./coredns", versionArguments: ["-version"] }],
  };
}

function metricsServer(version) {
  const module = "sigs.k8s.io/metrics-server";
  return {
    modules: { [module]: version },
    stamps: { "k8s.io/client-go/pkg/version.gitVersion": `v${version}` },
    programs: [{ name: "metrics-server", package: `${module}/cmd/metrics-server`, versionArguments: ["--version"] }],
  };
}

function metallb(version) {
  const module = "go.universe.tf/metallb";
  return {
    modules: { [module]: version },
    programs: ["controller", "speaker"].map((name) => ({ name: `metallb-${name}`, package: `${module}/${name}` })),
  };
}

function controllerTools(version) {
  const module = "sigs.k8s.io/controller-tools";
  return {
    modules: { [module]: version },
    programs: [{ name: "controller-gen", package: `${module}/cmd/controller-gen` }],
  };
}

export const projects = {
  kubernetes,
  conformance,
  etcd,
  containerd,
  runc,
  cni,
  coredns,
  metricsServer,
  metallb,
  controllerTools,
};
