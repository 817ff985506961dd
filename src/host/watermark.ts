/** The highest watermark that a machine has been told. A cluster that has never had one leaves no file. */
import type { Surroundings } from "../model/views/view.ts";
import { machinePaths } from "./paths.ts";
import type { System } from "./system.ts";

/** A host that is used again may still have another cluster's, which counts for nothing. */
function keptOn(system: System, { clusterUuid }: Surroundings): number {
  const [uuid, count] = (system.read(machinePaths.watermark) ?? "").split(" ");
  return uuid === clusterUuid ? Number(count) || 0 : 0;
}

/** Tells whether the machine has been through a change that the controller's record lacks. */
export const isAheadOf = (system: System, surroundings: Surroundings): boolean =>
  keptOn(system, surroundings) > (surroundings.watermark ?? 0);

/** Returns a promise only if there is something to write. */
export function keepWatermark(system: System, surroundings: Surroundings): Promise<void> | undefined {
  const { clusterUuid, watermark } = surroundings;
  if (!watermark || watermark <= keptOn(system, surroundings)) return;
  return system.write(machinePaths.watermark, `${clusterUuid} ${watermark}\n`, 0o600);
}
