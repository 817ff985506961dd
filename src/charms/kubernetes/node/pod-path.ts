/** A node is active only while a pod on it could reach a Service and resolve a name. */

import { type Access, Kubernetes, KubernetesError } from "../../../clients/kubernetes/client.ts";
import { decodeJson } from "../../../interfaces/encoding.ts";
import type { Dns } from "../../../interfaces/kube-control/terms.ts";
import { active, addressIn, type Context, type Status, waiting } from "../../../sdk/index.ts";
import { networkName, type Plugin } from "../networks/cni.ts";
import { type DnsPods, dnsPodsOf, dnsSlices } from "./dns-pods.ts";
import { type ProbeFailure, probe, type Targets, unwire, wire } from "./probe.ts";
import { renewProxyRules } from "./services.ts";

/** A little less than the time between two routine passes, so that each of those proves it and a burst of others does not. */
const proofLifetime = 25_000;
/** A path that has failed this long is broken. Until then, the network's own unit may be about to mend it. */
const brokenAfter = 35_000;
/** The DNS pods of a new cluster are ready within this time, and one probe then proves the whole path. */
const firstDnsWithin = 5000;
const kubeletPort = 10250;

export type PathContext = Pick<Context, "host" | "memory" | "afresh" | "log">;

export interface PathInputs {
  /** The text of the CNI configuration that is in force. */
  readonly network: string | undefined;
  readonly serviceCidr: string;
  readonly dns: Dns;
  /** kube-proxy's, which may read the endpoints of Services. */
  readonly access: Access;
  /** The endpoint that leads to whoever runs DNS. */
  readonly dnsProvider: { readonly name: string };
  /** Anything else whose change calls for a new proof. */
  readonly occasion: string;
}

interface Memory {
  readonly createdAt: number;
  proof?: { readonly of: string; readonly at: number };
  /** Since when the path has failed short of DNS, and what has been tried about that. */
  trouble?: { readonly since: number; hasRewired: boolean; hasRestartedProxy: boolean };
}

interface Network {
  readonly name?: string;
  readonly plugins?: readonly (Plugin & { readonly ipam?: { readonly ranges?: { subnet: string }[][] } })[];
}

/** For a path that fails on this node. Each remedy is tried once, and neither stops a pod. */
async function mend({ host, log }: PathContext, memory: Memory, { hop }: ProbeFailure): Promise<{ isBroken: boolean }> {
  memory.trouble ??= { since: host.now(), hasRewired: false, hasRestartedProxy: false };
  const { trouble } = memory;
  const isBroken = host.now() - trouble.since >= brokenAfter;
  if (hop === "gateway" && !trouble.hasRewired) {
    trouble.hasRewired = true;
    await unwire(host);
  }
  if (hop === "service" && isBroken && !trouble.hasRestartedProxy) {
    trouble.hasRestartedProxy = true;
    await renewProxyRules(host);
    log.event("restarted kube-proxy, since pods could not reach a Service");
  }
  return { isBroken };
}

function wordsFor({ hop }: ProbeFailure, targets: Targets, servers: readonly string[]): { what: string; hint: string } {
  const words = {
    gateway: {
      what: `its pods to reach their own node, at ${targets.gateway.split(":")[0]}`,
      hint: "Look for a rule in this host's firewall that drops what comes from cni0.",
    },
    service: {
      what: `its pods to reach the Service kubernetes, at ${targets.service}`,
      hint: "They reach their node. Look for a firewall that drops what it forwards, or what pods send to port 6443.",
    },
    dns: {
      what: `its pods to get an answer from DNS, at ${targets.dns}`,
      hint: `They reach a Service. Look for what drops traffic between them and the DNS pods on ${servers.join(", ")}.`,
    },
  };
  return words[hop];
}

export async function podPathStatus(context: PathContext, inputs: PathInputs): Promise<Status> {
  const { host } = context;
  const { dns, dnsProvider: on } = inputs;
  const network = decodeJson(inputs.network) as Network | undefined;
  const bridge = network?.plugins?.[0];
  const subnet = bridge?.ipam?.ranges?.[0]?.[0]?.subnet;
  // Another's plug-in may ask Kubernetes about the pod that it is to wire, and there is none.
  if (network?.name !== networkName || !bridge || !subnet) return active();
  const memory = (context.memory.get("pod path") ?? { createdAt: host.now() }) as Memory;
  context.memory.set("pod path", memory);

  const api = new Kubernetes(host, inputs.access);
  let dnsPods: DnsPods;
  try {
    dnsPods = await dnsPodsOf(api);
  } catch (error) {
    if (!(error instanceof KubernetesError)) throw error;
    return waiting("the API server", { on, detail: [error.message], retryIn: 1000 });
  }
  const servers = dnsPods.nodes;
  const awaitDnsPod = (): Status => {
    api.watch(dnsSlices);
    // DNS pods need nodes, and their cure may need a roll, so this holds up neither.
    return waiting("a DNS pod to be ready", { on, healthy: true });
  };
  if (servers.length === 0 && host.now() - memory.createdAt < firstDnsWithin) {
    await wire(host, bridge);
    api.watch(dnsSlices);
    return waiting("a DNS pod to be ready", { on, retryIn: firstDnsWithin });
  }
  const targets: Targets = {
    gateway: `${addressIn(subnet, 1)}:${kubeletPort}`,
    service: `${addressIn(inputs.serviceCidr, 1)}:443`,
    dns: servers.length > 0 ? `${dns.address}:${dns.port}` : undefined,
    name: `kubernetes.default.svc.${dns.domain}`,
  };
  const subject = JSON.stringify([bridge, targets, inputs.occasion]);
  if (context.afresh || memory.proof?.of !== subject || host.now() - memory.proof.at >= proofLifetime) {
    memory.proof = undefined;
    const failure = await probe(host, bridge, targets);
    if (!failure || failure.hop === "dns") memory.trouble = undefined;
    if (failure?.hop === "dns" && !dnsPods.isAnyReady) return awaitDnsPod();
    if (failure) {
      // DNS pods that have just died with their node fail every other node alike, so that alone breaks none.
      const isBroken = failure.hop !== "dns" && (await mend(context, memory, failure)).isBroken;
      const { what, hint } = wordsFor(failure, targets, servers);
      const detail = [`From a pod's network: ${failure.cause}.`];
      return waiting(what, { on: isBroken ? undefined : on, hint, detail, retryIn: 3000 });
    }
    memory.proof = { of: subject, at: host.now() };
  }
  return servers.length > 0 ? active() : awaitDnsPod();
}
