import type { Application, Relation } from "../state/entities.ts";

/** An engine makes a topology of a spec. */
export interface Topology {
  readonly applications: readonly Omit<Application, "life">[];
  readonly relations: readonly Omit<Relation, "id" | "life">[];
  /** Its charms need these programs, each written as `<name>@<version>`. */
  readonly artifacts: readonly string[];
}

export function relationKey({ ends }: Pick<Relation, "ends">): string {
  return ends.map(({ application, endpoint }) => `${application}:${endpoint}`).join(" ");
}
