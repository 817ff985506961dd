/** What Keelson's own identities may do in Kubernetes. */

import type { ClusterRoleBinding } from "kubernetes-types/rbac/v1.js";
import { clusterRoleBinding } from "../../../clients/kubernetes/manifests.ts";
import type { Manifest } from "../../../clients/kubernetes/objects.ts";
import { bindingNames, writersNamespace } from "../../../clients/kubernetes/user-bindings.ts";
import type { Context } from "../../../sdk/index.ts";
import { apiServerUser } from "./services/api-server.ts";
import { nodeClientGroup } from "./tokens.ts";

type AccessList = Context["cluster"]["users"];
type Level = AccessList[string];

/** For each level, the levels that include it. */
const including: Readonly<Record<Level, readonly Level[]>> = {
  read: ["read", "write", "admin"],
  write: ["write", "admin"],
  admin: ["admin"],
};

/** The controller's own identity, with which it keeps operators' pods. */
export const provisionerUser = "keelson:operator-provisioner";

const apiGroup = "rbac.authorization.k8s.io";
export const nodeReader = "keelson:node-reader";

/**
 * Kubernetes cannot revoke a certificate, or a group that is written in one, so rights are bound to users by name.
 * A binding's subjects are replaced in one write, which leaves no moment without access for those who keep it. The
 * owner is among them always, so the list is never empty and is applied over whatever others have added to it.
 */
function userBinding(name: string, role: string, users: AccessList, level: Level): Manifest<ClusterRoleBinding> {
  const members = Object.entries(users).flatMap(([user, held]) => (including[level].includes(held) ? user : []));
  return {
    apiVersion: `${apiGroup}/v1`,
    kind: "ClusterRoleBinding",
    metadata: { name },
    roleRef: { apiGroup, kind: "ClusterRole", name: role },
    subjects: members.sort().map((user) => ({ apiGroup, kind: "User", name: user })),
  };
}

export function rolesFor(users: AccessList): Manifest[] {
  return [
    clusterRoleBinding("keelson:node-clients", "system:node-proxier", { kind: "Group", name: nodeClientGroup }),
    clusterRoleBinding("keelson:kubelet-api", "system:kubelet-api-admin", { kind: "User", name: apiServerUser }),
    userBinding(bindingNames.admin, "cluster-admin", { ...users, [provisionerUser]: "admin" }, "admin"),
    {
      apiVersion: `${apiGroup}/v1`,
      kind: "ClusterRole",
      metadata: { name: nodeReader },
      rules: [{ apiGroups: [""], resources: ["nodes"], verbs: ["get", "list", "watch"] }],
    },
    ...(["read", "write"] as const).flatMap((level) => [
      userBinding(bindingNames[level], "view", users, level),
      userBinding(`${bindingNames[level]}:nodes`, nodeReader, users, level),
    ]),
    {
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name: writersNamespace, labels: { "pod-security.kubernetes.io/enforce": "baseline" } },
    },
    {
      ...userBinding(bindingNames.write, "edit", users, "write"),
      kind: "RoleBinding",
      metadata: { name: bindingNames.write, namespace: writersNamespace },
    },
  ];
}
