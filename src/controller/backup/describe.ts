/** Makes the header that goes with a snapshot. */
import { requireEngine } from "../../engines/index.ts";
import type { BackupHeader } from "../../model/backup/header.ts";
import { isOnDisk } from "../../model/safety.ts";
import type { Blob } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";

/** Returns all that a snapshot of this moment is useless without. */
export function keysOf(state: State): Pick<BackupHeader, "authorities" | "secrets"> {
  return {
    authorities: Object.fromEntries(state.entries("authority")),
    secrets: requireEngine(state.cluster.spec).backup.secrets(state),
  };
}

function holdingsOf(state: State): BackupHeader["leftOut"] {
  const held = state.all("report").flatMap(({ holdings = [] }) => holdings.filter(isOnDisk));
  const distinct = new Map(held.map(({ kind, name, node }) => [`${node} ${name}`, { kind, name, node }]));
  return [...distinct].sort(([a], [b]) => a.localeCompare(b)).map(([, volume]) => volume);
}

/** Describes the cluster as it is now. The header lists no file but the snapshot. */
export function describeSnapshot(state: State, snapshot: Blob, takenAt: number): BackupHeader {
  const { uuid, spec, components } = state.cluster;
  return {
    clusterUuid: uuid,
    takenAt,
    // An upgrade that has not reached Kubernetes yet is no part of the backup.
    spec: { ...spec, version: components?.running.kubernetes },
    components: components?.running,
    ...keysOf(state),
    snapshot,
    images: [],
    charms: [],
    leftOut: holdingsOf(state),
  };
}
