/** The cluster file's `addons.loadBalancer`. */
import { parseAddress } from "../../basics/cidr.ts";
import { providerTraits } from "../../providers/traits.ts";
import type { AddonField } from "../../spec/addon-fields.ts";
import type { SpecProblem } from "../../spec/spec.ts";
import type { AddonCluster } from "../addon.ts";
import { type Args, argsField, settingsOf } from "../workload-field.ts";
import { formatRange, overlap, partOfSubnet, type Range, rangesIn, readRange } from "./ranges.ts";

interface Program {
  readonly args?: Args;
}

export type LoadBalancerField =
  boolean | { readonly addresses?: readonly string[]; readonly controller?: Program; readonly speaker?: Program };

const mostRanges = 256;

function rangeProblem(text: string): string | undefined {
  const range = readRange(text);
  return typeof range === "string" ? range : undefined;
}

export const loadBalancerField: AddonField<LoadBalancerField> = {
  section: "addons",
  name: "loadBalancer",
  schema(kit) {
    const { either, flag, section, list, text, policies, hints } = kit;
    const program = (name: string) =>
      section({ args: argsField(kit, `MetalLB's ${name}`) })
        .optional()
        .describe(`Settings of MetalLB's ${name}.`)
        .register(hints, { itemized: true });
    return either(
      flag().register(policies, { access: "admin", fixed: false, secret: false }),
      section({
        addresses: list(text(rangeProblem))
          .refine(({ length }) => length > 0 && length <= mostRanges, `must list 1 to ${mostRanges} ranges.`)
          .optional()
          .describe("The addresses to give out, which must be free on the nodes' own network. `local` has a default.")
          .register(policies, { access: "admin", fixed: false, secret: false })
          .register(hints, { unordered: true, consequence: "a Service whose address is taken out gets another" }),
        controller: program("controller"),
        speaker: program("speaker"),
      }),
      (input) => typeof input === "object",
    )
      .describe("MetalLB in layer 2, for Services of type LoadBalancer.")
      .register(hints, { realigns: true });
  },
};

interface Claim {
  readonly range: Range;
  /** This reads as "overlaps <what>". */
  readonly what: string;
}

const claim = (text: string, what: string): Claim[] => rangesIn(text).map((range) => ({ range, what }));

/** Returns the addresses that are not a load balancer's to give. */
function claimsIn({ spec, machines }: AddonCluster<LoadBalancerField>): Claim[] {
  const { podCidr, serviceCidr, apiAddress = "" } = spec.network;
  return [
    ...claim(podCidr, `the pods' range ${podCidr}`),
    ...claim(serviceCidr, `the Services' range ${serviceCidr}`),
    ...claim(apiAddress, `the API's address ${apiAddress}`),
    ...machines.flatMap(({ name, address }) => claim(address, `${address}, which is the address of ${name}`)),
    ...claim("0.0.0.0/8", "0.0.0.0/8, which is reserved"),
    ...claim("127.0.0.0/8", "the loopback range 127.0.0.0/8"),
    ...claim("169.254.0.0/16", "the link-local range 169.254.0.0/16"),
    ...claim("224.0.0.0/3", "224.0.0.0/3, which is for multicast or reserved"),
  ];
}

/** Where the provider chooses the machines' addresses, any in their subnet but the spare ones may be the next machine's. */
function claimsOfProvider(spare: Range, machineAddress: string): Claim[] {
  const what = `the machines' subnet, in which only ${formatRange(partOfSubnet(machineAddress, spare))} is free`;
  const parts = [
    { first: 0, last: spare.first - 1 },
    { first: spare.last + 1, last: 255 },
  ];
  return parts.map((part) => ({ range: partOfSubnet(machineAddress, part), what }));
}

export function loadBalancerProblems(cluster: AddonCluster<LoadBalancerField>): SpecProblem[] {
  const path = ["addons", "loadBalancer"];
  const { type } = cluster.spec.provider;
  const { answersForAnyAddress, spareAddresses } = providerTraits(type);
  if (!answersForAnyAddress) {
    const message = `cannot work on ${type}, whose network drops traffic for any address but a server's own. Remove it, and put a load balancer of the cloud's in front of NodePorts.`;
    return [{ path, message }];
  }
  const { addresses } = settingsOf(cluster.value);
  // A provider that chooses the subnet takes the one around the API's address, if the file gives that.
  const known = [...cluster.machines.map(({ address }) => address), cluster.spec.network.apiAddress ?? ""];
  const inSubnet = known.find((address) => parseAddress(address) !== undefined);
  const claims = claimsIn(cluster);
  if (!addresses && !spareAddresses) {
    const message = `needs addresses that are free on the hosts' network, as in \`loadBalancer: {addresses: [10.0.0.20-10.0.0.40]}\`.`;
    return [{ path, message, given: [...path, "addresses"] }];
  }
  if (!addresses) {
    const pool = spareAddresses && inSubnet ? partOfSubnet(inSubnet, spareAddresses) : undefined;
    const clash = pool && claims.find(({ range }) => overlap(range, pool));
    if (!clash) return [];
    return [
      { path, message: `its range ${formatRange(pool)} overlaps ${clash.what}. List free \`addresses\` from it.` },
    ];
  }
  if (spareAddresses && inSubnet) claims.push(...claimsOfProvider(spareAddresses, inSubnet));
  return rangesIn(...addresses).flatMap((range, index) => {
    const clash = claims.find((each) => overlap(each.range, range));
    claims.push({ range, what: `${addresses[index]}, which is listed before it` });
    const message = `${addresses[index]} overlaps ${clash?.what}. Choose addresses that nothing else uses.`;
    return clash ? [{ path: [...path, "addresses", index], message }] : [];
  });
}
