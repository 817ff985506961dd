/** The changes that users and the controller make to a cluster, each as a function on a draft. */

import { isDeepStrictEqual } from "node:util";
import { KeelsonError } from "../../basics/errors.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import { withOptions } from "../../engines/group-config.ts";
import { checkWithEngine, kindOf, settableOptions } from "../../engines/index.ts";
import { restartsBetween } from "../../engines/restarts.ts";
import { type Change, type Intent, planChanges, removalOf } from "../../model/plan/plan.ts";
import { unconfirmedOn } from "../../model/plan/situation.ts";
import { EndpointResolver } from "../../model/plan/user-applications.ts";
import type { Draft, State } from "../../model/state/state.ts";
import { providerTraits } from "../../providers/traits.ts";
import { parseSpec } from "../../spec/cluster-file.ts";
import type { NodeGroup, Spec, SpecProblem } from "../../spec/spec.ts";

export const endpointResolverOf = (state: State, spec: Spec): EndpointResolver =>
  new EndpointResolver(state, spec, kindOf(spec).publicEndpoints?.(spec) ?? []);

export function applySpec(draft: Draft, wanted: Spec, source: Intent["source"]): Change[] {
  const kind = kindOf(wanted);
  const spec = { ...wanted, version: kind.resolveVersion(wanted.version, draft) };
  const userApplications = endpointResolverOf(draft, spec).expand();
  const own = kind.expand(
    spec,
    userApplications.applications.some(({ operated }) => operated),
  );
  const topology = {
    applications: [...own.applications, ...userApplications.applications],
    relations: [...own.relations, ...userApplications.relations],
    artifacts: own.artifacts,
  };
  const restarts = restartsBetween(kind.restartRules, draft.cluster.spec, spec);
  return [...planChanges(draft, { spec, topology, source }), ...restarts];
}

/**
 * A command's edit passes the same checks as a file. What the stored spec already had wrong, such as a version that is
 * no longer offered, is no fault of the edit's.
 */
export function parseEdit(draft: Draft, spec: unknown): Spec {
  const standing = checkWithEngine(draft.cluster.spec);
  const isNew = (problem: SpecProblem): boolean => !standing.some((other) => isDeepStrictEqual(other, problem));
  return parseSpec(spec, (parsed) => checkWithEngine(parsed).filter(isNew));
}

export const applyEdit = (draft: Draft, spec: Spec): Change[] => applySpec(draft, parseEdit(draft, spec), "command");

/** So that what failed for good is tried again. */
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

function editGroup(draft: Draft, name: string, group: NodeGroup): Change[] {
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
      Object.hasOwn(config, key) && kindOf(spec).fieldBehind(key, Object.hasOwn(spec.nodeGroups, application));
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

export interface Removal {
  readonly machine: string;
  readonly force: boolean;
  readonly replace: boolean;
}

/**
 * Lowers the group's count unless it replaces. `force` also finishes a gentle removal that has stuck. Whether the quorum
 * can bear it is for the plan's review to say.
 */
export function removeMachine(draft: Draft, { machine: name, force, replace }: Removal): Change[] {
  const machine = draft.require("machine", name);
  if (machine.life === "dead" && (!force || !machine.host)) return [];
  const unfinished = draft
    .unitsOn(name)
    .filter(({ life }) => life === "dying")
    .flatMap((unit) => {
      const message = draft.get("report", unit.name)?.status.message;
      return message ? [`; ${unit.name} was left at: ${message}`] : [];
    });
  const detail = force ? `with no drain, so what runs on it is lost${unfinished.join("")}` : undefined;
  const changed = draft.update("machine", name, force ? { life: "dead", forced: true } : { life: "dying" });
  const removal = changed || unconfirmedOn(draft, machine).length > 0 ? [removalOf(machine, detail)] : [];
  const group = draft.cluster.spec.nodeGroups[machine.group];
  // One that was already leaving has already had its count lowered, or its replacement made.
  const count = (group?.count ?? 0) - Number(machine.life === "alive" && !replace);
  if (group?.role === "control-plane" && count % 2 === 0) {
    throw new KeelsonError(
      "refused",
      `that would leave ${count} control-plane machines, and the count must be odd`,
      group.hosts
        ? "Put another host in its place in the cluster file, and run `keelson up`."
        : "Add --replace, or use `keelson scale`.",
    );
  }
  if (!group) return [...removal, ...applyEdit(draft, draft.cluster.spec)];
  const hosts = group.hosts?.filter((host) => count === group.count || host !== machine.host);
  return [...removal, ...editGroup(draft, machine.group, { ...group, count, ...(hosts && { hosts }) })];
}

export function rotate(draft: Draft, reason: string): void {
  const { name, life, epoch } = draft.cluster;
  if (life !== "alive") throw new KeelsonError("refused", `${name} is being removed`);
  draft.update("cluster", "", { epoch: epoch + 1, renewAt: undefined });
  draft.record(name, `renewing every certificate and token, ${reason}`);
}

/** With `force`, a user's host that cannot be reached is left as it is. */
export function destroy(draft: Draft, force: boolean): Change[] {
  const { name, spec } = draft.cluster;
  const machines = draft.all("machine");
  const forced = machines.filter((each) => force && each.host && draft.update("machine", each.name, { forced: true }));
  clearFaults(draft);
  const traits = providerTraits(spec.provider.type);
  // Where there is no machine to carry the force, the cluster itself does.
  const fields = { life: "dying", ...(force && !traits.hasMachines && { forced: true }) } as const;
  if (!draft.update("cluster", "", fields) && forced.length === 0) return [];
  const detail = machines.map((machine) => machine.host ?? machine.name).join(", ");
  return [{ action: "remove", kind: "cluster", name, detail, confirm: traits.removalWarning(force) }];
}
