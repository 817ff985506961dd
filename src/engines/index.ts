import type { Spec, SpecProblem } from "../model/spec.ts";
import type { Engine } from "./engine.ts";
import { kubernetesEngine } from "./kubernetes/engine.ts";

const engines: Readonly<Record<Spec["engine"], Engine>> = { kubernetes: kubernetesEngine };

export const engineOf = (spec: Spec): Engine => engines[spec.engine];
export const checkWithEngine = (spec: Spec): SpecProblem[] => engineOf(spec).check(spec);
