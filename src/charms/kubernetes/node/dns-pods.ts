/** The pods behind the DNS Service, as its endpoints show them. */
import type { EndpointSlice } from "kubernetes-types/discovery/v1.js";
import type { Kubernetes } from "../../../clients/kubernetes/client.ts";

export const dnsSlices =
  "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices?labelSelector=kubernetes.io%2Fservice-name%3Dkube-dns";

export interface DnsPods {
  /** The nodes to which the Service sends questions. */
  readonly nodes: readonly string[];
  /** A new cluster's Service also sends them to a pod that has not yet passed its readiness probe, and may never. */
  readonly isAnyReady: boolean;
}

export async function dnsPodsOf(api: Kubernetes): Promise<DnsPods> {
  const endpoints = (await api.list<EndpointSlice>(dnsSlices)).flatMap((slice) => slice.endpoints ?? []);
  const inUse = endpoints.filter(({ conditions }) => conditions?.ready !== false);
  return {
    nodes: [...new Set(inUse.map(({ nodeName = "another node" }) => nodeName))].sort(),
    isAnyReady: inUse.some(({ conditions }) => conditions?.serving !== false),
  };
}
