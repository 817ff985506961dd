/** A backup saves an engine's volumes and charms' stores in the same way, each from its own directory. */

import type { VolumeBackup } from "../../engines/engine.ts";
import { requireEngine } from "../../engines/index.ts";
import { machinePaths } from "../../host/paths.ts";
import { directoryArchives } from "../../model/backup/directory-archives.ts";
import { storeVolumesOf } from "../../model/backup/stores.ts";
import type { SavedVolume } from "../../model/state/backups.ts";
import type { State } from "../../model/state/state.ts";

const storeBackup: VolumeBackup = { ...directoryArchives(machinePaths.stores), held: storeVolumesOf };

export function backupOf({ cluster: { spec } }: State, { isStore }: Pick<SavedVolume, "isStore">): VolumeBackup {
  const backup = isStore ? storeBackup : requireEngine(spec).backup.volumes;
  if (!backup) throw new Error(`a ${spec.engine} cluster has no volumes that backups hold`);
  return backup;
}

export function savableIn(state: State): SavedVolume[] {
  return [...(requireEngine(state.cluster.spec).backup.volumes?.held(state) ?? []), ...storeBackup.held(state)];
}
