/** How a request changes a cluster. */
import { clearFaults } from "../../controller/edits/edits.ts";
import { asSuperuser, type Request } from "../../controller/edits/request.ts";
import type { Change } from "../../model/plan/plan.ts";
import type { MagnumGroup, MagnumRecord } from "../../model/state/entities.ts";
import type { Draft, State } from "../../model/state/state.ts";
import { machineCount } from "../../spec/rules.ts";
import type { Spec } from "../../spec/spec.ts";
import { forbidden, invalid, type MagnumCall, type Reply } from "./call.ts";
import { groupRecordOf } from "./views.ts";

/** From this microversion on, a group may be empty. */
const emptyGroupsSince = 10;
/** The cloud's quotas bound a tenant's servers. These bound the work that asking for them gives the controller. */
const mostOfTenant = { nodes: 250, groups: 50 } as const;

/**
 * Magnum's clients ask nothing before they destroy, so the request is its own confirmation. A caller's reach is set by
 * the fields that this API lets into a spec, and not by a level.
 */
export const requestOf = ({ caller }: MagnumCall): Request => ({
  actor: caller.actor,
  levelOn: asSuperuser,
  confirmed: true,
  dryRun: false,
});

export function refuseEmpty({ version }: MagnumCall, count: number | null): void {
  if (count === 0 && version < emptyGroupsSince)
    throw invalid(`A node_count of 0 needs microversion 1.${emptyGroupsSince}.`);
}

/** `groups` are what the cluster would have. One that a superuser has made larger may still shrink. */
export function refuseOversize(
  { caller }: MagnumCall,
  groups: Spec["nodeGroups"],
  before: Spec["nodeGroups"] = {},
): void {
  const sizeOf = (each: Spec["nodeGroups"]) => ({
    nodes: machineCount(Object.entries(each)),
    groups: Object.keys(each).length,
  });
  const exceeds = (key: keyof typeof mostOfTenant): boolean =>
    sizeOf(groups)[key] > Math.max(mostOfTenant[key], sizeOf(before)[key]);
  if (caller.tenant && (exceeds("nodes") || exceeds("groups")))
    throw forbidden(`A cluster may have ${mostOfTenant.nodes} nodes in ${mostOfTenant.groups} groups at most.`);
}

export function updateRecord(draft: Draft, fields: Partial<MagnumRecord>): void {
  draft.put("magnum", "", { groups: {}, ...draft.get("magnum", ""), ...fields });
}

export function refuseOutOfBounds(name: string, count: number, { min, max }: MagnumGroup): void {
  if (count < min || count > (max ?? count))
    throw invalid(`${name} must have from ${min} to ${max ?? "any number of"} nodes, not ${count}.`);
}

/** With no fields, the group is forgotten. */
export function updateGroupRecord(draft: Draft, name: string, fields?: Partial<MagnumGroup>): void {
  const others = Object.entries(draft.get("magnum", "")?.groups ?? {}).filter(([other]) => other !== name);
  const group = fields && { ...groupRecordOf(draft, name), ...fields };
  if (group) refuseOutOfBounds(name, draft.cluster.spec.nodeGroups[name]?.count ?? 0, group);
  updateRecord(draft, { groups: Object.fromEntries(group ? [...others, [name, group]] : others) });
}

export async function change(call: MagnumCall, state: State, edit: (draft: Draft) => Change[]): Promise<Reply> {
  const { uuid } = state.cluster;
  await call.controller.clusters.change(uuid, requestOf(call), (draft) => {
    clearFaults(draft);
    const changes = edit(draft);
    updateRecord(draft, { updatedAt: draft.now });
    return changes;
  });
  return { status: 202, body: { uuid } };
}
