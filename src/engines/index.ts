import type { Spec, SpecProblem } from "../spec/spec.ts";
import type { Engine } from "./engine.ts";
import { existingEngine } from "./existing/engine.ts";
import { kubernetesEngine } from "./kubernetes/engine.ts";
import { swarmEngine } from "./swarm/engine.ts";

const engines: Readonly<Record<Spec["engine"], Engine>> = { kubernetes: kubernetesEngine, swarm: swarmEngine };

export const engineOf = (spec: Spec): Engine =>
  spec.provider.type === "existing" ? existingEngine : engines[spec.engine];
export const checkWithEngine = (spec: Spec): SpecProblem[] => engineOf(spec).check(spec);

/** The options of an application that the user may set. */
export function settableOptions(spec: Spec, application: string): string[] {
  const group = Object.hasOwn(spec.nodeGroups, application) ? spec.nodeGroups[application] : undefined;
  return group ? Object.keys(engineOf(spec).optionsOf(group)) : [];
}
