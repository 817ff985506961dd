/** The cluster file's `network.dns`. */
import { isIPv4, isLoopback, mostUpstreams } from "../../interfaces/kube-resolvers.ts";
import { isDnsName } from "../../sdk/index.ts";
import type { AddonField } from "../../spec/addon-fields.ts";
import type { SpecProblem } from "../../spec/spec.ts";
import type { AddonCluster } from "../addon.ts";

export interface Forwarding {
  /** These take the place of the hosts' own resolvers. */
  readonly upstreams?: readonly string[];
  /** This gives the resolvers of each domain that has its own. */
  readonly zones?: Readonly<Record<string, readonly string[]>>;
}

export interface DnsField extends Forwarding {
  readonly replicas?: number;
}

const hostOf = (resolver: string): string => resolver.replace(/:[1-9]\d{0,4}$/, "");

/** The text goes into a Corefile, so nothing gets through but an address and a port. */
function resolverProblem(resolver: string): string | undefined {
  const host = hostOf(resolver);
  if (!isIPv4(host) || Number(resolver.slice(host.length + 1)) > 65_535)
    return "is not an IPv4 address, as 10.0.0.53 or 10.0.0.53:5353 is.";
  if (isLoopback(host)) return `${host} would be the DNS pod itself. Give an address that pods can reach.`;
}

const zoneProblem = (zone: string): string | undefined =>
  isDnsName(zone.replaceAll("_", "x"))
    ? undefined
    : "a zone is a lower-case domain with no final dot, such as corp.example.";

const consequence = "the DNS pods are replaced in turn";

export const dnsField: AddonField<DnsField> = {
  section: "network",
  name: "dns",
  schema({ section, list, map, text, integer, policies, hints }) {
    const resolvers = () =>
      list(text(resolverProblem))
        .refine(({ length }) => length > 0 && length <= mostUpstreams, `must list 1 to ${mostUpstreams} resolvers.`)
        .register(hints, { consequence, unordered: true });
    // Whoever answers for a name decides where every pod's traffic to it goes.
    return section({
      upstreams: resolvers()
        .optional()
        .describe("Where names outside the cluster are looked up. Default: the hosts' own resolvers.")
        .register(policies, { access: "admin", fixed: false, secret: false }),
      zones: map(text(zoneProblem), resolvers())
        .optional()
        .describe("Domains that have resolvers of their own.")
        .register(policies, { access: "admin", fixed: false, secret: false })
        .register(hints, { itemized: true }),
      replicas: integer(1, 100)
        .optional()
        .describe("How many DNS pods. Default: 2, or 1 on a single node.")
        .register(policies, { access: "write", fixed: false, secret: false }),
    })
      .describe("The cluster's DNS.")
      .register(hints, { itemized: true });
  },
};

export function dnsProblems({ spec, value = {} }: AddonCluster<DnsField>, ownAddress: string): SpecProblem[] {
  const { upstreams = [], zones = {} } = value;
  const { dnsDomain } = spec.network;
  const loops = (resolvers: readonly string[], ...path: string[]): SpecProblem[] =>
    resolvers.flatMap((resolver, index) => {
      const message = `${ownAddress} is the cluster's DNS itself, so questions would go round for ever.`;
      return hostOf(resolver) === ownAddress ? [{ path: ["network", "dns", ...path, index], message }] : [];
    });
  const hidden = Object.keys(zones)
    .filter((zone) => `.${zone}`.endsWith(`.${dnsDomain}`))
    .map((zone) => ({
      path: ["network", "dns", "zones", zone],
      onKey: true,
      message: `"${zone}" is within ${dnsDomain}, for which the cluster answers itself.`,
    }));
  return [
    ...loops(upstreams, "upstreams"),
    ...Object.entries(zones).flatMap(([zone, resolvers]) => loops(resolvers, "zones", zone)),
    ...hidden,
  ];
}

/** Returns the charm's option, which is left out if the file says nothing. The order of the file's lists means nothing. */
export function forwardingConfig({ upstreams, zones = {} }: Forwarding = {}): { forwarding?: string } {
  const sorted = Object.keys(zones)
    .sort()
    .map((zone) => [zone, zones[zone]?.toSorted()]);
  if (!upstreams && sorted.length === 0) return {};
  return { forwarding: JSON.stringify({ upstreams: upstreams?.toSorted(), zones: Object.fromEntries(sorted) }) };
}
