/** What a Kubernetes application's objects are called and labelled, for its operator and for the controller. */
import type { PersistentVolumeClaim } from "kubernetes-types/core/v1.js";
import type { Metadata } from "./objects.ts";

export const applicationLabel = "keelson.io/application";

export const labelsOf = (application: string): Record<string, string> => ({
  [applicationLabel]: application,
  "app.kubernetes.io/managed-by": "keelson",
});

export function selecting(labels: Readonly<Record<string, string>>): string {
  const terms = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  return `labelSelector=${encodeURIComponent(terms.join(","))}`;
}

export const pullSecretOf = (application: string): string => `${application}-operator.pull`;

const rbac = "rbac.authorization.k8s.io/v1";
const admission = "admissionregistration.k8s.io/v1";

export const kinds = {
  namespace: { apiVersion: "v1", kind: "Namespace" },
  pod: { apiVersion: "v1", kind: "Pod" },
  service: { apiVersion: "v1", kind: "Service" },
  secret: { apiVersion: "v1", kind: "Secret" },
  claim: { apiVersion: "v1", kind: "PersistentVolumeClaim" },
  account: { apiVersion: "v1", kind: "ServiceAccount" },
  role: { apiVersion: rbac, kind: "Role" },
  roleBinding: { apiVersion: rbac, kind: "RoleBinding" },
  deployment: { apiVersion: "apps/v1", kind: "Deployment" },
  replicaSet: { apiVersion: "apps/v1", kind: "ReplicaSet" },
  statefulSet: { apiVersion: "apps/v1", kind: "StatefulSet" },
  revision: { apiVersion: "apps/v1", kind: "ControllerRevision" },
  policy: { apiVersion: admission, kind: "ValidatingAdmissionPolicy" },
  policyBinding: { apiVersion: admission, kind: "ValidatingAdmissionPolicyBinding" },
} as const;

/** A claim template of a StatefulSet. */
export function claimTemplate(
  name: string,
  labels: Record<string, string>,
  size: string,
  storageClassName?: string,
): PersistentVolumeClaim {
  return {
    metadata: { name, labels },
    spec: { accessModes: ["ReadWriteOnce"], storageClassName, resources: { requests: { storage: size } } },
  };
}

/** The application that an object is part of. Anyone can set the label, so it counts only in the operators' namespace. */
export function applicationOf({ namespace, labels }: Metadata, operatorsNamespace: string): string | undefined {
  return namespace === operatorsNamespace ? labels?.[applicationLabel] : undefined;
}
