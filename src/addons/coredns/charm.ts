import { hasStatus, Kubernetes, KubernetesError, pathOf } from "../../clients/kubernetes/client.ts";
import { dropApplied, keepApplied } from "../../clients/kubernetes/manifests.ts";
import {
  type DaemonSet,
  type Deployment,
  isReady,
  type Node,
  type Pod,
  podName,
} from "../../clients/kubernetes/objects.ts";
import { whyNodeNotReady, whyNoPods, whyNotReady, withReason } from "../../clients/kubernetes/reasons.ts";
import { kubeDns } from "../../interfaces/kube-dns.ts";
import { corednsImage } from "../../releases/images.ts";
import { active, type Context, defineCharm, option, type Status, waiting } from "../../sdk/index.ts";
import type { Forwarding } from "./field.ts";
import {
  corefileAnnotation,
  corefileDigest,
  type DnsSettings,
  deploymentManifest,
  imageAnnotation,
  namespace,
  podSelector,
  supportManifests,
} from "./manifests.ts";
import { relayDaemonSet, relayManifests, relayObjects, relayPodsPath } from "./relay.ts";

const options = {
  version: option.string("The CoreDNS version."),
  address: option.string("The address of the DNS service."),
  domain: option.string("The cluster's DNS domain."),
  replicas: option.int("How many pods.", 2, 1, 100),
  "most-nodes": option.int("The most nodes that the pods can be spread over.", 100, 1, 100),
  forwarding: option.string("The upstreams and zones that the cluster file gives, as JSON."),
  "external-network": option.boolean("The user brings the pod network, and until then no pod can start."),
};
const endpoints = { "dns-provider": kubeDns.provider };
type DnsContext = Context<typeof options, typeof endpoints>;

const deploymentPath = `/apis/apps/v1/namespaces/${namespace}/deployments/coredns`;
const podsPath = `/api/v1/namespaces/${namespace}/pods?labelSelector=${podSelector}`;

const notReadyTaint = "node.kubernetes.io/not-ready";

/**
 * Says whether a node takes pods. Each new Node has a taint that the controller manager removes once it is Ready. That
 * program is only just starting, and the Deployment should be there when it has, so the taint is removed here.
 */
async function open(api: Kubernetes, node: Node): Promise<boolean> {
  const { name, resourceVersion } = node.metadata;
  const taints = node.spec?.taints ?? [];
  const kept = taints.filter(({ key }) => key !== notReadyTaint);
  if (!isReady(node) || kept.length === taints.length) return isReady(node);
  try {
    await api.patch(`/api/v1/nodes/${name}`, { metadata: { resourceVersion }, spec: { taints: kept } });
    return true;
  } catch (error) {
    // The Node has changed or gone, and the watch brings another pass.
    if (hasStatus(error, 409) || hasStatus(error, 404)) return false;
    throw error;
  }
}

/** Pods are spread only when they are placed, so with one node ready both would stay on it. */
async function awaitNodes({ config, endpoints }: DnsContext, api: Kubernetes): Promise<Status | undefined> {
  api.watch("/api/v1/nodes");
  const nodes = await api.list<Node>("/api/v1/nodes");
  const needed = config["external-network"] ? 0 : Math.min(config.replicas, config["most-nodes"]);
  const closed: Node[] = [];
  let opened = 0;
  for (const node of nodes) {
    if (opened >= needed) break;
    if (await open(api, node)) opened++;
    else closed.push(node);
  }
  if (opened >= needed) return;
  const detail = closed.slice(0, 3).map((node) => `${node.metadata.name}: ${whyNodeNotReady(node)}`);
  return waiting("nodes to be Ready", { on: endpoints["dns-provider"], detail });
}

async function keepRelay(context: DnsContext, api: Kubernetes, { image, upstreams }: DnsSettings): Promise<void> {
  const { memory } = context;
  if (upstreams.kind === "relayed") {
    memory.delete("no relay");
    await keepApplied(context, api, "coredns-relay", relayManifests(image, upstreams));
  } else if (context.afresh || !memory.has("no relay")) {
    await dropApplied(context, api, "coredns-relay", relayObjects);
    memory.set("no relay", true);
  }
}

/** This is in the leader's memory from when it finds no Deployment until a pod is Ready. */
const firstPodKey = "awaits first pod";

async function awaitsFirstPod({ config, memory }: DnsContext, api: Kubernetes, isMissing: boolean): Promise<boolean> {
  if (isMissing && !config["external-network"]) memory.set(firstPodKey, true);
  if (memory.has(firstPodKey) && (await api.list<Pod>(podsPath)).some(isReady)) memory.delete(firstPodKey);
  return memory.has(firstPodKey);
}

async function deploy(context: DnsContext, api: Kubernetes, settings: DnsSettings): Promise<Status | undefined> {
  const isMissing = !(await api.get<Deployment>(deploymentPath));
  await keepApplied(context, api, "coredns", supportManifests(settings, await awaitsFirstPod(context, api, isMissing)));
  await keepRelay(context, api, settings);
  const wait = isMissing ? await awaitNodes(context, api) : undefined;
  if (wait) return wait;
  const afresh = context.afresh || isMissing;
  await keepApplied({ ...context, afresh }, api, "coredns-deployment", [deploymentManifest(settings)]);
}

async function stuckPod({ endpoints }: DnsContext, api: Kubernetes, pod: Pod): Promise<Status> {
  return waiting(withReason(`pod ${podName(pod)}`, await whyNotReady(api, pod)), {
    on: endpoints["dns-provider"],
    since: Date.parse(pod.metadata.creationTimestamp ?? "") || undefined,
    hint: `See \`kubectl --namespace ${namespace} describe pod ${pod.metadata.name}\`.`,
    retryIn: 3000,
  });
}

async function missingPods({ endpoints }: DnsContext, api: Kubernetes): Promise<Status> {
  api.watch(`/apis/apps/v1/namespaces/${namespace}/deployments?fieldSelector=metadata.name%3Dcoredns`);
  const deployment = await api.get<Deployment>(deploymentPath);
  return waiting(withReason("the CoreDNS pods to be created", deployment && (await whyNoPods(api, deployment))), {
    on: endpoints["dns-provider"],
    hint: `See \`kubectl --namespace ${namespace} describe deployment coredns\`.`,
    retryIn: 5000,
  });
}

/** Only the relays beside the DNS pods are in use. */
async function checkRelays(context: DnsContext, api: Kubernetes, pods: readonly Pod[]): Promise<Status | undefined> {
  api.watch(relayPodsPath);
  const relays = await api.list<Pod>(relayPodsPath);
  for (const node of pods.map(({ spec }) => spec?.nodeName)) {
    const relay = relays.find(({ spec }) => spec?.nodeName === node);
    if (relay && !isReady(relay)) return stuckPod(context, api, relay);
    if (relay) continue;
    const set = await api.get<DaemonSet>(pathOf(relayDaemonSet));
    const reason = set && (await whyNoPods(api, set));
    return waiting(withReason(`the DNS relay of node ${node}`, reason), {
      on: context.endpoints["dns-provider"],
      retryIn: 3000,
    });
  }
}

/** Asks the service's address, so that an answer has crossed kube-proxy and the pod network. */
async function check(context: DnsContext, api: Kubernetes, settings: DnsSettings): Promise<Status> {
  const { config, endpoints, host, unit } = context;
  const { dns, upstreams } = settings;
  api.watch(podsPath);
  const pods = (await api.list<Pod>(podsPath)).filter(
    ({ metadata, status }) => !metadata.deletionTimestamp && status?.phase !== "Failed",
  );
  const unready = pods.find((pod) => !isReady(pod));
  if (config["external-network"] && !pods.some(isReady)) return active("its pods start once there is a pod network");
  if (unready) return stuckPod(context, api, unready);
  // Pods with an older Corefile still answer, and would hide that their successors are being refused.
  const digest = corefileDigest(settings);
  const isOutdated =
    unit.leader && pods.some(({ metadata }) => (metadata.annotations?.[corefileAnnotation] ?? digest) !== digest);
  const hasOldImage = pods.some(({ metadata }) => metadata.annotations?.[imageAnnotation] !== settings.image);
  if (isOutdated || hasOldImage || pods.length < config.replicas) return missingPods(context, api);
  const relays = upstreams.kind === "relayed" ? await checkRelays(context, api, pods) : undefined;
  if (relays) return relays;
  if (unit.leader && context.memory.has(firstPodKey)) return waiting("its Service to follow its pods", { retryIn: 50 });
  const name = `kubernetes.default.svc.${dns.domain}`;
  // One lost packet is not an outage.
  for (let tries = 0; tries < 4; tries++) if ((await host.lookup(name, dns.address)).length > 0) return active();
  return waiting(`${dns.address} to answer for ${name}`, { on: endpoints["dns-provider"], retryIn: 100 });
}

export const corednsCharm = defineCharm({
  name: "coredns",
  options,
  endpoints,

  async reconcile(context) {
    const { config, host, unit } = context;
    const control = context.endpoints["dns-provider"];
    const dns = { address: config.address, domain: config.domain, port: 53 };
    control.announce(dns);
    const { ca, identity } = await host.certificate("admin");
    const { apiServer, upstreams } = control;
    if (!apiServer || !upstreams) return waiting("the API server", { on: control });
    const api = new Kubernetes(host, { server: apiServer, ca, identity });
    const given: Forwarding = JSON.parse(config.forwarding || "{}");
    const settings: DnsSettings = {
      dns,
      upstreams: given.upstreams ? { kind: "listed", addresses: given.upstreams } : upstreams,
      zones: given.zones,
      replicas: config.replicas,
      image: corednsImage(config.version),
    };
    try {
      return (unit.leader && (await deploy(context, api, settings))) || (await check(context, api, settings));
    } catch (error) {
      if (!(error instanceof KubernetesError) || !error.canHeal) throw error;
      return waiting("the API server", { on: control, detail: [error.message], retryIn: 1000 });
    }
  },
});
