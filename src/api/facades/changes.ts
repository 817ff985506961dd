/** What the handlers that change a cluster share. */

import type { Charms } from "../../controller/edits/applications.ts";
import type { Resources } from "../../controller/edits/resources.ts";
import type { Change, Plan } from "../../model/plan/plan.ts";
import type { Data } from "../../model/state/entities.ts";
import type { Draft } from "../../model/state/state.ts";
import type { UserCall } from "./handlers.ts";

interface Target {
  readonly cluster: string;
  readonly confirmed?: true | readonly string[];
  readonly dryRun?: boolean;
  readonly expect?: string;
}

export function change(
  { controller, actor, levelOn }: UserCall,
  { cluster, confirmed = [], dryRun = false, expect }: Target,
  edit: (draft: Draft) => Change[],
): Promise<Plan> {
  return controller.clusters.change(
    controller.clusters.require(cluster).cluster.uuid,
    { actor, confirmed, dryRun, expect, levelOn },
    edit,
  );
}

export async function charmsOf({ controller }: UserCall, digests: Data): Promise<Charms> {
  const read = Object.entries(digests).map(async ([name, digest]) => [name, await controller.deps.charms.read(digest)]);
  return Object.fromEntries(await Promise.all(read));
}

type Digests = Readonly<Record<string, { readonly sha256: string; readonly revision?: number }>>;

export async function resourcesOf(
  { controller }: UserCall,
  digests: Readonly<Record<string, Digests>>,
): Promise<Resources> {
  const resources: Record<string, Resources[string]> = {};
  for (const [application, files] of Object.entries(digests)) {
    for (const [name, { sha256, ...origin }] of Object.entries(files)) {
      const blob = await controller.deps.charms.find(sha256);
      resources[application] = { ...resources[application], [name]: { ...origin, blob } };
    }
  }
  return resources;
}
