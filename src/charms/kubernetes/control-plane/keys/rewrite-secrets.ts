/** Has every Secret stored under the key with which the API servers now write. */
import { createHash, createPublicKey } from "node:crypto";
import type { Secret, SecretList } from "kubernetes-types/core/v1.js";
import { hasStatus, type Kubernetes, KubernetesError } from "../../../../clients/kubernetes/client.ts";
import { decodeJson } from "../../../../interfaces/encoding.ts";
import { maintenance, type Status, waiting } from "../../../../sdk/index.ts";
import type { ControlPlaneContext } from "../definition.ts";

/** A Secret may be a megabyte, and a pass must end soon, so each takes this many. */
const pageSize = 50;
const memoryKey = "rewritten secrets";

interface Progress {
  readonly order: string;
  readonly cursor: string;
  readonly count: number;
}

/** A token's header names its key by this digest. */
function keyIdOf(privateKey: string): string {
  const publicKey = createPublicKey(privateKey).export({ type: "spki", format: "der" });
  return createHash("sha256").update(publicKey).digest("base64url");
}

function holdsOldToken({ type, data, immutable }: Secret, keyId: string): boolean {
  if (type !== "kubernetes.io/service-account-token" || !data?.token || immutable) return false;
  const [header = ""] = Buffer.from(data.token, "base64").toString().split(".");
  const fields = decodeJson(Buffer.from(header, "base64url").toString()) as { kid?: unknown } | undefined;
  return fields?.kid !== keyId;
}

/**
 * The API server stores even an unchanged object if it read that with an older key. The controller manager fills in a
 * service account's token that has been taken out.
 */
async function rewrite(api: Kubernetes, secret: Secret, keyId: string): Promise<Status | undefined> {
  const { namespace, name } = secret.metadata ?? {};
  const patch = holdsOldToken(secret, keyId) ? { data: { token: null } } : {};
  try {
    await api.patch(`/api/v1/namespaces/${namespace}/secrets/${name}`, patch);
  } catch (error) {
    if (!(error instanceof KubernetesError) || error.status === 0) throw error;
    if (error.status === 404) return;
    const hint = "The old key stays until every Secret has been written. Mend whatever refuses this one, or delete it.";
    const status = waiting(`the Secret ${namespace}/${name} to be written again`, { detail: [error.message], hint });
    return { ...status, healthy: true, retryIn: 3000 };
  }
}

export async function rewriteSecrets(
  { endpoints, log, memory }: ControlPlaneContext,
  api: Kubernetes,
  order: string,
): Promise<Status | undefined> {
  const held = memory.get(memoryKey) as Progress | undefined;
  const { cursor, count } = held?.order === order ? held : { cursor: "", count: 0 };
  const keyId = keyIdOf(endpoints.peers.relation.ownApplicationData["service-account-key"] ?? "");
  let page: SecretList | undefined;
  try {
    page = await api.get<SecretList>(`/api/v1/secrets?limit=${pageSize}&continue=${encodeURIComponent(cursor)}`);
  } catch (error) {
    // A cursor lasts some minutes. The next try is quicker, as what has been rewritten is not stored again.
    if (hasStatus(error, 410)) memory.delete(memoryKey);
    throw error;
  }
  if (!page) throw new KubernetesError(404, "the API server does not list Secrets");
  for (const secret of page.items ?? []) {
    const refusal = await rewrite(api, secret, keyId);
    if (refusal) return refusal;
  }
  const total = count + (page.items?.length ?? 0);
  const next = page.metadata?.continue;
  if (next) {
    memory.set(memoryKey, { order, cursor: next, count: total });
    return maintenance(`writing every Secret again, ${total} so far`, { retryIn: 10 });
  }
  memory.delete(memoryKey);
  log.event(`wrote every Secret again, ${total} in all`);
}
