/** What Keelson's own identities may do in Kubernetes. */
import { clusterRoleBinding } from "../kubernetes-api/manifests.ts";
import type { Manifest } from "../kubernetes-api/objects.ts";
import { apiServerUser } from "./services.ts";
import { nodeClientGroup } from "./tokens.ts";

/** The groups in the certificates that `keelson kubeconfig` gives out. Unlike `system:masters`, they can be unbound. */
export const userGroups = { read: "keelson:readers", write: "keelson:writers", admin: "keelson:admins" } as const;

/** Elsewhere a writer could run a privileged pod, and so be root. */
export const writersNamespace = "keelson-writers";

const apiGroup = "rbac.authorization.k8s.io";
const nodeReader = "keelson:node-reader";

export const roles: readonly Manifest[] = [
  clusterRoleBinding("keelson:node-clients", "system:node-proxier", { kind: "Group", name: nodeClientGroup }),
  clusterRoleBinding("keelson:kubelet-api", "system:kubelet-api-admin", { kind: "User", name: apiServerUser }),
  clusterRoleBinding(userGroups.admin, "cluster-admin", { kind: "Group", name: userGroups.admin }),
  {
    apiVersion: `${apiGroup}/v1`,
    kind: "ClusterRole",
    metadata: { name: nodeReader },
    rules: [{ apiGroups: [""], resources: ["nodes"], verbs: ["get", "list", "watch"] }],
  },
  ...[userGroups.read, userGroups.write].flatMap((name) => [
    clusterRoleBinding(name, "view", { kind: "Group", name }),
    clusterRoleBinding(`${name}:nodes`, nodeReader, { kind: "Group", name }),
  ]),
  {
    apiVersion: "v1",
    kind: "Namespace",
    metadata: { name: writersNamespace, labels: { "pod-security.kubernetes.io/enforce": "baseline" } },
  },
  {
    ...clusterRoleBinding(userGroups.write, "edit", { kind: "Group", name: userGroups.write }),
    ...{ kind: "RoleBinding", metadata: { name: userGroups.write, namespace: writersNamespace } },
  },
];
