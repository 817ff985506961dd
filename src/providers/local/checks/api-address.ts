import { isHostIn, overlaps } from "../../../basics/cidr.ts";
import { rangesOf } from "../../../spec/rules.ts";
import { apiAddressOf } from "../../../spec/settings/api-address.ts";
import { fieldProblem } from "../../preflight.ts";
import type { Finding, Proposal } from "../../provider.ts";
import { subnetAround } from "../network.ts";

const refuse = (message: string, hint: string): Finding[] => [fieldProblem("network.apiAddress", message, hint)];

/** A cluster that runs has its subnet. A new one takes the /24 around the address, so no range in `routed` may meet it. */
export function checkApiAddress({ spec, standing }: Proposal, routed: readonly { range: string }[]): Finding[] {
  const { apiAddress } = spec.network;
  if (!apiAddress) return [];
  const nodes = (standing?.machines ?? []).flatMap(({ name, node }) => (node ? [{ ...node, name }] : []));
  const [first] = nodes;
  if (first) {
    const address = apiAddressOf(spec, first.address) ?? "";
    const subnet = subnetAround(first.address);
    const holder = nodes.find((node) => node.address === address);
    if (holder) return refuse(`${address} is ${holder.name}'s own address`, "Give one that no machine has.");
    if (isHostIn(subnet, address)) return [];
    return refuse(`${address} is not in the machines' network, ${subnet}`, "Give a free address there, or auto.");
  }
  if (standing || apiAddress === "auto") return [];
  const subnet = subnetAround(apiAddress);
  const taken = [...routed.map(({ range }) => range), ...rangesOf(spec).map(([, range]) => range)];
  const clash = taken.find((range) => overlaps(range, subnet));
  if (!clash) return [];
  return refuse(`the machines would take ${subnet}, and ${clash} is in use`, "Give an address in a free /24, or auto.");
}
