import type { Dns } from "../../interfaces/kube-control.ts";
import { kubeDns } from "../../interfaces/kube-dns.ts";
import { active, type Context, defineCharm, option, type Status, waiting } from "../../sdk/index.ts";
import { corednsImage } from "../containerd/images.ts";
import { Kubernetes, KubernetesError } from "../kubernetes-api/client.ts";
import { keepApplied } from "../kubernetes-api/manifests.ts";
import { type Deployment, type Event, isReady, type Node, type Pod, podName } from "../kubernetes-api/objects.ts";
import { upstreamResolvConf } from "../node/machine-facts.ts";
import { deploymentManifest, namespace, podSelector, supportManifests } from "./manifests.ts";

const options = {
  version: option.string("The CoreDNS version."),
  address: option.string("The address of the DNS service."),
  domain: option.string("The cluster's DNS domain."),
  replicas: option.int("How many pods.", 2, 1, 100),
  "external-network": option.boolean("The user brings the pod network, and until then no pod can start."),
};
const endpoints = { "dns-provider": kubeDns.provider };
type DnsContext = Context<typeof options, typeof endpoints>;

const deploymentPath = `/apis/apps/v1/namespaces/${namespace}/deployments/coredns`;
const podsPath = `/api/v1/namespaces/${namespace}/pods?labelSelector=${podSelector}`;

async function deploy(context: DnsContext, api: Kubernetes, dns: Dns): Promise<Status | undefined> {
  const { config, endpoints, host, memory } = context;
  const { replicas } = config;
  const settings = { dns, replicas, image: corednsImage(config.version), forwards: upstreamResolvConf(host) !== "" };
  if (!(await api.get<Deployment>(deploymentPath))) {
    await keepApplied(context, api, supportManifests(settings));
    // Pods are spread only when they are placed, so with one node ready both would stay on it.
    api.watch("/api/v1/nodes");
    const isOpen = (node: Node): boolean =>
      isReady(node) && !node.spec?.taints?.some(({ key }) => key === "node.kubernetes.io/not-ready");
    const open = (await api.list<Node>("/api/v1/nodes")).filter(isOpen);
    if (open.length < replicas && !config["external-network"])
      return waiting("nodes to be Ready", { on: endpoints["dns-provider"] });
    memory.clear();
  }
  await keepApplied(context, api, [...supportManifests(settings), deploymentManifest(settings)]);
}

async function stuckPod({ endpoints }: DnsContext, api: Kubernetes, pod: Pod): Promise<Status> {
  const events = await api.list<Event>(
    `/api/v1/namespaces/${namespace}/events?fieldSelector=involvedObject.name%3D${pod.metadata.name}`,
  );
  const last = events.sort((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion)).at(-1);
  return waiting(`pod ${podName(pod)}${last ? ` (${last.reason}: ${last.message})` : ""}`, {
    on: endpoints["dns-provider"],
    since: Date.parse(pod.metadata.creationTimestamp ?? "") || undefined,
    hint: `See \`kubectl --namespace ${namespace} describe pod ${pod.metadata.name}\`.`,
    retryIn: 3000,
  });
}

/** Asks the service's address, so that an answer has crossed kube-proxy and the pod network. */
async function check(context: DnsContext, api: Kubernetes, dns: Dns): Promise<Status> {
  const { config, endpoints, host } = context;
  const on = endpoints["dns-provider"];
  api.watch(podsPath);
  const pods = (await api.list<Pod>(podsPath)).filter(
    ({ metadata, status }) => !metadata.deletionTimestamp && status?.phase !== "Failed",
  );
  const unready = pods.find((pod) => !isReady(pod));
  if (config["external-network"] && !pods.some(isReady)) return active("its pods start once there is a pod network");
  if (unready) return stuckPod(context, api, unready);
  if (pods.length < config.replicas) return waiting("the CoreDNS pods to be created", { on, retryIn: 5000 });
  const name = `kubernetes.default.svc.${dns.domain}`;
  // One lost packet is not an outage.
  for (let tries = 0; tries < 4; tries++) if ((await host.lookup(name, dns.address)).length > 0) return active();
  return waiting(`${dns.address} to answer for ${name}`, { on, retryIn: 100 });
}

export const coredns = defineCharm({
  name: "coredns",
  options,
  endpoints,

  async reconcile(context) {
    const { config, host, unit } = context;
    const control = context.endpoints["dns-provider"];
    const dns = { address: config.address, domain: config.domain, port: 53 };
    control.announce(dns);
    const { ca, identity } = await host.certificate("admin");
    if (!control.apiServer) return waiting("the API server", { on: control });
    const api = new Kubernetes(host, { server: control.apiServer, ca, identity });
    try {
      return (unit.leader && (await deploy(context, api, dns))) || (await check(context, api, dns));
    } catch (error) {
      if (!(error instanceof KubernetesError) || !error.canHeal) throw error;
      return waiting("the API server", { on: control, detail: [error.message], retryIn: 1000 });
    }
  },
});
