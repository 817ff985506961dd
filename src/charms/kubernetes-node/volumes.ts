import type { VolumeChannel } from "../../interfaces/volumes.ts";
import { type Host, runtimeData } from "../../sdk/index.ts";

export const volumeDirectory = `${runtimeData}/volumes`;

/** A node's part of the `local` storage class. Any user of a pod may write to a volume, and none of the host's reach it. */
export async function keepVolumes(host: Host, leader: VolumeChannel): Promise<void> {
  const { keep, erase } = leader.volumeOrders();
  const held = keep.length + erase.length > 0 ? host.list(volumeDirectory) : [];
  const missing = keep.filter((name) => !held.includes(name));
  if (missing.length > 0) {
    await host.run(["mkdir", "--parents", "--mode=0700", volumeDirectory]);
    await host.run(["mkdir", "--mode=0777", ...missing.map((name) => `${volumeDirectory}/${name}`)]);
  }
  for (const name of erase) await host.remove(`${volumeDirectory}/${name}`);
  leader.reportErased(erase);
}
