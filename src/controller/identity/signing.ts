import { parseEndpoint } from "../../basics/endpoints.ts";
import { byName } from "../../basics/names.ts";
import { requireEngine } from "../../engines/index.ts";
import { denied, ownUnit } from "../../model/commits/commit.ts";
import { type ClusterAuthority, trustBundleOf } from "../../model/state/authorities.ts";
import type { Unit } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { apiAddressOf } from "../../spec/settings/api-address.ts";
import type { Dependencies } from "../dependencies.ts";

type Deps = Pick<Dependencies, "store" | "pki" | "clock" | "certificateLifetime">;

/** Takes only the public key from the request. All else comes from the profile and the record of that machine. */
export async function signForUnit(
  { store, pki, clock, certificateLifetime }: Deps,
  state: State,
  machine: string,
  request: { unit: string; profile: string; publicKey: string },
): Promise<{ certificate: string; ca: string }> {
  const unit = ownUnit(state, machine, request.unit);
  const node = state.get("machine", machine)?.node;
  const profile = new Map(Object.entries(state.require("application", unit.application).certificates)).get(
    request.profile,
  );
  if (!profile || !node || unit.life === "dead") throw denied();
  const fill = (text: string): string =>
    text
      .replace("{node}", () => node.name)
      .replace("{address}", () => node.address)
      .replace("{floating}", () => apiAddressOf(state.cluster.spec, node.address) ?? node.address);
  const outside = [node.publicAddress ?? [], node.balancer ?? []].flat();
  const names = (profile.names ?? []).flatMap((name) => (name === "{outside}" ? outside : fill(name)));
  const identity = { ...profile, commonName: fill(profile.commonName), names };
  const authority = state.require("authority", profile.authority);
  const notAfter = clock.now() + certificateLifetime;
  const certificate = await pki.sign(authority, request.publicKey, identity, clock.now(), notAfter);
  await store.transact(state.cluster.uuid, machine, (draft) => {
    if (!draft.get("unit", unit.name)) return;
    const renewAt = notAfter - Math.floor(certificateLifetime / 3);
    draft.update("cluster", "", { renewAt: Math.min(renewAt, draft.cluster.renewAt ?? renewAt) });
    draft.put("expiry", unit.name, {
      profiles: { ...draft.get("expiry", unit.name)?.profiles, [request.profile]: notAfter },
    });
  });
  return { certificate, ca: trustBundleOf(authority) };
}

/**
 * Users reach the API through a balancer or a floating address if there is one, and else at each server. The healthy
 * come first, and those whose machines are away last: such a one's last report may be healthy, while the others are
 * still electing its successor.
 */
export function serversOf(
  state: State,
  isHealthy: (unit: string) => boolean,
  isConnected: (machine: string) => boolean = () => true,
): { name: string; url: string }[] {
  const rankOf = (unit: Unit): number => {
    if (state.get("machine", unit.machine)?.poweredOff || !isConnected(unit.machine)) return 2;
    return isHealthy(unit.name) ? 0 : 1;
  };
  const { name, spec } = state.cluster;
  const access = requireEngine(spec).clientAccess(spec, "");
  const urlOf = (host: string, port = access.port): string => `${access.scheme}://${host}:${port}`;
  const nodes = state
    .unitsOf(access.application)
    .filter(({ life }) => life === "alive")
    .sort((a, b) => rankOf(a) - rankOf(b) || byName(a.name, b.name))
    .flatMap(({ machine }) => {
      const node = state.get("machine", machine)?.node;
      return node ? [{ ...node, machine, url: urlOf(node.publicAddress ?? node.address) }] : [];
    });
  const [first] = nodes;
  if (!first) return [];
  const endpoint = parseEndpoint(spec.network.apiEndpoint ?? "");
  const balancer = apiAddressOf(spec, first.address) ?? first.balancer?.[0];
  if (endpoint) return [{ name, url: urlOf(endpoint.host, endpoint.port) }];
  if (balancer || nodes.length === 1) return [{ name, url: balancer ? urlOf(balancer) : first.url }];
  return nodes.map(({ machine, url }) => ({ name: `${name}-${machine}`, url }));
}

export function clientAuthorityOf(state: State): ClusterAuthority {
  const { spec } = state.cluster;
  return state.require("authority", requireEngine(spec).clientAccess(spec, "").authority);
}

/** Returns the certificates against which a client verifies the cluster's own API. */
export const clientTrustOf = (state: State): string => trustBundleOf(clientAuthorityOf(state));
