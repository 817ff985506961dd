/** The control-plane leader tells a node which `volumes` to keep and to erase, and the node says which it has `erased`. */
import { decodeJson } from "./encoding.ts";

export interface VolumeOrders {
  readonly keep: readonly string[];
  /** Nothing is erased unless it is named here. */
  readonly erase: readonly string[];
}

export interface VolumeChannel {
  volumeOrders(): VolumeOrders;
  reportErased(names: readonly string[]): void;
}

export const isVolumeName = (name: unknown): name is string =>
  typeof name === "string" && /^pvc-[0-9a-f-]{36}$/.test(name);

export function decodeVolumeOrders(text: string | undefined): VolumeOrders {
  const { keep, erase } = Object(decodeJson(text));
  return { keep: [keep].flat().filter(isVolumeName), erase: [erase].flat().filter(isVolumeName) };
}

export const encodeVolumeOrders = (orders: VolumeOrders): string | undefined =>
  orders.keep.length + orders.erase.length > 0 ? JSON.stringify(orders) : undefined;
