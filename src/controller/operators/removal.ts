import { applicationLabel, kinds, selecting } from "../../charms/kubernetes-api/application-objects.ts";
import { collectionOf, hasStatus, type Kubernetes } from "../../charms/kubernetes-api/client.ts";
import type { Metadata } from "../../charms/kubernetes-api/objects.ts";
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

/** Deletes what there is of an application, and returns what there was. With `force` no pod is waited for. */
export async function removeObjects(
  api: Kubernetes,
  namespace: string,
  application: string,
  force: boolean,
): Promise<string[]> {
  const found: string[] = [];
  for (const kind of inOrder.map((name) => kinds[name])) {
    const collection = collectionOf(kind, namespace);
    const isHasty = force && kind === kinds.pod;
    for (const { metadata } of await api.list<{ metadata: Metadata }>(
      `${collection}?${selecting({ [applicationLabel]: application })}`,
    )) {
      found.push(`${kind.kind} ${metadata.name}`);
      if (!metadata.deletionTimestamp || isHasty)
        await api.delete(`${collection}/${metadata.name}${isHasty ? "?gracePeriodSeconds=0" : ""}`);
    }
  }
  for (const kind of found.length > 0 ? [] : [kinds.policyBinding, kinds.policy]) {
    await api.delete(`${collectionOf(kind)}/${policyNameOf(namespace, application)}`).catch((error: unknown) => {
      // Then it could not be made either.
      if (!hasStatus(error, 403)) throw error;
    });
  }
  return found;
}
