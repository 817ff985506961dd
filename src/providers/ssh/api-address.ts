/** Judges `network.apiAddress` by the addresses that the hosts have. */
import { isHostIn } from "../../basics/cidr.ts";
import type { NodeGroup } from "../../spec/spec.ts";
import { fieldProblem } from "../preflight.ts";
import type { Finding, Proposal } from "../provider.ts";
import type { Identity } from "./hosts/fitness.ts";

export const apiAddressField = "network.apiAddress";

export const bringsApiAddress = ({ spec, standing }: Proposal): boolean =>
  !!spec.network.apiAddress && spec.network.apiAddress !== standing?.spec.network.apiAddress;

/** The address floats on the interface by which the cluster knows a control plane, so it must be in that one's network. */
export function apiAddressClash(
  apiAddress: string,
  { host, address, links = [] }: Identity,
  role: NodeGroup["role"],
): Finding | undefined {
  const linkWith = (wanted?: string): string | undefined => links.find((link) => link.startsWith(`${wanted}/`));
  if (address === apiAddress || linkWith(apiAddress))
    return fieldProblem(apiAddressField, `${apiAddress} is ${host}'s own address`, "Give one that no machine has.");
  const link = linkWith(address);
  if (role !== "control-plane" || !link || isHostIn(link, apiAddress)) return;
  const hint = "Give a free address in a network that all the control planes share.";
  return fieldProblem(apiAddressField, `${apiAddress} is not in the network of ${host}, which has ${link}`, hint);
}
