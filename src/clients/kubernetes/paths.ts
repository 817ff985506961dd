/** Where objects are in the API. A kind's plural cannot be told from its name, so it is looked up and never guessed. */
import type { Manifest } from "./objects.ts";

export type ObjectKind = Pick<Manifest, "apiVersion" | "kind">;

/** Kubernetes' own kinds that Keelson uses. Their plurals never change, so they need no discovery. */
const builtIn: Readonly<Record<string, Readonly<Record<string, string>>>> = {
  v1: {
    ConfigMap: "configmaps",
    Event: "events",
    Namespace: "namespaces",
    Node: "nodes",
    PersistentVolume: "persistentvolumes",
    PersistentVolumeClaim: "persistentvolumeclaims",
    Pod: "pods",
    Secret: "secrets",
    Service: "services",
    ServiceAccount: "serviceaccounts",
  },
  "admissionregistration.k8s.io/v1": {
    ValidatingAdmissionPolicy: "validatingadmissionpolicies",
    ValidatingAdmissionPolicyBinding: "validatingadmissionpolicybindings",
  },
  "apps/v1": {
    ControllerRevision: "controllerrevisions",
    DaemonSet: "daemonsets",
    Deployment: "deployments",
    ReplicaSet: "replicasets",
    StatefulSet: "statefulsets",
  },
  "policy/v1": { PodDisruptionBudget: "poddisruptionbudgets" },
  "rbac.authorization.k8s.io/v1": {
    ClusterRole: "clusterroles",
    ClusterRoleBinding: "clusterrolebindings",
    Role: "roles",
    RoleBinding: "rolebindings",
  },
  "storage.k8s.io/v1": { StorageClass: "storageclasses" },
};

export function builtInPlural({ apiVersion, kind }: ObjectKind): string | undefined {
  const plurals = builtIn[apiVersion] ?? {};
  return Object.hasOwn(plurals, kind) ? plurals[kind] : undefined;
}

/** A group's root, which is also where the server says what resources the group has. */
export const groupPath = (apiVersion: string): string => `${apiVersion === "v1" ? "/api" : "/apis"}/${apiVersion}`;

export function collectionPath(apiVersion: string, plural: string, namespace?: string): string {
  const scope = namespace ? `/namespaces/${namespace}` : "";
  return `${groupPath(apiVersion)}${scope}/${plural}`;
}

/** For built-in kinds only. `Kubernetes.locate` finds an object of any kind. */
export function collectionOf(kind: ObjectKind, namespace?: string): string {
  const plural = builtInPlural(kind);
  if (!plural)
    throw new Error(`${kind.kind} of ${kind.apiVersion} is not among the built-in kinds, so it needs discovery`);
  return collectionPath(kind.apiVersion, plural, namespace);
}

/** For built-in kinds only. */
export const pathOf = (manifest: Manifest): string =>
  `${collectionOf(manifest, manifest.metadata.namespace)}/${manifest.metadata.name}`;
