/** Operators are kept apart by admission policies, so whoever runs them must be able to make those. */

import { kinds } from "../../clients/kubernetes/application-objects.ts";
import { collectionOf, hasStatus, type Kubernetes, type KubernetesError } from "../../clients/kubernetes/client.ts";
import { shellWord } from "../../system/processes/shell.ts";

const verbs = ["create", "patch", "delete"];
const resources = ["validatingadmissionpolicies", "validatingadmissionpolicybindings"];

export interface PolicyRefusal {
  readonly problem: string;
  readonly remedy: string;
}

const consequence = "so nothing would keep an operator from others' Secrets";

function lackOfRights(user = "USER"): PolicyRefusal {
  const role = `kubectl create clusterrole keelson-policies --verb=${verbs.join(",")} --resource=${resources.join(",")}`;
  const binding = `kubectl create clusterrolebinding keelson-policies --clusterrole=keelson-policies ${shellWord(`--user=${user}`)}`;
  return {
    problem: `the kubeconfig's user may not make admission policies, ${consequence}`,
    remedy: `Have an administrator of the cluster run \`${role}\` and \`${binding}\`.`,
  };
}

/** What it means that Kubernetes has answered a call about policies with 403 or 404. */
export function policyRefusal({ status, message }: KubernetesError): PolicyRefusal {
  if (status === 403) return lackOfRights(/User "([^"]+)"/.exec(message)?.[1]);
  return {
    problem: `this Kubernetes has no admission policies, ${consequence}`,
    remedy: "Upgrade it to 1.30 or later.",
  };
}

/** Asks Kubernetes whether policies could be made, and makes none. */
export async function checkPolicyRights(api: Kubernetes): Promise<PolicyRefusal | undefined> {
  for (const kind of [kinds.policy, kinds.policyBinding]) {
    try {
      // An empty object is never valid, but Kubernetes looks at it only once it has let the caller in.
      await api.create(`${collectionOf(kind)}?dryRun=All`, kind);
    } catch (error) {
      if (hasStatus(error, 403, 404)) return policyRefusal(error);
      if (!hasStatus(error, 400, 422)) throw error;
    }
  }
}
