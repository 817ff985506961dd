/** Hosts whose addresses can change. The fake provider then answers as the SSH provider does. */
import { describeError } from "../../src/basics/errors.ts";
import { isFollowed, strandedBy } from "../../src/providers/ssh/address.ts";

/** It must be called before the world's controller starts. */
export function letAddressesChange(world) {
  world.provider.addressChange = async ({ spec }, { name, group, node }) => {
    const { address = node.address } = world.machines.get(name) ?? {};
    if (address === node.address) return;
    const loss = { machine: name, lost: node.address, successor: { address, prefix: 24, device: "eth0" } };
    const role = spec.nodeGroups[group]?.role ?? "worker";
    return isFollowed(role, loss) ? { address } : { obstacle: describeError(strandedBy(spec, loss)) };
  };
}
