/**
 * The control-plane leader gives each node orders about its `local` volumes, and the node reports what it finds. A
 * directory is made once, before Kubernetes hears of the volume. So one that is absent later has been lost.
 */
import { decodeJson } from "../../interfaces/encoding.ts";

export interface VolumeOwner {
  /** As `namespace/name`. */
  readonly claim: string;
  /** Set for a charm's claim. */
  readonly application?: string;
}

export interface VolumeOrders {
  /** No pod has used these yet. Nothing is made unless it is named here. */
  readonly make: readonly string[];
  /** These have been made before, by volume name. */
  readonly keep: Readonly<Record<string, VolumeOwner>>;
  /** No data is erased unless it is named here. */
  readonly erase: readonly string[];
}

/** A volume that is in none of the lists has not been looked for yet. */
export interface VolumeReport {
  readonly present: readonly string[];
  readonly absent: readonly string[];
  readonly erased: readonly string[];
}

export const isVolumeName = (name: unknown): name is string =>
  typeof name === "string" && /^pvc-[0-9a-f-]{36}$/.test(name);

const namesIn = (list: unknown): string[] => [list].flat().filter(isVolumeName);

function ownersIn(table: unknown): Record<string, VolumeOwner> {
  const owners: Record<string, VolumeOwner> = {};
  for (const [name, owner] of Object.entries(Object(table))) {
    const { claim, application } = Object(owner);
    if (isVolumeName(name) && typeof claim === "string")
      owners[name] = typeof application === "string" ? { claim, application } : { claim };
  }
  return owners;
}

export function decodeVolumeOrders(text: string | undefined): VolumeOrders {
  const { make, keep, erase } = Object(decodeJson(text));
  return { make: namesIn(make), keep: ownersIn(keep), erase: namesIn(erase) };
}

export const orderedVolumes = ({ make, keep, erase }: VolumeOrders): string[] => [
  ...make,
  ...Object.keys(keep),
  ...erase,
];

export const encodeVolumeOrders = (orders: VolumeOrders): string | undefined =>
  orderedVolumes(orders).length > 0 ? JSON.stringify(orders) : undefined;

/** From a node's own relation data. */
export function decodeVolumeReport(data: Readonly<Record<string, string>>): VolumeReport {
  const under = (key: string): string[] => namesIn(data[key]?.split(" "));
  return { present: under("volumes-present"), absent: under("volumes-absent"), erased: under("erased") };
}

export function encodeVolumeReport({ present, absent, erased }: VolumeReport): Record<string, string> {
  return { "volumes-present": present.join(" "), "volumes-absent": absent.join(" "), erased: erased.join(" ") };
}
