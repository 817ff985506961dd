/** What the controller does because time has passed: giving up on agents, and renewing credentials. */
import { settle } from "../../model/plan/lifecycle.ts";
import type { Draft } from "../../model/state/state.ts";
import type { Presence } from "../../model/status/machine-condition.ts";
import { rotate } from "../edits/edits.ts";

/** An agent that is away this long is lost: its leases move, and its machine counts as unavailable. */
export const lostAfter = 20_000;

type PresenceOf = (machine: string) => Presence;

function trackLost(draft: Draft, presenceOf: PresenceOf): void {
  let changed = false;
  for (const { name, node, life, lostAt } of draft.all("machine")) {
    const { connected, since, power } = presenceOf(name);
    const isAway = !connected && (draft.now - since >= lostAfter || power === "missing");
    if (!node || life === "dead" || (lostAt === undefined ? !isAway : !connected)) continue;
    draft.update("machine", name, { lostAt: connected ? undefined : draft.now });
    draft.record(name, connected ? "its agent is back" : "its agent is lost", connected ? "info" : "warning");
    changed = true;
  }
  if (changed) settle(draft);
}

export function checkHealth(draft: Draft, presenceOf: PresenceOf): void {
  if (!draft.exists || draft.cluster.life !== "alive") return;
  trackLost(draft, presenceOf);
  if (draft.now >= (draft.cluster.renewAt ?? Number.POSITIVE_INFINITY))
    rotate(draft, "as two thirds of their life have passed");
}
