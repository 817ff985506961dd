/** The leader's part: it gives the enforcers their rights, and says so when there are none. */
import { type DutyContext, dutyGroup } from "../../charms/kubernetes/node/duty.ts";
import type { Kubernetes } from "../../clients/kubernetes/client.ts";
import { clusterRoleBinding, keepApplied } from "../../clients/kubernetes/manifests.ts";
import type { Manifest } from "../../clients/kubernetes/objects.ts";
import { optionName } from "./service.ts";

export const identity = "network-policy";

function rights(): Manifest[] {
  const name = dutyGroup(identity);
  const verbs = ["list", "watch"];
  const rules = [
    { apiGroups: [""], resources: ["namespaces", "nodes", "pods"], verbs },
    { apiGroups: ["networking.k8s.io"], resources: ["networkpolicies"], verbs },
  ];
  return [
    { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name }, rules },
    clusterRoleBinding(name, name, { kind: "Group", name }),
  ];
}

export async function keepRights(context: DutyContext, api: Kubernetes): Promise<undefined> {
  const { config, log } = context;
  if (!config[optionName] && !config["external-network"])
    log.warn("NetworkPolicy objects are accepted and not enforced, as network.policy is false");
  await keepApplied(context, api, identity, config[optionName] ? rights() : []);
}
