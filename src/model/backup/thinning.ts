/** Decides when the home takes a cluster's snapshots, and which of them it keeps. */

export interface HeldSnapshot {
  readonly name: string;
  readonly at: number;
  readonly bytes: number;
  /** One that somebody asked for has a label, and a routine one has none. */
  readonly label?: string;
}

const minute = 60_000;
const day = 24 * 60 * minute;

export const snapshotLimits = { routine: 16, labelled: 4, bytes: 2 * 1024 ** 3, reach: 3 * day } as const;

/** A new cluster changes most in its first minutes, so its snapshots start close together and move apart as it ages. */
export function nextSnapshotAt(createdAt: number, last: number): number {
  return last + Math.min(15 * minute, Math.max(minute, last - createdAt));
}

/**
 * Returns the routine snapshot that is missed least, of a list with the oldest first. That is the oldest once the next
 * reaches back far enough, and otherwise the one that leaves the smallest gap for its age. So the gaps grow with age, and
 * a mistake that is noticed after hours still has a snapshot from before it.
 */
function leastMissed(routine: readonly HeldSnapshot[], now: number): HeldSnapshot | undefined {
  const [oldest, next] = routine;
  if (!next || routine.length === 2 || now - next.at >= snapshotLimits.reach) return oldest;
  const gaps = routine.slice(1, -1).map((snapshot, index) => {
    const [older = snapshot, , newer = snapshot] = routine.slice(index);
    return { snapshot, gap: (newer.at - older.at) / (Math.max(0, now - newer.at) + 15 * minute) };
  });
  return gaps.sort((a, b) => a.gap - b.gap)[0]?.snapshot;
}

/** Returns the snapshots to delete. The one that has just been taken stays, whatever its size and the others' dates. */
export function surplusSnapshots(held: readonly HeldSnapshot[], latest: string, now: number): HeldSnapshot[] {
  const kept = new Set(held.toSorted((a, b) => a.at - b.at));
  for (;;) {
    const routine = [...kept].filter(({ label }) => label === undefined);
    const labelled = [...kept].filter(({ label }) => label !== undefined);
    const isTooLarge = [...kept].reduce((sum, { bytes }) => sum + bytes, 0) > snapshotLimits.bytes;
    const candidates = [
      ...(labelled.length > snapshotLimits.labelled ? labelled : []),
      ...(isTooLarge || routine.length > snapshotLimits.routine ? [leastMissed(routine, now), ...routine] : []),
      ...(isTooLarge ? labelled : []),
    ];
    const surplus = candidates.find((snapshot) => snapshot && snapshot.name !== latest);
    if (!surplus) return held.filter((snapshot) => !kept.has(snapshot));
    kept.delete(surplus);
  }
}
