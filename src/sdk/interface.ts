import type { Role } from "../model/state/entities.ts";
import type { Endpoint, EndpointDefinition } from "./charm.ts";

/** Relation data is text. */
type Fields<T> = { readonly [K in keyof T]: string | undefined };

/** One relation, from one side. `Ours` is what this side publishes, and `Theirs` what the other does. */
export interface Link<Ours, Theirs> {
  readonly id: string;
  /** The application on the other side. */
  readonly application: string;
  /** Its units that have joined, in order of name. Any of their keys may be missing yet. */
  readonly units: readonly { readonly name: string; readonly address: string; readonly data: Partial<Theirs> }[];
  readonly applicationData: Partial<Theirs>;
  /** Merges into this unit's data. An empty value deletes its key. */
  publish(data: Partial<Ours>): void;
  /** Merges into the application's data. Only the leader may call this. */
  publishApplication(data: Partial<Ours>): void;
}

export interface Side<Ours, Theirs> {
  readonly name: string;
  readonly relations: readonly Link<Ours, Theirs>[];
}

export interface Interface<Provided, Required> {
  readonly provider: EndpointDefinition<Side<Provided, Required>>;
  readonly requirer: EndpointDefinition<Side<Required, Provided>>;
  /** The endpoint among the units of one application, each of which publishes `Provided`. */
  readonly peer: EndpointDefinition<Side<Provided, Provided>>;
}

function side<Ours extends Fields<Ours>, Theirs>(name: string, role: Role): EndpointDefinition<Side<Ours, Theirs>> {
  const bind = (endpoint: Endpoint): Side<Ours, Theirs> => ({
    name: endpoint.name,
    relations: endpoint.relations.map((relation) => ({
      id: relation.id,
      application: relation.application,
      units: relation.members
        .filter(({ life }) => life !== "dead")
        .map((unit) => ({
          name: unit.name,
          address: unit.address,
          data: { ...unit.data, ...relation.received } as Partial<Theirs>,
        })),
      applicationData: relation.applicationData as Partial<Theirs>,
      publish: (data) => relation.publish(data),
      publishApplication: (data) => relation.publishApplication(data),
    })),
  });
  return { interface: name, role, bind };
}

/** A typed protocol, from the keys that its provider and its requirer publish. */
export function defineInterface<
  Provided extends Fields<Provided>,
  Required extends Fields<Required> = Record<never, never>,
>(name: string): Interface<Provided, Required> {
  return { provider: side(name, "provider"), requirer: side(name, "requirer"), peer: side(name, "peer") };
}
