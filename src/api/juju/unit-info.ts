/** What `juju show-unit` prints. */
import { type Level, reaches } from "../../model/access/access.ts";
import { referenceMask } from "../../model/access/referenced-values.ts";
import { bagId, type Data, type Unit } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { endsOf, relationsOfUnit, remoteUnits } from "../../model/views/visibility.ts";
import { type ModelStatus, unitTag } from "./model-status.ts";

/** This is what the unit itself can read, without what is addressed to it alone. */
function relationDataOf(state: State, unit: Unit): object[] {
  const mask = referenceMask(state);
  return relationsOfUnit(state, unit).map((relation) => {
    const { own, remote } = endsOf(relation, unit.application);
    const dataOf = (owner: string): Data => {
      const entries = Object.entries(state.get("bag", bagId(relation.id, owner))?.data ?? {});
      return Object.fromEntries(entries.map(([key, value]) => [key, mask(value)]));
    };
    const members = [unit, ...remoteUnits(state, relation, unit)].map(({ name }) => {
      const data = dataOf(name);
      return [name, { InScope: "private-address" in data, UnitData: data }];
    });
    return {
      "relation-id": Number(relation.id),
      endpoint: own.endpoint,
      "related-endpoint": remote.endpoint,
      "cross-model": false,
      ApplicationData: dataOf(remote.application),
      "unit-relation-data": Object.fromEntries(members),
    };
  });
}

/** Charms keep passwords in relation data, so that is for admins. The cluster's own keys are there too, and are for nobody. */
export function unitInfo(state: State, status: ModelStatus, name: string, level: Level | undefined): object {
  const unit = state.require("unit", name);
  const application = status.applications.find((each) => each.name === unit.application);
  const portrait = application?.units.find((each) => each.name === name);
  const seesData = reaches(level, "admin") && state.isUserApplication(unit.application);
  return {
    tag: unitTag(name),
    charm: application?.url,
    life: unit.life,
    leader: portrait?.leader,
    machine: portrait?.machineId,
    "public-address": portrait?.address,
    "opened-ports": portrait?.ports,
    "workload-version": portrait?.version,
    "relation-data": seesData ? relationDataOf(state, unit) : undefined,
  };
}
