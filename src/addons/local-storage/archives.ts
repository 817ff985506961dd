/** Which volumes a backup can save, and how. */
import { directoryArchives } from "../../model/backup/directory-archives.ts";
import type { AddonVolumes } from "../addon.ts";
import { volumeDirectory } from "./directories.ts";
import { decodeVolumeOrders, decodeVolumeReport } from "./orders.ts";

export function archivesIn(directory = volumeDirectory): AddonVolumes {
  return {
    heldBy(orders, report) {
      const { present } = decodeVolumeReport(report);
      const kept = Object.entries(decodeVolumeOrders(orders).keep);
      return kept.filter(([volume]) => present.includes(volume)).map(([volume, { claim }]) => ({ volume, claim }));
    },
    ...directoryArchives(directory),
  };
}
