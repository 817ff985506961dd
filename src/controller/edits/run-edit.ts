/** The one way from an edit to the store: check the user's access, survey, confirm, record and commit. */
import { accessNeeded, demand, layoutOf, refuseNewMounts } from "../../model/access/access.ts";
import { eventOf, keepFormerSecrets } from "../../model/access/change-events.ts";
import { needsSurvey, review } from "../../model/plan/confirmations.ts";
import { isHalted, refuseIfHalted } from "../../model/plan/pause.ts";
import type { Change, Plan } from "../../model/plan/plan.ts";
import { ailingIn, type Surveys } from "../../model/plan/situation.ts";
import { planStores } from "../../model/plan/store-changes.ts";
import { warnOfUnreadableSecrets } from "../../model/secrets/options.ts";
import { owner } from "../../model/state/access-list.ts";
import type { Draft } from "../../model/state/state.ts";
import type { Agents } from "../agents/agents.ts";
import type { Surveyor } from "../agents/surveyor.ts";
import type { Dependencies } from "../dependencies.ts";
import { userActor } from "../identity/actors.ts";
import { confirmedPlan } from "./plan-confirmation.ts";
import type { Request } from "./request.ts";

export type Edit = (draft: Draft) => Change[];

interface EditNeeds {
  readonly store: Dependencies["store"];
  readonly agents: Pick<Agents, "recheck">;
  readonly surveyor: Pick<Surveyor, "survey">;
}

/** Runs an edit, and throws if it asks more than the user has. */
export function permitted(draft: Draft, { actor, levelOn }: Pick<Request, "actor" | "levelOn">, edit: Edit): Change[] {
  const before = draft.exists ? layoutOf(draft) : undefined;
  const wasStopped = draft.exists && isHalted(draft.cluster) && !draft.cluster.pause?.restarts;
  const changes = edit(draft);
  if (before) demand(levelOn(draft.cluster.uuid), accessNeeded(before, layoutOf(draft), changes));
  if (actor !== userActor(owner)) refuseNewMounts(before?.spec, draft.cluster.spec);
  // A stopped cluster can be taken down. Any other change needs its machines, if only to ask them.
  if (wasStopped) refuseIfHalted(draft.cluster);
  return changes;
}

/** Ends a first try at a plan that cannot be finished without asking the machines. */
class SurveyNeeded extends Error {}

/** Every volume is recorded. A large cluster's pods would push all else out of the events. */
function recordChanges(draft: Draft, changes: readonly Change[]): void {
  const { name } = draft.cluster;
  const unrecorded = new Set(changes.filter(({ kind }) => kind === "pod").slice(50));
  for (const change of changes) if (!unrecorded.has(change)) draft.record(name, eventOf(change));
  if (unrecorded.size > 0) draft.record(name, `remove ${unrecorded.size} more pods`);
  keepFormerSecrets(draft);
}

/** Commits an edit, unless it would destroy something that the user has not seen listed. */
export async function runEdit(
  { store, agents, surveyor }: EditNeeds,
  uuid: string,
  request: Request,
  edit: Edit,
): Promise<Plan> {
  const attempt = async (surveys?: Surveys): Promise<Plan> => {
    const run = (draft: Draft): Plan => {
      if (surveys && draft.exists) draft.ailing = ailingIn(draft, surveys);
      const edits = permitted(draft, request, edit);
      if (!surveys && needsSurvey(edits)) throw new SurveyNeeded();
      const changes = [...edits, ...planStores(draft), ...(surveys ? review(draft, edits, surveys) : [])];
      const plan = confirmedPlan(draft.cluster.name, changes, request);
      for (const warning of request.warnings ?? []) draft.record(draft.cluster.name, warning, "warning");
      warnOfUnreadableSecrets(draft);
      const warnings = draft.events.filter(({ level }) => level === "warning").map(({ message }) => message);
      recordChanges(draft, changes);
      return warnings.length > 0 ? { ...plan, warnings } : plan;
    };
    return request.dryRun ? run(store.dryRun(uuid)) : store.transact(uuid, request.actor, run);
  };
  const plan = await attempt().catch(async (error: unknown) => {
    if (!(error instanceof SurveyNeeded)) throw error;
    const state = store.cluster(uuid);
    return attempt(state ? await surveyor.survey(state) : new Map());
  });
  if (request.dryRun) return plan;
  // New machines have yet to report anyway, and the others learn of them through their views.
  const adds = plan.changes.filter(({ kind, action }) => kind === "machine" && action === "add");
  const counts = plan.changes.filter(({ kind, name }) => kind === "setting" && /\.(count|hosts)$/.test(name));
  if (adds.length === 0 || adds.length + counts.length < plan.changes.length) agents.recheck(uuid);
  return plan;
}
