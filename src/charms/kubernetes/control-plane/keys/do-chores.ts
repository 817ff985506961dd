/** The leader's part in replacing the authorities. Each chore may be repeated from its start, by any leader. */
import type { Kubernetes } from "../../../../clients/kubernetes/client.ts";
import type { Status } from "../../../../sdk/index.ts";
import type { ControlPlaneContext } from "../definition.ts";
import { type Chore, choresLeftIn, doneField, orderField } from "./chores.ts";
import { publishTrust } from "./publish-trust.ts";
import { restartWorkloads } from "./restart-workloads.ts";
import { rewriteSecrets } from "./rewrite-secrets.ts";

/** It returns a status for as long as it is unfinished. */
type Work = (context: ControlPlaneContext, api: Kubernetes, order: string) => Promise<Status | undefined>;

const work: Readonly<Record<Chore, Work>> = {
  trust: publishTrust,
  secrets: rewriteSecrets,
  workloads: restartWorkloads,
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
