/** Finds the views that a write may have changed. Finding too many is safe, as an unchanged view is not sent. */
import { isDeepStrictEqual } from "node:util";
import { endedIn } from "../state/credential-list.ts";
import type { Bag, Cluster, Entities, Relation, Unit } from "../state/entities.ts";
import type { State, Write } from "../state/state.ts";
import { remoteUnits } from "../views/visibility.ts";
import { partiesTo } from "./user-charm-secrets.ts";

type Invalidation = readonly string[] | "all";

const placementsOf = (units: readonly Unit[]): string[] => units.map(({ machine }) => machine);

/** A change to a unit reaches the unit itself, and all that have it in their goal state. */
function acquainted(
  state: State,
  unit: Unit,
  relations: readonly Relation[] = state.relationsOf(unit.application),
): string[] {
  return [unit.machine, ...relations.flatMap((relation) => placementsOf(remoteUnits(state, relation, unit)))];
}

function readersOf(state: State, { relation: id, owner, audience }: Bag): Invalidation {
  const relation = state.get("relation", id);
  const unit = state.get("unit", owner);
  // What has gone took its bags with it, and its own removal invalidates their readers' views.
  if (!relation) return [];
  if (unit) return acquainted(state, unit, [relation]);
  if (audience) return placementsOf([state.get("unit", audience) ?? [], state.unitsOf(owner)].flat());
  return state.get("application", owner)
    ? relation.ends.flatMap(({ application }) => placementsOf(state.unitsOf(application)))
    : [];
}

function shownOf(cluster: Cluster | undefined): unknown {
  const { life, epoch, spec, readyVersion, confirmedLosses, restore, restoringVolumes, watermark } = cluster ?? {};
  return [
    life,
    epoch,
    confirmedLosses,
    restore,
    restoringVolumes,
    watermark,
    spec?.network,
    spec?.operators,
    spec?.network.proxy && readyVersion,
  ];
}

const enforcedOf = (access: Entities["access"] | undefined): unknown => [
  access?.users ?? {},
  endedIn(access?.credentials),
];

export function invalidationOf(state: State, write: Write): Invalidation {
  switch (write.kind) {
    case "report":
    case "expiry":
    case "memo":
    case "magnum":
    case "password":
    case "claims":
      return [];
    case "authority":
      return write.before ? "all" : [];
    case "access":
      return isDeepStrictEqual(enforcedOf(write.before), enforcedOf(write.value)) ? [] : "all";
    case "permit":
      return [write.id];
    case "cluster":
      return isDeepStrictEqual(shownOf(write.before), shownOf(write.value)) ? [] : "all";
    case "machine":
      if (state.cluster.spec.network.proxy) return "all";
      return [write.id, ...state.unitsOn(write.id).flatMap((unit) => acquainted(state, unit))];
    case "unit":
      return [write.value ?? write.before ?? []]
        .flat()
        .flatMap((unit) => [
          ...acquainted(state, unit),
          ...(state.isUserApplication(unit.application) ? placementsOf(state.unitsOf(unit.application)) : []),
        ]);
    case "bag":
      return write.value ? readersOf(state, write.value) : write.before ? readersOf(state, write.before) : [];
    case "departure":
      return placementsOf(state.unitsOf((write.value ?? write.before)?.observer ?? ""));
    case "action": {
      const { unit = "", machine } = write.value ?? write.before ?? {};
      return machine ? [machine] : placementsOf([state.get("unit", unit) ?? []].flat());
    }
    case "secret":
      return placementsOf([write.before ?? [], write.value ?? []].flat().flatMap((secret) => partiesTo(state, secret)));
    case "applicationStatus":
    case "lease":
    case "settings":
    case "charm":
      return placementsOf(state.unitsOf(write.id));
    default:
      return "all";
  }
}
