/** Follows a node to another address. */
import type { Draft } from "../../model/state/state.ts";
import type { AddressChange } from "../../providers/provider.ts";

/** How often each machine is asked for its address. A large cluster's are asked less often, to bound the cost. */
export const addressInterval = (machines: number): number => Math.max(20_000, 300 * machines);

/** A node's certificates, kubelet and routes all follow from its record. An obstacle fails the machine while it lasts. */
export function recordAddress(draft: Draft, name: string, change: AddressChange | undefined): void {
  const machine = draft.get("machine", name);
  if (!machine?.node || machine.life === "dead") return;
  const { node, fault } = machine;
  if (change && "obstacle" in change) {
    const failure = { message: change.obstacle, since: fault?.since ?? draft.now, permanent: true };
    if (draft.update("machine", name, { fault: failure })) draft.record(name, change.obstacle, "error");
    return;
  }
  if (fault?.permanent) draft.update("machine", name, { fault: undefined });
  if (change) {
    draft.update("machine", name, { node: { ...node, address: change.address, moved: true } });
    draft.record(name, `its address has changed from ${node.address} to ${change.address}`, "warning");
  } else if (fault?.permanent) draft.record(name, `it has its address, ${node.address}, again`);
}
