import { applicationLabel, kinds, selecting } from "../clients/kubernetes/application-objects.ts";
import { collectionOf, hasStatus, type Kubernetes, pathOf } from "../clients/kubernetes/client.ts";
import { type AnyObject, annotations, type Claim, type Namespace } from "../clients/kubernetes/objects.ts";
import { whyStillThere, withReason } from "../clients/kubernetes/reasons.ts";
import { claimName } from "./claims.ts";
import { policyNameOf } from "./policy.ts";

/** The operator's rights go first, so that it cannot make again what comes after. */
const inOrder = [
  "roleBinding",
  "statefulSet",
  "deployment",
  "replicaSet",
  "revision",
  "pod",
  "service",
  "secret",
  "claim",
  "role",
  "account",
] as const;

export interface Removal {
  readonly namespace: string;
  readonly application: string;
  /** A forced removal waits for no pod. */
  readonly force: boolean;
  /** The claims that the user agreed to erase. Any other stays, unless it never had a volume. */
  readonly claims: readonly string[];
}

export interface Remains {
  /** The first object that has yet to go, in words. */
  readonly pending?: string;
  /** The claims that stay. */
  readonly kept: readonly string[];
}

/** Deletes what there is of an application. The removal is done once a call finds nothing pending. */
export async function removeObjects(api: Kubernetes, removal: Removal): Promise<Remains> {
  const { namespace, application, force } = removal;
  const kept: string[] = [];
  let pending: string | undefined;
  for (const kind of inOrder.map((name) => kinds[name])) {
    const collection = collectionOf(kind, namespace);
    const isHasty = force && kind === kinds.pod;
    const own = selecting({ [applicationLabel]: application });
    for (const object of await api.list<AnyObject>(`${collection}?${own}`)) {
      const { name, deletionTimestamp } = object.metadata;
      const claim = kind === kinds.claim ? (object as Claim) : undefined;
      if (claim?.spec?.volumeName && !deletionTimestamp && !removal.claims.includes(claimName(claim))) {
        kept.push(claimName(claim));
        continue;
      }
      pending ??= withReason(
        `${kind.kind} ${name} is still there`,
        deletionTimestamp && (await whyStillThere(api, kind, object)),
      );
      if (!deletionTimestamp || isHasty)
        await api.delete(`${collection}/${name}${isHasty ? "?gracePeriodSeconds=0" : ""}`);
    }
  }
  if (!pending) await removePolicy(api, removal);
  return { pending, kept };
}

async function removePolicy(api: Kubernetes, { namespace, application }: Removal): Promise<void> {
  for (const kind of [kinds.policyBinding, kinds.policy]) {
    await api.delete(`${collectionOf(kind)}/${policyNameOf(namespace, application)}`).catch((error: unknown) => {
      // Whoever may not delete a policy could not have made it either.
      if (!hasStatus(error, 403)) throw error;
    });
  }
}

/** Deletes the namespace if this cluster made it, and says so for as long as it is on its way out. */
export async function removeNamespace(api: Kubernetes, name: string, cluster: string): Promise<string | undefined> {
  const path = pathOf({ ...kinds.namespace, metadata: { name } });
  const namespace = await api.get<Namespace>(path);
  if (namespace?.metadata.annotations?.[annotations.cluster] !== cluster) return;
  const pending = `the namespace ${name} is still there`;
  if (namespace.metadata.deletionTimestamp)
    return withReason(pending, await whyStillThere(api, kinds.namespace, namespace));
  // The claims that are left were in no plan, and would go with the namespace. So that becomes the user's own.
  const holdsClaims = (await api.list(collectionOf(kinds.claim, name))).length > 0;
  if (holdsClaims) {
    await api.patch(path, { metadata: { annotations: { [annotations.cluster]: null } } });
    return;
  }
  await api.delete(path);
  return pending;
}
