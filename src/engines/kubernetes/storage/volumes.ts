/** Finds the volumes that backups can hold, from the leader's orders and the nodes' reports. */
import { addons } from "../../../addons/index.ts";
import type { SavedVolume } from "../../../model/state/backups.ts";
import type { State } from "../../../model/state/state.ts";
import { controlGroupOf } from "../../../spec/rules.ts";
import type { VolumeBackup } from "../../engine.ts";
import { peerDataOf } from "../../peer-data.ts";

export function kubernetesVolumes(): VolumeBackup | undefined {
  const { volumes, duty } = addons.find((addon) => addon.volumes) ?? {};
  if (!volumes || !duty) return;
  const held = (state: State): SavedVolume[] => {
    const leader = controlGroupOf(state.cluster.spec);
    return state.all("machine").flatMap(({ name: machine, group, host, node }) => {
      const unit = state.unitsOn(machine).find(({ application }) => application === group)?.name;
      if (!unit || !node) return [];
      const bags = state.bagsOf(unit);
      const addressed = bags.flatMap(({ owner, data }) => (owner === leader && data[duty.key]) || []);
      const orders = addressed[0] ?? peerDataOf(state, leader)[`${duty.key}/${unit}`];
      const reports = bags.filter(({ owner }) => owner === unit).map(({ data }) => data);
      const found = volumes.heldBy(orders, Object.assign({}, ...reports));
      return found.map((volume) => ({ ...volume, node: node.name, machine, group, host }));
    });
  };
  return { ...volumes, held, runtime: "containerd" };
}
