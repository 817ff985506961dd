import type { DutyContext, DutyLeader } from "../../charms/kubernetes/node/duty.ts";
import { type Holding, type Host, runtimeData } from "../../sdk/index.ts";
import { decodeVolumeOrders, decodeVolumeReport, encodeVolumeReport, orderedVolumes } from "./orders.ts";

export const volumeDirectory = `${runtimeData}/volumes`;

const directoryOf = (name: string): string => `${volumeDirectory}/${name}`;

/** Just after a boot the machine's own volume may not be mounted yet, and then all that is on it would seem lost. */
async function isDiskThere(host: Host): Promise<boolean> {
  return !host.volume || (await host.run(["mountpoint", "--quiet", runtimeData], { mayFail: true })).code === 0;
}

/**
 * A node's part of the `local` storage class. Any user of a pod may write to a volume, and none of the host's reach it.
 * Returns the claims whose data is here, or nothing while it cannot tell.
 */
export async function keepDirectories({ host }: DutyContext, leader: DutyLeader): Promise<Holding[] | undefined> {
  const orders = decodeVolumeOrders(leader.orders);
  const { make, keep, erase } = orders;
  const ordered = new Set(orderedVolumes(orders));
  if (ordered.size > 0 && !(await isDiskThere(host))) return;
  const found = new Set(host.list(volumeDirectory));
  const madeBefore = new Set(decodeVolumeReport(leader.lastReport()).present);

  // An order to make one may outlast its first use, if the leader is cut off. It is still made only once.
  const fresh = make.filter((name) => !found.has(name) && !madeBefore.has(name));
  if (fresh.length > 0) {
    await host.run(["mkdir", "--parents", "--mode=0700", volumeDirectory]);
    await host.run(["mkdir", "--mode=0777", ...fresh.map(directoryOf)]);
    // Were a power cut to take the directory after it has been reported, its claim would be lost.
    await host.run(["sync", volumeDirectory, runtimeData]);
  }
  for (const name of erase) await host.remove(directoryOf(name));
  // A claim that was deleted before it was bound leaves an empty directory. This removes no other kind.
  const forgotten = [...madeBefore].filter((name) => found.has(name) && !ordered.has(name));
  if (forgotten.length > 0) await host.run(["rmdir", ...forgotten.map(directoryOf)], { mayFail: true });

  const held = Object.entries(keep).filter(([name]) => found.has(name));
  leader.report(
    encodeVolumeReport({
      present: [...make, ...held.map(([name]) => name)].sort(),
      absent: Object.keys(keep).filter((name) => !found.has(name)),
      erased: erase,
    }),
  );
  return held.map(([, { claim, application }]) => ({ kind: "claim", name: claim, node: host.nodeName, application }));
}
