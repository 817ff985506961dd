/** The parts that the manifests of add-ons with pods have in common. */
import type { Container, Probe, SecurityContext, Toleration, Volume } from "kubernetes-types/core/v1.js";
import type { PolicyRule } from "kubernetes-types/rbac/v1.js";
import { withExtraArgs } from "../charms/machine/options.ts";
import { clusterRoleBinding } from "../clients/kubernetes/manifests.ts";
import type { Manifest } from "../clients/kubernetes/objects.ts";

/** Where a workload is. Its pods have its labels, and its service account has its name. */
export type Place = {
  readonly name: string;
  readonly namespace: string;
  readonly labels: Record<string, string>;
};

export const containerSecurity: SecurityContext = {
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ["ALL"] },
  seccompProfile: { type: "RuntimeDefault" },
};

/** Returns a container's arguments. Kubernetes would read `$(NAME)` in a user's flag as a variable, so each `$` is doubled. */
export const argumentsOf = (own: readonly string[], given: readonly string[] = []): string[] =>
  withExtraArgs(own, given).map((flag) => flag.replaceAll("$", () => "$$"));

/** A pod is used as soon as it is ready, and is restarted only once it has been failing for about a minute. */
export function probesOf(ready: Probe["httpGet"], alive = ready): Pick<Container, "readinessProbe" | "livenessProbe"> {
  return {
    readinessProbe: { httpGet: ready, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 5 },
    livenessProbe: { httpGet: alive, initialDelaySeconds: 60, timeoutSeconds: 5, failureThreshold: 6 },
  };
}

export function namespaceManifest(name: string, podSecurity: "privileged" | "restricted"): Manifest {
  const labels = ["enforce", "warn"].map((mode) => [`pod-security.kubernetes.io/${mode}`, podSecurity]);
  return { apiVersion: "v1", kind: "Namespace", metadata: { name, labels: Object.fromEntries(labels) } };
}

export const mayRead = (apiGroup: string, ...resources: string[]): PolicyRule => ({
  apiGroups: [apiGroup],
  resources,
  verbs: ["get", "list", "watch"],
});

const apiGroup = "rbac.authorization.k8s.io";
const apiVersion = `${apiGroup}/v1`;

export const accountOf = ({ name, namespace }: Place) => ({ kind: "ServiceAccount", name, namespace });

export function roleBinding(name: string, role: string, place: Place): Manifest {
  return {
    apiVersion,
    kind: "RoleBinding",
    metadata: { name, namespace: place.namespace },
    roleRef: { apiGroup, kind: "Role", name: role },
    subjects: [accountOf(place)],
  };
}

/** Returns a workload's service account, with these rights in the whole cluster and in its own namespace. */
export function accountManifests(
  place: Place,
  role: string,
  rights: { readonly everywhere: PolicyRule[]; readonly atHome?: PolicyRule[] },
): Manifest[] {
  const metadata = { name: role, namespace: place.namespace };
  const atHome: Manifest[] = rights.atHome
    ? [{ apiVersion, kind: "Role", metadata, rules: rights.atHome }, roleBinding(role, role, place)]
    : [];
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: place },
    { apiVersion, kind: "ClusterRole", metadata: { name: role }, rules: rights.everywhere },
    clusterRoleBinding(role, role, accountOf(place)),
    ...atHome,
  ];
}

export interface DeploymentParts {
  readonly replicas: number;
  readonly container: Omit<Container, "name">;
  readonly volumes?: Volume[];
  /** A change to these replaces the pods. */
  readonly annotations?: Record<string, string>;
  readonly sysctls?: { name: string; value: string }[];
  readonly mayUseControlPlane: boolean;
  /** Two of its pods must never run at once. */
  readonly isSingular?: boolean;
}

export function tolerationsOf({ mayUseControlPlane }: Pick<DeploymentParts, "mayUseControlPlane">): Toleration[] {
  // By default a pod stays on a dead node for five minutes.
  const away = ["not-ready", "unreachable"].map(
    (state): Toleration => ({
      key: `node.kubernetes.io/${state}`,
      operator: "Exists",
      effect: "NoExecute",
      tolerationSeconds: 30,
    }),
  );
  const controlPlane: Toleration = { key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" };
  return [{ key: "CriticalAddonsOnly", operator: "Exists" }, ...(mayUseControlPlane ? [controlPlane] : []), ...away];
}

/** Returns a Deployment whose pods meet the `restricted` Pod Security Standard, and its disruption budget. */
export function deploymentManifests(place: Place, parts: DeploymentParts): Manifest[] {
  const { name, labels } = place;
  const { replicas, container, volumes, annotations, sysctls, isSingular } = parts;
  const selector = { matchLabels: labels };
  // Only pods of one revision keep apart, or a rollout would crowd its new pods onto the nodes that have no old one.
  const apart = {
    topologyKey: "kubernetes.io/hostname",
    labelSelector: selector,
    matchLabelKeys: ["pod-template-hash"],
  };
  return [
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: place,
      spec: {
        replicas,
        selector,
        revisionHistoryLimit: 2,
        strategy: isSingular
          ? { type: "Recreate" }
          : { type: "RollingUpdate", rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
        template: {
          metadata: { labels, annotations },
          spec: {
            serviceAccountName: name,
            priorityClassName: "system-cluster-critical",
            tolerations: tolerationsOf(parts),
            affinity: {
              podAntiAffinity: {
                preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: apart }],
              },
            },
            securityContext: { runAsNonRoot: true, runAsUser: 65_534, runAsGroup: 65_534, sysctls },
            volumes,
            containers: [{ name, imagePullPolicy: "Never", securityContext: containerSecurity, ...container }],
          },
        },
      },
    },
    {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata: place,
      spec: { maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow", selector },
    },
  ];
}
