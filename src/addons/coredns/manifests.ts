import type {
  EnvVar,
  PodSecurityContext,
  PodSpec,
  PodTemplateSpec,
  SecurityContext,
  ServicePort,
  WeightedPodAffinityTerm,
} from "kubernetes-types/core/v1.js";
import type { PolicyRule } from "kubernetes-types/rbac/v1.js";
import { clusterRoleBinding } from "../../clients/kubernetes/manifests.ts";
import type { Manifest } from "../../clients/kubernetes/objects.ts";
import type { Dns } from "../../interfaces/kube-control/terms.ts";
import type { Upstreams } from "../../interfaces/kube-resolvers.ts";
import { sha256 } from "../../sdk/index.ts";
import { tolerationsOf } from "../workload-manifests.ts";

export const namespace = "kube-system";
/** The label by which network policies and tools know the cluster's DNS. */
const labels = { "k8s-app": "kube-dns" };
export const podSelector = "k8s-app%3Dkube-dns";
const metadata = { name: "coredns", namespace, labels };

export interface DnsSettings {
  readonly dns: Dns;
  readonly image: string;
  readonly replicas: number;
  readonly upstreams: Upstreams;
  readonly zones?: Readonly<Record<string, readonly string[]>>;
}

/** Where each node's relay listens, on the node's own address. */
export const relayPort = 10253;
/** A Corefile can name it as `{$NODE_ADDRESS}`. */
export const nodeAddress: EnvVar = { name: "NODE_ADDRESS", valueFrom: { fieldRef: { fieldPath: "status.hostIP" } } };

export const containerSecurity: SecurityContext = {
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  // Upstream's program has this as a file capability, and the kernel does not start it where that cannot be granted.
  capabilities: { drop: ["ALL"], add: ["NET_BIND_SERVICE"] },
};

/**
 * Upstream's image gives its user by name, which the kubelet cannot check. Two relays can share a port only if they
 * have the same user, so it is the same in every version.
 */
export const podUser: PodSecurityContext = { runAsNonRoot: true, runAsUser: 65_534, runAsGroup: 65_534 };

/** A pod stops only once its successor is ready. */
export const surge = { type: "RollingUpdate", rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } } as const;

/** CoreDNS does not start if it is told to forward to nothing, so then the line is left out. */
function forwardTargets(upstreams: Upstreams): string | undefined {
  if (upstreams.kind === "inherited") return "/etc/resolv.conf";
  if (upstreams.kind === "listed") return upstreams.addresses.join(" ");
  if (upstreams.kind === "relayed") return `{$NODE_ADDRESS}:${relayPort}`;
}

/** The cluster's domain may lie within a zone, and its names must still be answered here. */
function zoneBlock({ domain }: Dns, zone: string, resolvers: readonly string[]): string {
  const own = domain.endsWith(`.${zone}`) ? `    kubernetes ${domain} {\n        pods insecure\n    }\n` : "";
  return `${zone}:53 {
    errors
${own ? `    ready\n${own}` : ""}    prometheus :9153
    forward . ${resolvers.join(" ")}
    cache 30
    loadbalance
}
`;
}

function corefile({ dns, upstreams, zones = {} }: DnsSettings): string {
  const targets = forwardTargets(upstreams);
  // A pod keeps the resolvers that it was made with, and a changed Corefile brings new pods.
  const changedAt = upstreams.kind === "inherited" ? upstreams.changedAt : undefined;
  const heading = changedAt ? `# A node's resolvers changed at ${changedAt}.\n` : "";
  const zoneBlocks = Object.entries(zones).map(([zone, resolvers]) => zoneBlock(dns, zone, resolvers));
  return `${heading}.:53 {
    errors
    health {
        lameduck 5s
    }
    ready
    kubernetes ${dns.domain} in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
    }
    prometheus :9153
${targets ? `    forward . ${targets}\n    loop\n` : ""}    cache 30
    loadbalance
}
${zoneBlocks.join("")}`;
}

/** On each pod: the digest of the Corefile that it started with. */
export const corefileAnnotation = "keelson.io/corefile";
/** On each pod: the image that it was given, whatever an admission webhook has made of that. */
export const imageAnnotation = "keelson.io/image";
export const corefileDigest = (settings: DnsSettings): string => sha256(corefile(settings));

function podSpec({ image, upstreams }: DnsSettings): PodSpec {
  const apart: WeightedPodAffinityTerm = {
    weight: 100,
    podAffinityTerm: { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: labels } },
  };
  return {
    serviceAccountName: metadata.name,
    priorityClassName: "system-cluster-critical",
    dnsPolicy: "Default",
    tolerations: tolerationsOf({ mayUseControlPlane: true }),
    affinity: { podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [apart] } },
    securityContext: { ...podUser, sysctls: [{ name: "net.ipv4.ip_unprivileged_port_start", value: "53" }] },
    volumes: [{ name: "config", configMap: { name: metadata.name } }],
    containers: [
      {
        name: "coredns",
        image,
        imagePullPolicy: "Never",
        args: ["-conf", "/etc/coredns/Corefile"],
        env: upstreams.kind === "relayed" ? [nodeAddress] : undefined,
        volumeMounts: [{ name: "config", mountPath: "/etc/coredns", readOnly: true }],
        resources: { requests: { cpu: "100m", memory: "70Mi" }, limits: { memory: "170Mi" } },
        securityContext: containerSecurity,
        readinessProbe: {
          httpGet: { path: "/ready", port: 8181 },
          periodSeconds: 1,
          timeoutSeconds: 3,
          failureThreshold: 5,
        },
        livenessProbe: {
          httpGet: { path: "/health", port: 8080 },
          initialDelaySeconds: 60,
          timeoutSeconds: 5,
          failureThreshold: 5,
        },
      },
    ],
  };
}

/** A kubelet that asks for these before its authorizer has seen the pod is refused, and backs off. Neither is secret. */
function mountRights(): Manifest[] {
  const apiGroup = "rbac.authorization.k8s.io";
  const name = "keelson:coredns-mounts";
  const common = { apiVersion: `${apiGroup}/v1`, metadata: { name, namespace } } as const;
  const rule: PolicyRule = {
    apiGroups: [""],
    resources: ["configmaps"],
    resourceNames: [metadata.name, "kube-root-ca.crt"],
    verbs: ["get", "list", "watch"],
  };
  return [
    { ...common, kind: "Role", rules: [rule] },
    {
      ...common,
      kind: "RoleBinding",
      roleRef: { apiGroup, kind: "Role", name },
      subjects: [{ apiGroup, kind: "Group", name: "system:nodes" }],
    },
  ];
}

/**
 * All but the Deployment. A new pod answers most of a second before the kubelet next probes it. So while the cluster waits
 * for its first DNS pod, and every question would otherwise be refused, the Service does not wait for the probe.
 */
export function supportManifests(settings: DnsSettings, awaitsFirstPod = false): Manifest[] {
  const { address, port } = settings.dns;
  const rules: PolicyRule[] = [
    { apiGroups: [""], resources: ["endpoints", "services", "pods", "namespaces"], verbs: ["list", "watch"] },
    { apiGroups: ["discovery.k8s.io"], resources: ["endpointslices"], verbs: ["list", "watch"] },
  ];
  const ports: ServicePort[] = [
    { name: "dns", port, targetPort: 53, protocol: "UDP" },
    { name: "dns-tcp", port, targetPort: 53, protocol: "TCP" },
    { name: "metrics", port: 9153, protocol: "TCP" },
  ];
  return [
    {
      apiVersion: "v1",
      kind: "Service",
      metadata: { ...metadata, name: "kube-dns" },
      spec: { clusterIP: address, selector: labels, ports, ...(awaitsFirstPod && { publishNotReadyAddresses: true }) },
    },
    { apiVersion: "v1", kind: "ServiceAccount", metadata },
    { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name: "keelson:coredns" }, rules },
    clusterRoleBinding("keelson:coredns", "keelson:coredns", {
      kind: "ServiceAccount",
      name: metadata.name,
      namespace,
    }),
    ...mountRights(),
    { apiVersion: "v1", kind: "ConfigMap", metadata, data: { Corefile: corefile(settings) } },
    {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata,
      spec: { maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow", selector: { matchLabels: labels } },
    },
  ];
}

export function deploymentManifest(settings: DnsSettings): Manifest {
  const template: PodTemplateSpec = {
    metadata: {
      labels,
      annotations: { [corefileAnnotation]: corefileDigest(settings), [imageAnnotation]: settings.image },
    },
    spec: podSpec(settings),
  };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata,
    spec: { replicas: settings.replicas, selector: { matchLabels: labels }, strategy: surge, template },
  };
}
