/**
 * For hosts whose only resolver is on their loopback, as with a local dnsmasq or Unbound, which no pod can reach. A
 * second CoreDNS in each host's own network passes questions on to it.
 */

import type { Container, PodTemplateSpec } from "kubernetes-types/core/v1.js";
import type { Manifest, ObjectName } from "../../clients/kubernetes/objects.ts";
import type { Upstreams } from "../../interfaces/kube-resolvers.ts";
import { sha256 } from "../../sdk/index.ts";
import {
  containerSecurity,
  corefileAnnotation,
  namespace,
  nodeAddress,
  podUser,
  relayPort,
  surge,
} from "./manifests.ts";

const labels = { "k8s-app": "coredns-relay" };
const metadata = { name: "coredns-relay", namespace, labels };
const configMap = { apiVersion: "v1", kind: "ConfigMap", metadata } as const;
export const relayDaemonSet = { apiVersion: "apps/v1", kind: "DaemonSet", metadata } as const;

export const relayObjects: readonly ObjectName[] = [relayDaemonSet, configMap];
export const relayPodsPath = `/api/v1/namespaces/${namespace}/pods?labelSelector=k8s-app%3Dcoredns-relay`;

export function relayManifests(image: string, { addresses, podCidr }: Upstreams & { kind: "relayed" }): Manifest[] {
  // It answers only pods, since the host's resolver was not meant to serve the network.
  const corefile = `.:${relayPort} {
    bind {$NODE_ADDRESS}
    errors
    acl {
        allow net ${podCidr}
        block
    }
    forward . ${addresses.join(" ")}
}
`;
  const container: Container = {
    name: "relay",
    image,
    imagePullPolicy: "Never",
    args: ["-conf", "/etc/coredns/Corefile"],
    env: [nodeAddress],
    volumeMounts: [{ name: "config", mountPath: "/etc/coredns", readOnly: true }],
    resources: { requests: { cpu: "10m", memory: "30Mi" }, limits: { memory: "170Mi" } },
    securityContext: containerSecurity,
    readinessProbe: { tcpSocket: { port: relayPort }, periodSeconds: 2 },
  };
  const template: PodTemplateSpec = {
    metadata: { labels, annotations: { [corefileAnnotation]: sha256(corefile) } },
    spec: {
      hostNetwork: true,
      automountServiceAccountToken: false,
      priorityClassName: "system-node-critical",
      tolerations: [{ operator: "Exists" }],
      securityContext: podUser,
      volumes: [{ name: "config", configMap: { name: metadata.name } }],
      containers: [container],
    },
  };
  return [
    { ...configMap, data: { Corefile: corefile } },
    // While two relays share the port, the old one may answer the new one's probe, so that is given time to start.
    {
      ...relayDaemonSet,
      spec: { selector: { matchLabels: labels }, updateStrategy: surge, minReadySeconds: 5, template },
    },
  ];
}
