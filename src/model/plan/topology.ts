import type { Application, Relation } from "../state/entities.ts";

/** What an engine makes of a spec. */
export interface Topology {
  readonly applications: readonly Omit<Application, "life">[];
  readonly relations: readonly Omit<Relation, "id" | "life">[];
  /** The programs that its charms need, as `<name>@<version>`. */
  readonly artifacts: readonly string[];
}

export function relationKey({ ends }: Pick<Relation, "ends">): string {
  return ends.map(({ application, endpoint }) => `${application}:${endpoint}`).join(" ");
}
