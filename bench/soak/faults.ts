/**
 * What happens to the cluster, in turn. Only `control-2` and `workers-1` lose their power or their agent. So the
 * controller and the other machines' processes live through the whole soak, and whatever they leak adds up.
 */
import type { SoakedCluster } from "./cluster.ts";

type Fault = (cluster: SoakedCluster) => Promise<unknown>;

const kill =
  (machine: string, service: string): Fault =>
  (cluster) =>
    cluster.on(machine, `systemctl kill --signal=KILL --kill-whom=main ${service}`);

const powerCut =
  (machine: string): Fault =>
  async (cluster) => {
    await cluster.keelson("local", "stop", cluster.name, machine);
    await cluster.untilNoticed();
    await cluster.keelson("local", "start", cluster.name, machine);
  };

const policy = JSON.stringify({
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  metadata: { name: "churn" },
  spec: { podSelector: {}, ingress: [{ from: [{ podSelector: {} }] }] },
});

const churn = `pause=$(ctr --namespace=k8s.io images list --quiet | grep /pause:)
kubectl create deployment churn --replicas=12 --image="$pause"
echo '${policy}' | kubectl apply --filename=-
kubectl rollout status deployment churn --timeout=5m
kubectl delete deployment,networkpolicy churn --cascade=foreground`;

export const faults: Readonly<Record<string, Fault>> = {
  "a kubelet is killed": kill("workers-0", "kubelet"),
  "pods and a policy come and go": (cluster) => cluster.on("control-0", churn),
  "a worker loses its power": powerCut("workers-1"),
  "an API server is killed": kill("control-0", "kube-apiserver"),
  "a firewall is flushed": (cluster) => cluster.on("workers-0", "nft flush ruleset"),
  "a worker comes and goes": (cluster) => cluster.change("scale", "workers", "3"),
  "an etcd member is killed": kill("control-1", "etcd"),
  "a file is changed by hand": (cluster) => cluster.on("workers-0", "echo >>/etc/keelson/kubernetes/kubelet.yaml"),
  "a control plane loses its power": powerCut("control-2"),
  "CoreDNS is deleted": (cluster) =>
    cluster.on("control-0", "kubectl --namespace=kube-system delete deployment coredns"),
  "an agent is killed": kill("workers-1", "keelson-agent"),
  "an option changes and changes back": (cluster) => cluster.change("config", "workers", "max-pods=90"),
  "a runtime is killed": kill("workers-0", "containerd"),
};
