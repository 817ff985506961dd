/** A Kubernetes cluster that is not Keelson's. Nothing is built, and only operators run on it. */
import { isDeepStrictEqual } from "node:util";
import { addonFieldsIn } from "../spec/addon-fields.ts";
import { type Spec, type SpecProblem, specSchema } from "../spec/spec.ts";
import type { ClusterKind } from "./engine.ts";

function check(spec: Spec): SpecProblem[] {
  const plain = specSchema().parse({ name: spec.name, provider: "existing" });
  const given = (["engine", "version", "nodeGroups", "network", "registries", "kubernetes", "backups"] as const).filter(
    (field) => !isDeepStrictEqual(spec[field], plain[field]),
  );
  const givenForAddons = addonFieldsIn(spec).map(([top]) => top);
  const unused = [...new Set([...given, ...givenForAddons])].map((field) => ({
    path: [field],
    onKey: true,
    message: `"${field}" has no use with an existing cluster. Remove it.`,
  }));
  const message =
    "Keelson installs these from its own control planes, and an existing cluster has none. Use helm or kubectl.";
  const uninstallable = (["charts", "manifests"] as const).filter((field) => spec[field]);
  return [...unused, ...uninstallable.map((field) => ({ path: [field], message }))];
}

export const existingCluster: ClusterKind = {
  authorities: [],
  check,
  expand: () => ({ applications: [], relations: [], artifacts: [] }),
  milestones: () => [],
  optionsOf: () => ({}),
  fieldBehind: () => undefined,
  restartRules: [],
};
