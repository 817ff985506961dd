/** Turns a spec into changes to a draft. `plan` drops the draft and `up` commits it, so they cannot disagree. */

import { hostKey, withoutPasswords } from "../../basics/endpoints.ts";
import { KeelsonError } from "../../basics/errors.ts";
import { shapeOf } from "../../providers/traits.ts";
import type { Components } from "../../releases/components.ts";
import { diffSpecs, fixedPartsOf, type SettingChange } from "../../spec/policy/diff.ts";
import { Referenced } from "../../spec/policy/origins.ts";
import { withReferencesNamed } from "../../spec/policy/secrets.ts";
import { controlGroupOf } from "../../spec/rules.ts";
import type { NodeGroup, Spec } from "../../spec/spec.ts";
import { wasFetched } from "../state/builds.ts";
import type { Machine } from "../state/entities.ts";
import { holderOf } from "../state/hosts.ts";
import type { Draft } from "../state/state.ts";
import { addMachine, machinesOf, settle } from "./lifecycle.ts";
import { restartForMounts } from "./pause.ts";
import { relationKey, type Topology } from "./topology.ts";

export interface Change {
  readonly action: "add" | "change" | "remove";
  /** A `restart` is named after its node group, a `reboot` after its machine, and an `upgrade` after the part that it moves. */
  readonly kind:
    | "cluster"
    | "setting"
    | "machine"
    | "application"
    | "charm"
    | "resource"
    | "chart"
    | "object"
    | "relation"
    | "secret"
    | "upgrade"
    | "restore"
    | "restart"
    | "reboot"
    | "authorities"
    | "credentials"
    | "volume"
    | "pod";
  readonly name: string;
  readonly detail: string;
  /** Why the user must agree to it first. */
  readonly confirm?: string;
  /** For a restart or a reboot: each node's workloads are moved away first. */
  readonly drains?: boolean;
  /** For an application or a relation of the cluster's own, this is what users call it. `wiring` is of no interest to them. */
  readonly part?: "node group" | "component" | "add-on" | "wiring";
}

export interface Plan {
  readonly cluster: string;
  readonly changes: readonly Change[];
  /** A digest of the changes. Given back as `expect`, it has any other plan refused. */
  readonly stamp?: string;
  /** These do not stop the plan. The field is left out if there are none. */
  readonly warnings?: readonly string[];
}

export interface Intent {
  /** With its version resolved. */
  readonly spec: Spec;
  readonly topology: Topology;
  /** Whether a file says so, or a command that edits the stored spec. */
  readonly source: "file" | "command";
}

const shown = (value: unknown): string => (value === undefined ? "(unset)" : withoutPasswords(JSON.stringify(value)));

/** The change as a plan may show it, where its field has declared a summary for its values. */
function summarized(setting: SettingChange): SettingChange {
  const { summary } = setting.field.hints;
  if (!summary) return setting;
  const summarize = (value: unknown): unknown =>
    value instanceof Referenced ? value : summary(withReferencesNamed(value));
  return { ...setting, from: summarize(setting.from), to: summarize(setting.to) };
}

/** A value can change while all that may be shown of it stays the same, as when a variable has another password. */
function shownChange(from: unknown, to: unknown): string {
  return shown(from) === shown(to) ? `${shown(to)}, with a new value` : `${shown(from)} → ${shown(to)}`;
}

function refuseFixed(before: Spec, settings: readonly SettingChange[]): void {
  const controlGroup = `nodeGroups.${controlGroupOf(before)}`;
  const reasons = settings.flatMap((setting) => {
    if (setting.field.name === controlGroup) return [`${controlGroup}: the control plane's group cannot be renamed`];
    return fixedPartsOf(setting)
      .map(summarized)
      .map(
        ({ field, from, to }) => `${field.name} cannot change from ${shown(from)} to ${shown(to)} on a running cluster`,
      );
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
  refuseFixed(cluster.spec, settings);
  const edits = source === "file" ? diffSpecs(cluster.applied, cluster.spec) : [];
  const edited = new Set(edits.map(({ field }) => field.name));
  for (const { field, from, to } of settings.map(summarized)) {
    const { inPlan, forNewMachines, consequence } = field.hints;
    const undoesEdit = edited.has(field.name);
    if (inPlan === "effects" && !undoesEdit) continue;
    const action = from === undefined ? "add" : to === undefined ? "remove" : "change";
    const values = action === "change" ? shownChange(from, to) : shown(from ?? to);
    const detail = inPlan ? "" : [values, consequence].filter(Boolean).join("; ");
    yield {
      action,
      kind: "setting",
      name: field.name,
      detail: forNewMachines ? `${detail}, for new machines` : detail,
      confirm: undoesEdit ? "undoes a change made by a command" : undefined,
    };
  }
  if (restartForMounts(draft, spec)) {
    const detail = "every machine at once, as by `keelson stop` and `keelson start`, since mounts are made at boot";
    yield { action: "change", kind: "restart", name: cluster.name, detail, confirm: "interrupts every workload" };
  }
  draft.update("cluster", "", {
    spec,
    applied: source === "file" ? spec : cluster.applied,
    changedAt: settings.length > 0 ? draft.now : cluster.changedAt,
    unaligned: settings.some(({ field }) => field.hints.realigns) || cluster.unaligned,
  });
}

/** What the user agrees to by removing it. */
export function removalOf({ name, host }: Machine, detail = host ?? ""): Change {
  const confirm = host ? "takes the cluster's services and data off the host" : "destroys the machine and its disk";
  return { action: "remove", kind: "machine", name, detail, confirm };
}

/** The machines that a group has too many, and a host, or none in particular, for each that it lacks. */
function compareGroup(
  draft: Draft,
  name: string,
  group?: NodeGroup,
): { surplus: Machine[]; lacking: (string | undefined)[] } {
  const machines = machinesOf(draft, name);
  if (group?.hosts) {
    const entries = new Map(group.hosts.map((host) => [hostKey(host), host]));
    const surplus = machines.filter((machine) => {
      const key = hostKey(machine.host ?? "");
      // Its entry may name another user now.
      if (entries.has(key)) draft.update("machine", machine.name, { host: entries.get(key) });
      return !entries.delete(key);
    });
    return { surplus, lacking: [...entries.values()] };
  }
  // When a group shrinks, its machines that are off or lost go first, then those that do not work, and then its newest.
  const unfitness = ({ name, lostAt, poweredOff }: Machine): number =>
    poweredOff || lostAt !== undefined ? 2 : Number(draft.ailing.has(name));
  machines.sort((a, b) => unfitness(a) - unfitness(b));
  const count = group?.count ?? 0;
  return { surplus: machines.slice(count), lacking: Array.from({ length: count - machines.length }) };
}

function* planMachines(draft: Draft, spec: Spec): Generator<Change> {
  const groups = new Map(Object.entries(spec.nodeGroups));
  for (const name of new Set([...draft.all("machine").map(({ group }) => group), ...groups.keys()])) {
    const group = groups.get(name);
    const { surplus, lacking } = compareGroup(draft, name, group);
    for (const host of lacking) {
      const detail = [group?.role, host].filter(Boolean).join(" on ");
      yield { action: "add", kind: "machine", name: addMachine(draft, name, host), detail };
    }
    for (const machine of surplus) {
      draft.update("machine", machine.name, { life: "dying" });
      yield removalOf(machine);
    }
    // Until a server has come up, a mistake in its group can still be mended.
    for (const machine of machinesOf(draft, name))
      if (group && !machine.architecture) draft.update("machine", machine.name, { shape: shapeOf(spec, group) });
  }
  refuseStranding(draft);
}

/** A host takes a new machine only once its old one has gone, and the last control plane goes only after the next. */
function refuseStranding(draft: Draft): void {
  const { nodeGroups } = draft.cluster.spec;
  const controls = draft.all("machine").filter(({ group }) => nodeGroups[group]?.role === "control-plane");
  const leaving = controls.filter(({ life, node, host }) => life === "dying" && node && host);
  if (leaving.length === 0 || controls.some((machine) => machine.life === "alive" && !holderOf(draft, machine))) return;
  throw new KeelsonError(
    "refused",
    "every host of the new control plane is still in use, so none could take over from the old one",
    "Put a free host in the control plane first.",
  );
}

function* planApplications(draft: Draft, { applications }: Topology): Generator<Change> {
  for (const wanted of applications) {
    const existing = draft.get("application", wanted.name);
    if (existing && existing.life !== "alive") {
      throw new KeelsonError("refused", `${wanted.name} is still being removed`, "Add it again once it has gone.");
    }
    if (existing && !existing.guest !== !wanted.guest)
      throw new KeelsonError("refused", `the name ${wanted.name} is in use`, "Remove what has it first.");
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

export function createCluster(draft: Draft, uuid: string, spec: Spec, running?: Components): Change {
  const { name } = spec;
  const fresh = { life: "alive", createdAt: draft.now, sequences: {}, epoch: 0 } as const;
  const components = running && { running, ahead: [] };
  draft.put("cluster", "", { uuid, name, spec, applied: spec, components, ...fresh });
  return {
    action: "add",
    kind: "cluster",
    name,
    detail: `${[spec.engine, spec.version].join(" ").trim()} on ${spec.provider.type}`,
  };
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
  for (const [id, artifact] of draft.entries("artifact"))
    if (!wasFetched(artifact) && !intent.topology.artifacts.includes(id)) draft.delete("artifact", id);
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
