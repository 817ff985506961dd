/** The changes that users and the controller make to a cluster's spec, each as a function on a draft. */

import { isDeepStrictEqual } from "node:util";
import { KeelsonError } from "../../basics/errors.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import { withOptions } from "../../engines/group-config.ts";
import { checkWithEngine, kindOf, settableOptions } from "../../engines/index.ts";
import { restartsBetween } from "../../engines/restarts.ts";
import { type Change, type Intent, planChanges } from "../../model/plan/plan.ts";
import { EndpointResolver } from "../../model/plan/user-applications.ts";
import type { Draft, State } from "../../model/state/state.ts";
import type { Components } from "../../releases/components.ts";
import { parseSpec } from "../../spec/cluster-file.ts";
import { originsAfterEdit, withOrigins } from "../../spec/policy/origins.ts";
import type { NodeGroup, Spec, SpecProblem } from "../../spec/spec.ts";
import { planFileSecrets } from "../secrets/user-secrets.ts";
import { planContents, withStoredContents } from "./contents/contents.ts";
import { withOwnPart } from "./own-parts.ts";

export const endpointResolverOf = (state: State, spec: Spec): EndpointResolver =>
  new EndpointResolver(state, spec, kindOf(spec).publicEndpoints?.(spec) ?? []);

/**
 * This moves no version: the topology follows the cluster's record of its components. With `goal`, the restarts
 * include those on the way to these components.
 */
export function applySpec(draft: Draft, given: Spec, source: Intent["source"], goal?: Components): Change[] {
  const { spec, changes: ofContents } =
    source === "file" ? planContents(draft, given) : { spec: withStoredContents(draft, given), changes: [] };
  const kind = kindOf(spec);
  const { components: record } = draft.cluster;
  const userApplications = endpointResolverOf(draft, spec).expand();
  const own = kind.expand(
    spec,
    record,
    userApplications.applications.some(({ operated }) => operated),
  );
  const topology = {
    ...own,
    applications: [...own.applications, ...userApplications.applications],
    relations: [...own.relations, ...userApplications.relations],
  };
  const before = { spec: draft.cluster.spec, components: record?.running };
  const restarts = restartsBetween(kind.restartRules, before, { spec, components: goal ?? record?.running });
  const changes = planChanges(draft, { spec, topology, source });
  for (const [id] of draft.entries("artifact")) if (kind.isUnused?.(spec, id)) draft.delete("artifact", id);
  return [
    ...changes.map((change) => withOwnPart(draft, change)),
    ...planFileSecrets(draft, spec),
    ...ofContents,
    ...restarts,
  ];
}

/**
 * A command's edit passes the same checks as a file. What the stored spec already had wrong, such as a version that is
 * no longer offered, is no fault of the edit's.
 */
export function parseEdit(draft: Draft, spec: unknown): Spec {
  const standing = checkWithEngine(draft.cluster.spec);
  const isNew = (problem: SpecProblem): boolean => !standing.some((other) => isDeepStrictEqual(other, problem));
  const edited = parseSpec(spec, (parsed) => checkWithEngine(parsed).filter(isNew));
  return withOrigins(edited, originsAfterEdit(draft.cluster.spec, edited));
}

export const applyEdit = (draft: Draft, spec: Spec): Change[] => applySpec(draft, parseEdit(draft, spec), "command");

/** Lets the provisioner try again what had failed for good. */
export function clearFaults(draft: Draft): void {
  draft.update("cluster", "", { fault: undefined });
  for (const { name, fault } of draft.all("machine")) if (fault) draft.update("machine", name, { fault: undefined });
}

export function scale(draft: Draft, name: string, count: number): Change[] {
  const { spec } = draft.cluster;
  const group = new Map(Object.entries(spec.nodeGroups)).get(name);
  if (!group)
    throw new KeelsonError(
      "not-found",
      `node group ${quote(name)} not found`,
      suggestion(name, Object.keys(spec.nodeGroups)),
    );
  if (group.hosts && count !== group.count) {
    throw new KeelsonError(
      "refused",
      `${name} is made of the hosts that the cluster file lists`,
      "Edit its `hosts` and run `keelson up`, or take one out with `keelson remove-machine`.",
    );
  }
  return editGroup(draft, name, { ...group, count });
}

export function editGroup(draft: Draft, name: string, group: NodeGroup): Change[] {
  const { spec } = draft.cluster;
  return applyEdit(draft, { ...spec, nodeGroups: { ...spec.nodeGroups, [name]: group } });
}

export function configure(
  draft: Draft,
  application: string,
  options: ReadonlyMap<string, string | undefined>,
): Change[] {
  const { spec } = draft.cluster;
  const { config } = draft.require("application", application);
  const settable = settableOptions(spec, application);
  for (const key of options.keys()) {
    if (settable.includes(key)) continue;
    const field =
      Object.hasOwn(config, key) &&
      kindOf(spec).fieldBehind(key, Object.hasOwn(spec.nodeGroups, application), application);
    if (field)
      throw new KeelsonError(
        "refused",
        `${application}'s ${key} follows from the cluster file`,
        `Its field is ${field}.`,
      );
    if (Object.hasOwn(config, key))
      throw new KeelsonError("refused", `Keelson works out ${application}'s ${key} itself, and no field sets it`);
    throw new KeelsonError("invalid", `${application} has no option ${quote(key)}`, suggestion(key, settable));
  }
  const group = spec.nodeGroups[application];
  return group ? editGroup(draft, application, withOptions(group, options)) : [];
}
