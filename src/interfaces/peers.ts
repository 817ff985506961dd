import type { EndpointDefinition, Relation } from "../sdk/index.ts";

/** An application's own relation. Its application data is where the units keep what must outlive a leader. */
export function peers<Api>(name: string, wrap: (relation: Relation, endpoint: string) => Api): EndpointDefinition<Api> {
  return {
    interface: name,
    role: "peer",
    cleansUp: true,
    bind({ name: endpoint, relations: [relation] }) {
      if (!relation) throw new Error(`the peer relation "${endpoint}" is missing`);
      return wrap(relation, endpoint);
    },
  };
}
