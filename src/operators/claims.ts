/** Follows an application's claims, of whatever storage class. */
import { applicationLabel, kinds, selecting } from "../clients/kubernetes/application-objects.ts";
import { collectionOf, type Kubernetes } from "../clients/kubernetes/client.ts";
import { type Claim, claimsUsedBy, type Pod, podPath } from "../clients/kubernetes/objects.ts";
import type { ClaimRecord } from "../model/state/entities.ts";

/** The name that plans and records give a claim. */
export const claimName = ({ metadata }: Claim): string => `${metadata.namespace}/${metadata.name}`;

/**
 * Lists the claims, and deletes each lost one that is `agreed`. Its pods go too, since only then does Kubernetes let go
 * of the claim, and their StatefulSet makes both anew.
 */
export async function tendClaims(
  api: Kubernetes,
  { namespace, application }: { readonly namespace: string; readonly application: string },
  agreed: readonly string[],
): Promise<Pick<ClaimRecord, "names" | "lost">> {
  const own = selecting({ [applicationLabel]: application });
  const claims = await api.list<Claim>(`${collectionOf(kinds.claim, namespace)}?${own}`);
  // Whoever has deleted a claim has given it up. One that is deleted here is followed until it has gone.
  const lost = claims.filter(
    (claim) =>
      claim.status?.phase === "Lost" && (!claim.metadata.deletionTimestamp || agreed.includes(claimName(claim))),
  );
  for (const { metadata } of lost.filter((claim) => agreed.includes(claimName(claim)))) {
    if (!metadata.deletionTimestamp) await api.delete(`${collectionOf(kinds.claim, namespace)}/${metadata.name}`);
    for (const pod of await api.list<Pod>(`${collectionOf(kinds.pod, namespace)}?${own}`))
      if (claimsUsedBy(pod).includes(metadata.name) && !pod.metadata.deletionTimestamp) await api.delete(podPath(pod));
  }
  return { names: claims.map(claimName), lost: lost.map(claimName) };
}
