/** A Kubernetes cluster that is not Keelson's. Nothing is built, and only operators run on it. */
import { isDeepStrictEqual } from "node:util";
import { KeelsonError } from "../../basics/errors.ts";
import { type Spec, type SpecProblem, specSchema } from "../../spec/spec.ts";
import type { Engine } from "../engine.ts";

function refuse(): never {
  const message = "this cluster is an existing Kubernetes, whose machines and credentials are not Keelson's";
  throw new KeelsonError("refused", message, "Use the tools that came with it.");
}

function check(spec: Spec): SpecProblem[] {
  const plain = specSchema.parse({ name: spec.name, provider: "existing" });
  const given = (["engine", "version", "nodeGroups", "network"] as const).filter(
    (field) => !isDeepStrictEqual(spec[field], plain[field]),
  );
  return given.map((field) => ({
    path: [field],
    onKey: true,
    message: `"${field}" has no use with an existing cluster. Remove it.`,
  }));
}

export const existingEngine: Engine = {
  authorities: [],
  check,
  resolveVersion: () => undefined,
  expand: () => ({ applications: [], relations: [], artifacts: [] }),
  milestones: () => [],
  optionsOf: () => ({}),
  hostRequirements: refuse,
  clientAccess: refuse,
  get imageImport() {
    return refuse();
  },
  get backup() {
    return refuse();
  },
};
