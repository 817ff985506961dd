/** Where objects are in the API. A kind's plural cannot be told from its name, so it is looked up and never guessed. */
import type { ObjectKind, ObjectName } from "./objects.ts";

/** What discovery says of a kind. */
export interface Resource {
  readonly plural: string;
  readonly namespaced: boolean;
}

const inNamespace = (plural: string): Resource => ({ plural, namespaced: true });
const clusterWide = (plural: string): Resource => ({ plural, namespaced: false });

/** Kubernetes' own kinds that Keelson uses. What discovery would say of them never changes, so it is not asked. */
const builtIn: Readonly<Record<string, Readonly<Record<string, Resource>>>> = {
  v1: {
    ConfigMap: inNamespace("configmaps"),
    Event: inNamespace("events"),
    Namespace: clusterWide("namespaces"),
    Node: clusterWide("nodes"),
    PersistentVolume: clusterWide("persistentvolumes"),
    PersistentVolumeClaim: inNamespace("persistentvolumeclaims"),
    Pod: inNamespace("pods"),
    Secret: inNamespace("secrets"),
    Service: inNamespace("services"),
    ServiceAccount: inNamespace("serviceaccounts"),
  },
  "admissionregistration.k8s.io/v1": {
    ValidatingAdmissionPolicy: clusterWide("validatingadmissionpolicies"),
    ValidatingAdmissionPolicyBinding: clusterWide("validatingadmissionpolicybindings"),
  },
  "apiextensions.k8s.io/v1": { CustomResourceDefinition: clusterWide("customresourcedefinitions") },
  "apps/v1": {
    ControllerRevision: inNamespace("controllerrevisions"),
    DaemonSet: inNamespace("daemonsets"),
    Deployment: inNamespace("deployments"),
    ReplicaSet: inNamespace("replicasets"),
    StatefulSet: inNamespace("statefulsets"),
  },
  "policy/v1": { PodDisruptionBudget: inNamespace("poddisruptionbudgets") },
  "rbac.authorization.k8s.io/v1": {
    ClusterRole: clusterWide("clusterroles"),
    ClusterRoleBinding: clusterWide("clusterrolebindings"),
    Role: inNamespace("roles"),
    RoleBinding: inNamespace("rolebindings"),
  },
  "storage.k8s.io/v1": { StorageClass: clusterWide("storageclasses") },
};

export function builtInResource({ apiVersion, kind }: ObjectKind): Resource | undefined {
  const resources = builtIn[apiVersion] ?? {};
  return Object.hasOwn(resources, kind) ? resources[kind] : undefined;
}

function requireBuiltIn(kind: ObjectKind): Resource {
  const resource = builtInResource(kind);
  if (!resource)
    throw new Error(`${kind.kind} of ${kind.apiVersion} is not among the built-in kinds, so it needs discovery`);
  return resource;
}

/** The core group's name is empty. */
export const groupOf = ({ apiVersion }: ObjectKind): string => apiVersion.split("/").at(-2) ?? "";

/** A group's root, which is also where the server says what resources the group has. */
export const groupPath = (apiVersion: string): string => `${apiVersion === "v1" ? "/api" : "/apis"}/${apiVersion}`;

/** Roles' names may hold almost anything. Colons, which most of them have, are harmless in a path. */
const segment = (name: string): string => encodeURIComponent(name).replaceAll("%3A", ":");

function collectionPath({ plural, namespaced }: Resource, { apiVersion }: ObjectKind, namespace?: string): string {
  const scope = namespaced && namespace ? `/namespaces/${segment(namespace)}` : "";
  return `${groupPath(apiVersion)}${scope}/${plural}`;
}

export function objectPath(resource: Resource, object: ObjectName): string {
  const { name, namespace } = object.metadata;
  return `${collectionPath(resource, object, namespace || "default")}/${segment(name)}`;
}

/** The objects of a built-in kind, in one namespace or in all. */
export const collectionOf = (kind: ObjectKind, namespace?: string): string =>
  collectionPath(requireBuiltIn(kind), kind, namespace);

/** The path of an object of a built-in kind. `Kubernetes.locate` finds one of any kind. */
export const pathOf = (object: ObjectName): string => objectPath(requireBuiltIn(object), object);
