import { KeelsonError } from "../basics/errors.ts";
import { providerTraits } from "../providers/traits.ts";
import type { Spec, SpecProblem } from "../spec/spec.ts";
import type { ClusterKind, Engine } from "./engine.ts";
import { existingCluster } from "./existing-cluster.ts";
import { kubernetesEngine } from "./kubernetes/engine.ts";
import { swarmEngine } from "./swarm/engine.ts";

const engines: Readonly<Record<Spec["engine"], Engine>> = { kubernetes: kubernetesEngine, swarm: swarmEngine };

export const isBuilt = (spec: Spec): boolean => providerTraits(spec.provider.type).hasMachines;

export const kindOf = (spec: Spec): ClusterKind => (isBuilt(spec) ? engines[spec.engine] : existingCluster);

/** For work on a cluster's machines or with its credentials, which is refused where those are not Keelson's. */
export function requireEngine(spec: Spec): Engine {
  if (isBuilt(spec)) return engines[spec.engine];
  const message = "this cluster is an existing Kubernetes, whose machines and credentials are not Keelson's";
  throw new KeelsonError("refused", message, "Use the tools that came with it.");
}

/** The callers of this are moving to `kindOf` and `requireEngine`. */
export const engineOf = (spec: Spec): Engine =>
  isBuilt(spec)
    ? engines[spec.engine]
    : {
        ...existingCluster,
        hostRequirements: (_, role) => requireEngine(spec).hostRequirements(spec, role),
        clientAccess: (_, user) => requireEngine(spec).clientAccess(spec, user),
        get imageImport() {
          return requireEngine(spec).imageImport;
        },
        get keys() {
          return requireEngine(spec).keys;
        },
        get inPlace() {
          return requireEngine(spec).inPlace;
        },
        get backup() {
          return requireEngine(spec).backup;
        },
      };

export const servesWithoutTls = (spec: Spec): boolean =>
  isBuilt(spec) && engines[spec.engine].clientAccess(spec, "").scheme === "http";

export const checkWithEngine = (spec: Spec): SpecProblem[] => kindOf(spec).check(spec);

/** The options of an application that the user may set. */
export function settableOptions(spec: Spec, application: string): string[] {
  const group = Object.hasOwn(spec.nodeGroups, application) ? spec.nodeGroups[application] : undefined;
  return group ? Object.keys(kindOf(spec).optionsOf(group)) : [];
}
