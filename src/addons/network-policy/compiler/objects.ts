/** All that the compiler needs of Kubernetes' objects. The rest of each is dropped as it arrives. */
import type * as core from "kubernetes-types/core/v1.js";
import type { LabelSelector } from "kubernetes-types/meta/v1.js";
import type * as networking from "kubernetes-types/networking/v1.js";

export type Labels = Readonly<Record<string, string>>;

export interface NamedPort {
  readonly name: string;
  readonly protocol: string;
  readonly port: number;
}

export interface Pod {
  readonly namespace: string;
  readonly name: string;
  /** The id by which its kubelet knows it. */
  readonly uid: string;
  readonly labels: Labels;
  readonly node: string | undefined;
  readonly address: string | undefined;
  readonly ports: readonly NamedPort[];
}

export interface Namespace {
  readonly name: string;
  readonly labels: Labels;
}

export interface Node {
  readonly addresses: readonly string[];
  readonly subnet: string | undefined;
}

export interface PolicyRule {
  /** With no peers a rule is for everyone, and with no ports it is for every port and protocol. */
  readonly peers: readonly networking.NetworkPolicyPeer[];
  readonly ports: readonly networking.NetworkPolicyPort[];
}

export const directions = ["egress", "ingress"] as const;
export type Direction = (typeof directions)[number];

/** A policy has a list of rules, which may be empty, for each direction in which it isolates its pods. */
export interface Policy extends Partial<Record<Direction, readonly PolicyRule[]>> {
  readonly namespace: string;
  readonly name: string;
  readonly podSelector: LabelSelector;
}

function namedPortsOf(spec: core.PodSpec | undefined): NamedPort[] {
  const sidecars = spec?.initContainers?.filter(({ restartPolicy }) => restartPolicy === "Always") ?? [];
  return [...(spec?.containers ?? []), ...sidecars]
    .flatMap(({ ports = [] }) => ports)
    .flatMap(({ name, protocol = "TCP", containerPort }) => (name ? [{ name, protocol, port: containerPort }] : []));
}

/** Returns nothing for a pod that has no address of its own: one in its host's network, or one that has ended. */
export function podOf({ metadata = {}, spec, status }: core.Pod): Pod | undefined {
  if (spec?.hostNetwork || status?.phase === "Succeeded" || status?.phase === "Failed") return;
  return {
    namespace: metadata.namespace ?? "",
    name: metadata.name ?? "",
    // The object of a static pod is only a mirror, and has another uid than the pod itself.
    uid: metadata.annotations?.["kubernetes.io/config.mirror"] ?? metadata.uid ?? "",
    labels: metadata.labels ?? {},
    node: spec?.nodeName,
    address: status?.podIP,
    ports: namedPortsOf(spec),
  };
}

export function namespaceOf({ metadata = {} }: core.Namespace): Namespace {
  return { name: metadata.name ?? "", labels: metadata.labels ?? {} };
}

export function nodeOf({ spec, status }: core.Node): Node {
  const internal = status?.addresses?.filter(({ type }) => type === "InternalIP") ?? [];
  return { addresses: internal.map(({ address }) => address), subnet: spec?.podCIDR };
}

/** The API server fills in `policyTypes`, and rules for a direction that is not among those mean nothing. */
export function policyOf({ metadata = {}, spec }: networking.NetworkPolicy): Policy {
  const { podSelector = {}, policyTypes = [], ingress = [], egress = [] } = spec ?? {};
  return {
    namespace: metadata.namespace ?? "",
    name: metadata.name ?? "",
    podSelector,
    ingress: policyTypes.includes("Ingress")
      ? ingress.map(({ from = [], ports = [] }) => ({ peers: from, ports }))
      : undefined,
    egress: policyTypes.includes("Egress")
      ? egress.map(({ to = [], ports = [] }) => ({ peers: to, ports }))
      : undefined,
  };
}
