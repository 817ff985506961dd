import type { Topology } from "../model/plan/topology.ts";
import type { RelationEnd } from "../model/state/entities.ts";
import type { Charm, EndpointDefinition } from "../sdk/charm.ts";

/** An application's endpoint. */
export interface CharmEndpoint {
  readonly application: string;
  readonly charm: Charm;
  readonly endpoint: string;
}

/** A relation between two endpoints, or among the peers of one. Its terms are those that the charms declare. */
export function relate(
  ...endpoints: readonly [CharmEndpoint] | readonly [CharmEndpoint, CharmEndpoint]
): Topology["relations"][number] {
  const definitions: EndpointDefinition[] = [];
  const ends = endpoints.map(({ application, charm, endpoint }): RelationEnd => {
    const definition = charm.endpoints[endpoint];
    if (!definition) throw new Error(`${charm.name} has no endpoint "${endpoint}"`);
    definitions.push(definition);
    return {
      application,
      endpoint,
      role: definition.role,
      shares: definition.shares ?? [],
      cleansUp: definition.cleansUp ?? false,
    };
  });
  const names = new Set(definitions.map((definition) => definition.interface));
  const roles = ends
    .map(({ role }) => role)
    .sort()
    .join();
  if (names.size !== 1 || !["peer", "provider,requirer"].includes(roles)) {
    throw new Error(
      `${ends.map(({ application, endpoint }) => `${application}:${endpoint}`).join(" and ")} do not match`,
    );
  }
  return { interface: [...names].join(), scope: definitions.some(({ scope }) => scope) ? "container" : "global", ends };
}
