/** Tells the cache what this home's clusters need, so that `keelson cache clean` from any home leaves that. */
import { basename } from "node:path";
import { type ClusterClaim, dropClaim, writeClaim } from "../artifacts/cache/claims.ts";
import { messageOf } from "../basics/errors.ts";
import { wasFetched } from "../model/state/builds.ts";
import type { State } from "../model/state/state.ts";
import { imagePath } from "../providers/local/image.ts";
import { providerTraits } from "../providers/traits.ts";
import { storeNameOf } from "../spec/settings/charmhub.ts";
import type { Store } from "../store/store.ts";
import type { Home } from "../system/home.ts";
import type { Logger } from "../system/logger.ts";
import { clustersOnDisk } from "../system/lost-store.ts";

function claimOf(state: State, cache: string): ClusterClaim {
  const { name, uuid, spec } = state.cluster;
  const artifacts = state.entries("artifact");
  const blobs = artifacts.flatMap(([, { builds = {}, blob = [] }]) => [Object.values(builds), blob].flat());
  return {
    name,
    uuid,
    blobs: blobs.map(({ sha256 }) => sha256).sort(),
    artifacts: artifacts.map(([id]) => id).sort(),
    isFetching: !artifacts.every(([, artifact]) => wasFetched(artifact)),
    usesCharmhub: Object.values(spec.applications ?? {}).some((application) => storeNameOf(application)),
    image: providerTraits(spec.provider.type).diskFolder && basename(imagePath(cache)),
  };
}

/** Returns the function that ends it. The note stays, since the clusters go on without their controller. */
export function keepCacheClaim(store: Store, home: Home, cache: string, logger: Logger): () => void {
  const update = (): void => {
    try {
      const clusters = store.clusters().map((state) => claimOf(state, cache));
      // Machines that the store has forgotten still run from the cache.
      if (clusters.length === 0 && clustersOnDisk(home).length === 0) dropClaim(cache, home.directory);
      else writeClaim(cache, { home: home.directory, clusters });
    } catch (error) {
      logger.warn({}, `cannot tell the cache what the clusters need: ${messageOf(error)}`);
    }
  };
  update();
  return store.subscribe(({ writes }) => {
    if (writes.some(({ kind }) => kind === "artifact" || kind === "charm")) update();
  });
}
