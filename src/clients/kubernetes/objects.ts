/** Kubernetes' own types for its objects, and the small questions that the charms ask of those. */
import type * as admission from "kubernetes-types/admissionregistration/v1.js";
import type * as apps from "kubernetes-types/apps/v1.js";
import type * as core from "kubernetes-types/core/v1.js";
import type { ObjectMeta } from "kubernetes-types/meta/v1.js";
import type * as policy from "kubernetes-types/policy/v1.js";
import type * as rbac from "kubernetes-types/rbac/v1.js";
import type * as storage from "kubernetes-types/storage/v1.js";

export type Metadata = ObjectMeta & { readonly name: string };

/** An object that the server has given back, and which therefore has a name. */
export type Stored<T> = T & { readonly metadata: Metadata };

export interface ObjectKind {
  readonly apiVersion: string;
  readonly kind: string;
}

/** As much of an object as it takes to find it. */
export interface ObjectName extends ObjectKind {
  readonly metadata: { readonly name: string; readonly namespace?: string };
}

/** An object of whatever kind, such as one of a user's manifests. */
export type AnyObject = Stored<ObjectKind>;

/** The kinds that Keelson writes manifests of. A new one is added here. */
type WrittenKind =
  | admission.ValidatingAdmissionPolicy
  | admission.ValidatingAdmissionPolicyBinding
  | apps.DaemonSet
  | apps.Deployment
  | apps.StatefulSet
  | core.ConfigMap
  | core.Namespace
  | core.Secret
  | core.Service
  | core.ServiceAccount
  | policy.PodDisruptionBudget
  | rbac.ClusterRole
  | rbac.ClusterRoleBinding
  | rbac.Role
  | rbac.RoleBinding;

/** An object that Keelson writes. It must name its kind, by which the compiler checks the rest of it. */
export type Manifest<T = WrittenKind> = T & AnyObject;

export type Claim = Stored<core.PersistentVolumeClaim>;
export type DaemonSet = Stored<apps.DaemonSet>;
export type Deployment = Stored<apps.Deployment>;
export type Event = Stored<core.Event>;
export type Namespace = Stored<core.Namespace>;
export type Node = Stored<core.Node>;
export type Pod = Stored<core.Pod>;
export type StorageClass = Stored<storage.StorageClass>;
export type Volume = Stored<core.PersistentVolume>;

/** The fields that the conditions of every kind share. */
export type Condition = Pick<core.NodeCondition, "type" | "status" | "reason" | "message">;

export function readiness({ status }: Node | Pod): Condition | undefined {
  return status?.conditions?.find(({ type }) => type === "Ready");
}

export const isReady = (object: Node | Pod): boolean => readiness(object)?.status === "True";
export const podName = ({ metadata }: Pod): string => `${metadata.namespace}/${metadata.name}`;
export const podPath = ({ metadata }: Pod): string => `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;

export const hasFinished = ({ status }: Pod): boolean => status?.phase === "Succeeded" || status?.phase === "Failed";

export const claimsUsedBy = ({ spec }: Pod): string[] =>
  spec?.volumes?.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []) ?? [];

/** What Keelson records on a Node. */
export const annotations = {
  /** This names the cluster that made the Node. One that came in a backup names another. */
  cluster: "keelson.io/cluster",
  labels: "keelson.io/labels",
  taints: "keelson.io/taints",
  /** Keelson cordoned the Node, and so may uncordon it. */
  cordoned: "keelson.io/cordoned",
  /** This records what the Node is being drained for, and the pods that were there when that began. */
  draining: "keelson.io/draining",
} as const;
