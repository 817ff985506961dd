/** Gets from Charmhub what a spec's applications lack, before the edit that gives it to them. */
import { createReadStream } from "node:fs";
import { hostArchitecture } from "../../artifacts/catalog.ts";
import { isOwnFile, type StoreEntry, wishAsWritten } from "../../artifacts/charmhub/entries.ts";
import type { ReleaseWish } from "../../artifacts/charmhub/find-release.ts";
import { KeelsonError } from "../../basics/errors.ts";
import { demand, rootLevel } from "../../model/access/access.ts";
import { isAsWritten } from "../../model/charm-meta/charm-origin.ts";
import { defaultGroupOf } from "../../model/plan/user-applications.ts";
import type { Machine, StoredCharm } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { storeNameOf } from "../../spec/settings/charmhub.ts";
import type { Spec } from "../../spec/spec.ts";
import type { Dependencies } from "../dependencies.ts";
import type { Request } from "./request.ts";
import type { GivenResource, Resources } from "./resources.ts";

type StoreNeeds = Pick<Dependencies, "charmhub" | "charms">;

/** A cluster that is yet to be made has no state. */
export interface Site {
  readonly spec: Spec;
  readonly state?: State;
}

function machinesFor({ spec, state }: Site, { to }: Pick<StoreEntry, "to">): Machine[] {
  const group = to ?? defaultGroupOf(spec);
  return (state?.all("machine") ?? []).filter((machine) => machine.group === group && machine.life === "alive");
}

const architecturesOf = (machines: readonly Machine[]): string[] =>
  [...new Set(machines.flatMap(({ architecture }) => architecture ?? []))].sort();

/** Machines that do not exist yet are taken to have the controller's architecture. `held` is what the application runs. */
export function wishFor(site: Site, name: string, entry: StoreEntry, held?: StoredCharm): ReleaseWish {
  const machines = machinesFor(site, entry);
  const known = architecturesOf(machines);
  const system = machines.find((machine) => machine.system)?.system;
  return {
    ...wishAsWritten(name, entry),
    preferredBase: system?.name === "ubuntu" ? `ubuntu@${system.version}` : held?.origin?.base,
    architectures: known.length > 0 ? known : [hostArchitecture()],
  };
}

export interface Obtained {
  readonly charm: StoredCharm;
  readonly resources: Resources[string];
  readonly warning?: string;
}

/** Stores a release's charm, and those of its resources that the charm declares and that are wanted. */
export async function obtain(
  { charmhub, charms }: StoreNeeds,
  wish: ReleaseWish,
  isWanted: (resource: string) => boolean,
  signal: AbortSignal,
): Promise<Obtained> {
  const progress = { signal, report: () => undefined };
  const release = await charmhub.find(wish, signal);
  const { origin, warning } = release;
  const path = await charmhub.fetchCharm(release, wish, progress);
  const stored = await charms.add(createReadStream(path)).catch((error: unknown) => {
    if (!(error instanceof KeelsonError)) throw error;
    throw new KeelsonError(error.code, `revision ${origin.revision} of ${origin.name}: ${error.message}`, error.hint);
  });
  const resources: Record<string, GivenResource> = {};
  for (const resource of release.resources) {
    if (!Object.hasOwn(stored.meta.resources ?? {}, resource.name) || !isWanted(resource.name)) continue;
    const file = await charmhub.fetchResource(resource, progress);
    resources[resource.name] = { blob: await charms.addResource(createReadStream(file)), revision: resource.revision };
  }
  return { charm: { ...stored, origin }, resources, warning };
}

/** A guess at the architecture, made before there were machines, is put right. Nothing else that changes moves a charm. */
function stillSuits({ origin }: StoredCharm, wish: ReleaseWish, machines: readonly Machine[]): boolean {
  const known = architecturesOf(machines);
  const runs = known.length === 0 || known.some((each) => origin?.architectures.includes(each));
  return !!origin && isAsWritten(origin, wish) && runs;
}

/** These are the resources whose revision the entry has changed, and those whose own file it has given up. */
function outdatedResources(
  held: StoredCharm,
  before: StoreEntry | undefined,
  entry: StoreEntry,
  wish: ReleaseWish,
): string[] {
  const pins = new Map(Object.entries(wish.resourceRevisions ?? {}));
  return Object.keys(held.meta.resources ?? {}).filter((name) =>
    pins.has(name)
      ? pins.get(name) !== held.resources?.[name]?.revision
      : isOwnFile(before, name) && !isOwnFile(entry, name),
  );
}

/**
 * An application keeps the revision that it has while that is one which its entry allows, so a second `up` asks nothing
 * of the network. Those named in `refreshed` move to the newest that their entries allow.
 */
export async function withStoreSupplies(
  deps: StoreNeeds,
  site: Site,
  request: Request,
  refreshed?: readonly string[],
): Promise<Request> {
  const { spec, state } = site;
  const charms = { ...request.charms };
  const resources = { ...request.resources };
  const warnings = [...(request.warnings ?? [])];
  for (const [application, entry] of Object.entries(spec.applications ?? {})) {
    const name = storeNameOf(entry);
    if (name === undefined || (refreshed && !refreshed.includes(application))) continue;
    // An archive that came with the request is not Charmhub's, whatever the entry says.
    delete charms[application];
    const held = state?.get("charm", application);
    const wish = wishFor(site, name, entry, held);
    const kept = !refreshed && held && stillSuits(held, wish, machinesFor(site, entry)) ? held : undefined;
    const outdated = kept && outdatedResources(kept, state?.cluster.spec.applications?.[application], entry, wish);
    if (outdated?.length === 0) continue;
    if (state)
      demand(request.levelOn(state.cluster.uuid), { level: rootLevel(spec), what: `Fetching ${name} from Charmhub` });
    const isWanted = (resource: string): boolean => outdated?.includes(resource) ?? !isOwnFile(entry, resource);
    const exact = kept?.origin && { ...wish, ...kept.origin };
    const obtained = await obtain(deps, exact ?? wish, isWanted, request.signal ?? new AbortController().signal);
    if (!kept) charms[application] = obtained.charm;
    resources[application] = { ...resources[application], ...obtained.resources };
    if (obtained.warning) warnings.push(obtained.warning);
  }
  return { ...request, charms, resources, warnings };
}
