import type { CharmOrigin } from "../../model/charm-meta/charm-origin.ts";
import { storeNameOf } from "../../spec/settings/charmhub.ts";
import type { Spec } from "../../spec/spec.ts";
import type { Progress } from "../download.ts";
import type { Charmhub } from "./charmhub.ts";
import { isOwnFile, wishAsWritten } from "./entries.ts";

/** Fills the cache with all that a spec takes from Charmhub, and returns which releases those are. */
export async function fetchCharms(
  charmhub: Charmhub,
  { applications = {} }: Spec,
  architecture: string,
  progress: Progress,
): Promise<CharmOrigin[]> {
  const origins = [];
  for (const entry of Object.values(applications)) {
    const name = storeNameOf(entry);
    if (name === undefined) continue;
    const wish = { ...wishAsWritten(name, entry), architectures: [architecture] };
    const release = await charmhub.find(wish, progress.signal);
    await charmhub.fetchCharm(release, wish, progress);
    for (const resource of release.resources)
      if (!isOwnFile(entry, resource.name)) await charmhub.fetchResource(resource, progress);
    origins.push(release.origin);
  }
  return origins;
}
