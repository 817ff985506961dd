/** A cluster on a cloud keeps its own credentials, and the controller may have a default for new clusters. */
import type { Draft } from "../../model/state/state.ts";
import { cloudUseOf, providerTraits } from "../../providers/traits.ts";
import { type CloudLogin, cloudLoginMemo } from "../../spec/cloud-login.ts";
import type { Spec } from "../../spec/spec.ts";
import type { Dependencies } from "../dependencies.ts";

export const defaultCloudSetting = "default-cloud";

export const isOnCloud = (spec: Spec): boolean => providerTraits(spec.provider.type).needsCloudLogin;

export function keepCloud(draft: Draft, cloud: CloudLogin | undefined): void {
  if (!cloud || !isOnCloud(draft.cluster.spec)) return;
  const isReplaced = draft.get("memo", cloudLoginMemo) !== undefined;
  if (draft.put("memo", cloudLoginMemo, { value: JSON.stringify(cloud) }) && isReplaced)
    draft.record(draft.cluster.name, "its cloud credentials were replaced");
}

/** The credentials for a new cluster whose request brings none. A cloud that the spec names never means the default. */
export async function fallbackCloud(
  deps: Pick<Dependencies, "store" | "ambientCloud">,
  spec: Spec,
): Promise<CloudLogin | undefined> {
  if (!isOnCloud(spec)) return;
  const stored = cloudUseOf(spec)?.cloud
    ? undefined
    : (await deps.store.settings<CloudLogin>(defaultCloudSetting)).get("");
  return stored ?? deps.ambientCloud?.(spec);
}
