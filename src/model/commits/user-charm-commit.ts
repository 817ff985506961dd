/** The parts of a commit besides relation data and status: leader settings, secrets and the results of actions. */

import { KeelsonError } from "../../basics/errors.ts";
import { requestRebootFor } from "../plan/reboots.ts";
import { trackRevisions } from "../secrets/readers.ts";
import { bytesOf, mebibyte, refuseGrowth } from "../state/budgets.ts";
import type { Action, Data, Unit } from "../state/entities.ts";
import type { Draft } from "../state/state.ts";
import { inWords } from "../status/status.ts";
import { type ActionReport, type Commit, mergeData } from "../views/view.ts";
import { writeSecrets } from "./user-charm-secrets.ts";

function leads(draft: Draft, unit: Unit, term: number | undefined): boolean {
  const lease = draft.get("lease", unit.application);
  return lease?.holder === unit.name && lease.term === term;
}

export function requireLeader(draft: Draft, unit: Unit, term: number | undefined): void {
  if (!leads(draft, unit, term))
    throw new KeelsonError("unauthorized", `${unit.name} does not lead ${unit.application} in term ${term ?? "none"}`);
}

function writeSettings(draft: Draft, application: string, changes: Data): void {
  const before = draft.get("settings", application)?.data ?? {};
  const data = mergeData(before, changes);
  refuseGrowth(
    { before: bytesOf(before), after: bytesOf(data), limit: mebibyte },
    "leader settings may hold at most 1 MiB",
  );
  draft.put("settings", application, { data });
}

/** It comes with the unit's own report, which must not be refused only because the unit has just ceased to lead. */
function writeApplicationStatus(draft: Draft, unit: Unit, { applicationStatus: status, term }: Commit): void {
  if (!status || !draft.isUserApplication(unit.application) || !leads(draft, unit, term)) return;
  const before = draft.get("applicationStatus", unit.application);
  if (before?.kind === status.kind && before.message === status.message) return;
  draft.put("applicationStatus", unit.application, { kind: status.kind, message: status.message, since: draft.now });
  draft.record(unit.application, inWords(status.kind, status.message), status.kind === "blocked" ? "error" : "info");
}

/** Whoever asked for an action may have stopped waiting, and taken it away. */
export function writeAction(draft: Draft, report: ActionReport, isOwn: (action: Action) => boolean): void {
  const action = draft.get("action", report.id);
  if (!action || !isOwn(action)) return;
  const log = report.log ?? action.log;
  const loggedAt = log?.map((_, index) => action.loggedAt?.[index] ?? draft.now);
  const { startedAt = draft.now, endedAt = report.state === "running" ? undefined : draft.now } = action;
  draft.update("action", report.id, { ...report, log, loggedAt, startedAt, endedAt });
}

export function applyUserCharmWrites(draft: Draft, unit: Unit, commit: Commit): void {
  const { settings, secrets, tracked, action, term } = commit;
  writeApplicationStatus(draft, unit, commit);
  if (settings) {
    requireLeader(draft, unit, term);
    writeSettings(draft, unit.application, settings);
  }
  if (secrets) writeSecrets(draft, unit, secrets, () => requireLeader(draft, unit, term));
  if (tracked) trackRevisions(draft, unit, tracked);
  if (action) writeAction(draft, action, (each) => each.unit === unit.name && !each.machine);
  if (commit.wantsReboot) requestRebootFor(draft, unit);
}
