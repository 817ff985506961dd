/** Turns a spec into changes to a draft. `plan` drops the draft and `up` commits it, so they cannot disagree. */
import { KeelsonError } from "./errors.ts";
import { addMachine, machinesOf, settle } from "./lifecycle.ts";
import type { Spec } from "./spec.ts";
import { diffSpecs, type SettingChange } from "./spec-diff.ts";
import type { Draft } from "./state.ts";
import { relationKey, type Topology } from "./topology.ts";

export interface Change {
  readonly action: "add" | "change" | "remove";
  readonly kind: "cluster" | "setting" | "machine" | "application" | "relation";
  readonly name: string;
  readonly detail: string;
  /** Why the user must agree to it first. */
  readonly confirm?: string;
}

export interface Plan {
  readonly cluster: string;
  readonly changes: readonly Change[];
}

export interface Intent {
  /** With its version resolved. */
  readonly spec: Spec;
  readonly topology: Topology;
  /** Whether a file says so, or a command that edits the stored spec. */
  readonly source: "file" | "command";
}

const fixedField = /^(engine|provider\..*|network\.(podCidr|serviceCidr|dnsDomain)|nodeGroups\.[^.]+\.role)$/;
const shown = (value: unknown): string => (value === undefined ? "(unset)" : JSON.stringify(value));
const isGroup = (field: string): boolean => /^nodeGroups\.[^.]+$/.test(field);

function refuseFixed(settings: readonly SettingChange[]): void {
  const isControlGroup = (value: unknown): boolean => Reflect.get(Object(value), "role") === "control-plane";
  const reasons = settings.flatMap(({ field, from, to }) => {
    if (isGroup(field)) return isControlGroup(from) ? [`${field}: the control plane's group cannot be renamed`] : [];
    const fixed = fixedField.test(field) || (field === "network.cni" && (from === "none" || to === "none"));
    return fixed ? [`${field} cannot change from ${shown(from)} to ${shown(to)} on a running cluster`] : [];
  });
  if (reasons.length > 0) {
    throw new KeelsonError(
      "refused",
      reasons.join("\n"),
      "Put the old value back, or make a new cluster with the new one.",
    );
  }
}

function* planSettings(draft: Draft, { spec, source }: Intent): Generator<Change> {
  const { cluster } = draft;
  const settings = diffSpecs(cluster.spec, spec);
  refuseFixed(settings);
  const edited = new Set(source === "file" ? diffSpecs(cluster.applied, cluster.spec).map(({ field }) => field) : []);
  for (const { field, from, to } of settings) {
    const action = from === undefined ? "add" : to === undefined ? "remove" : "change";
    const detail = isGroup(field) ? "" : action === "change" ? `${shown(from)} → ${shown(to)}` : shown(from ?? to);
    yield {
      action,
      kind: "setting",
      name: field,
      detail,
      confirm: edited.has(field) ? "undoes a change made by a command" : undefined,
    };
  }
  draft.update("cluster", "", { spec, applied: source === "file" ? spec : cluster.applied });
}

function* planMachines(draft: Draft, spec: Spec): Generator<Change> {
  const counts = new Map(draft.all("machine").map(({ group }) => [group, 0]));
  for (const [group, { count }] of Object.entries(spec.nodeGroups)) counts.set(group, count);
  for (const [group, count] of counts) {
    // When a group shrinks, its lost machines go first, and then its newest.
    const machines = machinesOf(draft, group).sort(
      (a, b) => Number(a.lostAt !== undefined) - Number(b.lostAt !== undefined),
    );
    for (let have = machines.length; have < count; have++) {
      yield {
        action: "add",
        kind: "machine",
        name: addMachine(draft, group),
        detail: spec.nodeGroups[group]?.role ?? "",
      };
    }
    for (const { name } of machines.slice(count)) {
      draft.update("machine", name, { life: "dying" });
      yield { action: "remove", kind: "machine", name, detail: "", confirm: "destroys the machine and its disk" };
    }
  }
}

function* planApplications(draft: Draft, { applications }: Topology): Generator<Change> {
  for (const wanted of applications) {
    const existing = draft.get("application", wanted.name);
    if (existing && existing.life !== "alive") {
      throw new KeelsonError("refused", `${wanted.name} is still being removed`, "Add it again once it has gone.");
    }
    draft.put("application", wanted.name, { ...wanted, life: "alive" });
    if (!existing) yield { action: "add", kind: "application", name: wanted.name, detail: wanted.charm };
  }
  for (const { name, life, charm } of draft.all("application")) {
    if (life !== "alive" || applications.some((wanted) => wanted.name === name)) continue;
    draft.update("application", name, { life: "dying" });
    yield { action: "remove", kind: "application", name, detail: charm, confirm: "removes the application" };
  }
}

function* planRelations(draft: Draft, { relations }: Topology): Generator<Change> {
  const existing = new Map(draft.all("relation").map((relation) => [relationKey(relation), relation]));
  for (const wanted of relations) {
    const name = relationKey(wanted);
    const id = existing.get(name)?.id ?? String(draft.next("relation"));
    draft.put("relation", id, { ...wanted, id, life: "alive" });
    if (!existing.delete(name)) yield { action: "add", kind: "relation", name, detail: wanted.interface };
  }
  for (const [name, relation] of existing) {
    if (draft.update("relation", relation.id, { life: "dying" })) {
      yield { action: "remove", kind: "relation", name, detail: relation.interface };
    }
  }
}

export function createCluster(draft: Draft, uuid: string, spec: Spec): Change {
  const { name } = spec;
  const fresh = { life: "alive", createdAt: draft.now, sequences: {}, epoch: 0 } as const;
  draft.put("cluster", "", { uuid, name, spec, applied: spec, ...fresh });
  return { action: "add", kind: "cluster", name, detail: `${spec.engine} ${spec.version} on ${spec.provider.type}` };
}

export function planChanges(draft: Draft, intent: Intent): Change[] {
  const { name, life } = draft.cluster;
  if (life !== "alive")
    throw new KeelsonError("refused", `${name} is being removed`, `Wait for it: keelson down ${name}`);
  const changes = [
    ...planSettings(draft, intent),
    ...planMachines(draft, intent.spec),
    ...planApplications(draft, intent.topology),
    ...planRelations(draft, intent.topology),
  ];
  for (const id of intent.topology.artifacts) if (!draft.get("artifact", id)) draft.put("artifact", id, {});
  // One that could not be fetched, such as a mistyped version, must not hold up its correction.
  for (const [id, { blob }] of draft.entries("artifact"))
    if (!blob && !intent.topology.artifacts.includes(id)) draft.delete("artifact", id);
  settle(draft);
  return changes;
}

/** The changes that the user must agree to, in the form in which a client confirms them. */
export function confirmationsOf(changes: readonly Change[]): string[] {
  return changes.filter((change) => change.confirm).map(describeChange);
}

export function describeChange({ action, kind, name, detail }: Change): string {
  return `${action} ${kind} ${name}${detail ? ` (${detail})` : ""}`;
}
