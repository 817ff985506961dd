/** Decides what becomes of a node whose host no longer has the address that the cluster knows it by. */

import { overlaps } from "../../basics/cidr.ts";
import { KeelsonError } from "../../basics/errors.ts";
import type { HostRequirements } from "../../host/requirements.ts";
import { controlGroupOf } from "../../spec/rules.ts";
import type { NodeGroup, Spec } from "../../spec/spec.ts";
import { shellLine } from "../../system/processes/shell.ts";
import type { HostAddress, HostFacts } from "./hosts/facts.ts";

export interface AddressLoss {
  readonly machine: string;
  readonly lost: string;
  /** The address that has taken its place, if one has. */
  readonly successor?: HostAddress;
}

/** A bridge or a second card is no successor, or a node would move there while its own card waits for a lease. */
export function successorOf(facts: HostFacts, { links }: HostRequirements, subnet?: string): HostAddress | undefined {
  const usable = facts.addresses
    .filter(({ device }) => !links.includes(device))
    .filter(({ address }) => !subnet || overlaps(subnet, `${address}/32`));
  const likely = facts.likelyAddresses.flatMap((each) => usable.filter(({ address }) => address === each));
  return likely[0] ?? (subnet ? usable[0] : undefined);
}

/** The other members of a quorum know a control plane by its address, so only a worker's can change in place. */
export const isFollowed = (role: NodeGroup["role"], loss: AddressLoss): loss is Required<AddressLoss> =>
  role === "worker" && loss.successor !== undefined;

/** How to keep a host's entry in the file, which is its identity, and have it lead elsewhere. */
export const redirection = (from: string, to: string): string =>
  `put the lines \`Host ${from}\` and \`HostName ${to}\` in the SSH configuration`;

/** Why the cluster cannot follow, and what the user can do instead. */
export function strandedBy(spec: Spec, { machine, lost, successor }: AddressLoss): KeelsonError {
  if (!successor) {
    const message = `it has lost its address, ${lost}, and has no other for the cluster's traffic`;
    return new KeelsonError("refused", message, `Give it ${lost} back.`);
  }
  const add = shellLine(["ip", "address", "add", `${lost}/${successor.prefix}`, "dev", successor.device]);
  const giveBack = `Give it ${lost} back with \`keelson exec ${spec.name} ${machine} -- ${add}\`, and in its own network settings.`;
  const replace = `Or set it up afresh at ${successor.address} with \`keelson remove-machine ${spec.name} ${machine} --force --replace\`.`;
  const hasPeers = (spec.nodeGroups[controlGroupOf(spec)]?.count ?? 0) > 1;
  return new KeelsonError(
    "refused",
    `its address has changed from ${lost} to ${successor.address}, and a control plane's cannot`,
    hasPeers ? `${giveBack} ${replace}` : giveBack,
  );
}
