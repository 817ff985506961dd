/**
 * This is the last step of every plan, whichever command or API made it. It refuses what would lose the quorum, and
 * lists each volume and pod that would be destroyed, for the user to confirm.
 */

import { KeelsonError } from "../../basics/errors.ts";
import { byName } from "../../basics/names.ts";
import { assess, type Holding, isOnDisk, type QuorumMember } from "../safety.ts";
import type { Machine } from "../state/entities.ts";
import type { Draft } from "../state/state.ts";
import { withApplicationClaims } from "./charm-claims.ts";
import { machinesOf, settle } from "./lifecycle.ts";
import type { Change } from "./plan.ts";
import { holdingsOf, isControlPlane, isListed, quorumOf, type Surveys, withoutQuorum } from "./situation.ts";

const wording: Readonly<Record<Holding["kind"], { kind: Change["kind"]; confirm: string }>> = {
  claim: { kind: "volume", confirm: "erases the claim's data" },
  volume: { kind: "volume", confirm: "erases the volume" },
  store: { kind: "volume", confirm: "erases the store's data" },
  pod: { kind: "pod", confirm: "nothing will make it again" },
  scratch: { kind: "pod", confirm: "loses its scratch data" },
};

function lossOf({ kind, name, node, application }: Holding): Change {
  const owner = kind === "store" ? `of ${application}, ` : "";
  return { action: "remove", name, detail: node && `${owner}on ${node}`, ...wording[kind] };
}

/** These come and go with the user's workloads, and not with changes to the cluster. */
export const isLoss = ({ kind }: Change): boolean => kind === "volume" || kind === "pod";

const removed = (changes: readonly Change[], kind: Change["kind"]): string[] =>
  changes.filter((change) => change.kind === kind && change.action === "remove").map(({ name }) => name);

const drained = (changes: readonly Change[]): string[] =>
  changes.filter(({ kind, drains }) => kind === "restart" && drains).map(({ name }) => name);

const rebooted = (changes: readonly Change[]): Change[] =>
  changes.filter(({ kind, action }) => kind === "reboot" && action === "change");

/** Tells whether the plan drains or destroys anything, so that it cannot be finished without asking the machines. */
export function needsSurvey(changes: readonly Change[]): boolean {
  const destroyed = (["cluster", "machine", "application"] as const).flatMap((kind) => removed(changes, kind));
  return destroyed.length + drained(changes).length + rebooted(changes).length > 0;
}

/** Each forced removal is judged with those before it gone. */
function refuseLosingQuorum(draft: Draft, surveys: Surveys, machines: readonly Machine[]): void {
  let quorum: QuorumMember[] = quorumOf(draft.before, surveys);
  for (const { node, forced } of machines) {
    if (!node || !forced) continue;
    const { obstacle } = assess({ step: "discard", node: node.name, quorum });
    const { name } = draft.cluster;
    const remedy = withoutQuorum(draft, (machine) => machine.life === "alive" && surveys.has(machine.name));
    const hint = `\`keelson why ${name}\` says how to bring the members back. If most are gone for good, ${remedy}.`;
    if (obstacle) throw new KeelsonError("refused", obstacle, hint);
    quorum = quorum.map((member) => (member.node === node.name ? { ...member, healthy: false } : member));
  }
}

/** Members reboot one at a time, and any that can goes first. So it is enough that one can. */
function refuseRebootsWithoutQuorum(draft: Draft, surveys: Surveys, changes: readonly Change[]): void {
  const quorum = quorumOf(draft.before, surveys);
  const obstacles = rebooted(changes)
    .map(({ name }) => draft.require("machine", name))
    .filter((machine) => isControlPlane(draft, machine))
    .map(({ name, node }) => assess({ step: "drain", node: node?.name ?? name, quorum }).obstacle);
  const [first] = obstacles;
  if (first && obstacles.every(Boolean))
    throw new KeelsonError(
      "refused",
      first,
      `\`keelson why ${draft.cluster.name}\` says how to bring the members back.`,
    );
}

/** Records what the user agrees to lose with these machines, so that nothing else is lost with them. */
function lossesOfMachines(draft: Draft, machines: readonly Machine[], holdings: readonly Holding[]): Holding[] {
  const losses = machines.flatMap(({ node, forced }) =>
    node ? assess({ step: forced ? "discard" : "leave", node: node.name, holdings }).loses : [],
  );
  const volumes = losses.filter(isOnDisk);
  if (volumes.length === 0) return losses;
  // A task that moves from one of these machines to another makes its volume there under the same name.
  const names = [...new Set(volumes.map(({ name }) => name))].sort(byName);
  for (const { name, confirmedLosses = [] } of machines)
    draft.update("machine", name, { confirmedLosses: [...new Set([...confirmedLosses, ...names])] });
  const claims = volumes.filter(({ kind, application }) => kind === "claim" && application).map(({ name }) => name);
  if (claims.length > 0)
    draft.update("cluster", "", {
      confirmedLosses: [...new Set([...(draft.cluster.confirmedLosses ?? []), ...claims])],
    });
  settle(draft);
  return losses;
}

function lossesOfApplications(draft: Draft, applications: readonly string[], holdings: readonly Holding[]): Holding[] {
  const erasing = applications.filter((name) => !draft.get("application", name)?.keepsClaims);
  // Stores go with their units, and `planStores` lists those.
  return holdings.filter(
    (holding) => isOnDisk(holding) && holding.kind !== "store" && erasing.includes(holding.application ?? ""),
  );
}

/** A drain whose losses are not known needs confirming as much as one whose losses are. */
function unlistedPods(draft: Draft, surveys: Surveys, machines: readonly Machine[]): Change[] {
  const unlisted = machines.filter(({ name, node }) => node && !isListed(draft.before, surveys, name));
  if (unlisted.length === 0 || !draft.cluster.readyVersion) return [];
  const groups = [...new Set(unlisted.map(({ group }) => group))];
  const confirm = "any that nothing would make again are lost, and so is scratch data";
  return [
    { action: "remove", kind: "pod", name: "*", detail: `on ${groups.join(", ")}, which could not be listed`, confirm },
  ];
}

/** Returns what the changes, which are already in the draft, destroy besides what they name. */
export function review(draft: Draft, changes: readonly Change[], surveys: Surveys): Change[] {
  const holdings = withApplicationClaims(draft.before, holdingsOf(draft.before, surveys));
  const leaving = removed(changes, "machine").flatMap((name) => draft.get("machine", name) ?? []);
  const draining = [
    ...drained(changes).flatMap((group) => machinesOf(draft, group)),
    ...rebooted(changes).flatMap(({ name, drains }) => (drains ? [draft.require("machine", name)] : [])),
  ];
  refuseLosingQuorum(draft, surveys, leaving);
  refuseRebootsWithoutQuorum(draft, surveys, changes);
  const losses = [
    ...(removed(changes, "cluster").length > 0 ? holdings.filter(isOnDisk) : []),
    ...lossesOfMachines(draft, leaving, holdings),
    ...lossesOfApplications(draft, removed(changes, "application"), holdings),
    ...draining.flatMap(({ node }) => (node ? assess({ step: "drain", node: node.name, holdings }).loses : [])),
  ];
  const listed = [...new Set(losses)].sort(
    (a, b) => Number(isOnDisk(b)) - Number(isOnDisk(a)) || byName(a.name, b.name) || byName(a.node, b.node),
  );
  return [
    ...listed.map(lossOf),
    ...unlistedPods(draft, surveys, [...draining, ...leaving.filter(({ forced }) => !forced)]),
  ];
}
