/** The leader's part in replacing the authorities. Each chore may be repeated from its start, by any leader. */
import type { Kubernetes } from "../../../../clients/kubernetes/client.ts";
import type { Status } from "../../../../sdk/index.ts";
import type { ControlPlaneContext } from "../definition.ts";
import { type Chore, choresLeftIn, doneField, orderField } from "./chores.ts";
import { restartWorkloads } from "./restart-workloads.ts";
import { rewriteSecrets } from "./rewrite-secrets.ts";

/** It returns a status for as long as it is unfinished. */
type Work = (context: ControlPlaneContext, api: Kubernetes, order: string) => Promise<Status | undefined>;

/**
 * Aggregated APIs, the controller manager and the scheduler take their authorities from this ConfigMap. The API servers
 * only ever add to it, so the old ones would stay there until they expired.
 */
const pruneAggregationTrust: Work = async ({ config, endpoints, host }, api) => {
  const { ca } = await host.certificate("admin");
  const frontProxy = await host.certificate("front-proxy-client");
  const signer = endpoints.peers.signer(config["signer-serial"]);
  await api.patch("/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication", {
    data: { "client-ca-file": ca + (signer?.trusted ?? ""), "requestheader-client-ca-file": frontProxy.ca },
  });
  return undefined;
};

const work: Readonly<Record<Chore, Work>> = {
  secrets: rewriteSecrets,
  workloads: restartWorkloads,
  aggregation: pruneAggregationTrust,
};

export async function doChores(context: ControlPlaneContext, api: Kubernetes): Promise<Status | undefined> {
  const { relation } = context.endpoints.peers;
  for (const chore of choresLeftIn(relation.ownApplicationData)) {
    const order = relation.ownApplicationData[orderField(chore)] ?? "";
    const unfinished = await work[chore](context, api, order);
    if (unfinished) return unfinished;
    relation.publishApplication({ [doneField(chore)]: order });
  }
}
