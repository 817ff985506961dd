/** Chooses the machines that a backup's volumes go back to. */

import { byName } from "../../basics/names.ts";
import type { RestoringVolume, SavedVolume } from "../state/backups.ts";
import type { Cluster, Machine } from "../state/entities.ts";
import type { Draft, State } from "../state/state.ts";
import { machineOfStore } from "./stores.ts";

/**
 * Gives each old machine a new one, so that volumes which shared a node still do. A machine gets its own host or else
 * its own name, if that is there. The others are spread over their groups, or over the workers if the group has gone.
 */
export function targetsFor(
  saved: readonly SavedVolume[],
  machines: readonly Pick<Machine, "name" | "group" | "host">[],
  isWorker: (group: string) => boolean,
): Map<string, string> {
  const olds = [...new Map(saved.map((volume) => [volume.machine, volume])).values()];
  const targets = new Map<string, string>();
  const load = (name: string): number => [...targets.values()].filter((target) => target === name).length;
  const choose = (fits: (old: SavedVolume, machine: (typeof machines)[number]) => boolean): void => {
    for (const old of olds.filter(({ machine }) => !targets.has(machine))) {
      const names = machines.filter((machine) => fits(old, machine)).map(({ name }) => name);
      const [best] = names.sort((a, b) => load(a) - load(b) || byName(a, b));
      if (best) targets.set(old.machine, best);
    }
  };
  choose((old, { host }) => host !== undefined && host === old.host);
  choose((old, { name }) => name === old.machine && load(name) === 0);
  choose((old, { group }) => group === old.group);
  choose((_, { group }) => isWorker(group));
  choose(() => true);
  return targets;
}

export function setRestoringVolumes(draft: Draft, volumes: readonly RestoringVolume[]): void {
  draft.update("cluster", "", { restoringVolumes: volumes.length > 0 ? volumes : undefined });
}

export const hasTarget = (state: State, { target = "" }: RestoringVolume): boolean =>
  state.get("machine", target)?.life === "alive";

/** Chooses a machine for each volume that has none, or whose machine is being removed. */
export function placeVolumes(draft: Draft): void {
  const { restoringVolumes = [], spec } = draft.cluster;
  const targets = targetsFor(
    restoringVolumes.filter((volume) => !volume.saved.isStore && !hasTarget(draft, volume)).map(({ saved }) => saved),
    draft.all("machine").filter(({ life }) => life === "alive"),
    (group) => spec.nodeGroups[group]?.role === "worker",
  );
  const targetOf = ({ isStore, claim, machine }: SavedVolume): string | undefined =>
    isStore ? machineOfStore(draft, claim) : targets.get(machine);
  const place = (volume: RestoringVolume): RestoringVolume =>
    hasTarget(draft, volume) ? volume : { ...volume, target: targetOf(volume.saved), node: undefined };
  setRestoringVolumes(draft, restoringVolumes.map(place));
}

export const describeSaved = ({ isStore, claim }: SavedVolume): string => `the ${isStore ? "store" : "claim"} ${claim}`;

/** The event of a volume that has been given up starts with this. */
export const notRestored = "gave up restoring the files of";

/** Says what the cluster is waiting for, or nothing if no volume is on its way back. */
export function describeRestoring({ restoringVolumes = [] }: Cluster): string {
  const [first, ...others] = restoringVolumes;
  if (!first) return "";
  const more = others.length > 0 ? `, and then ${others.length} more` : "";
  const awaited = first.node ? `the control plane, to bind` : `${first.target}, to put back the files of`;
  return `waiting for ${awaited} ${first.saved.claim}${more}`;
}
