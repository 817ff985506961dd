/** Notices agents that are lost or back, and a cluster that has become ready. */
import { settle } from "../../model/plan/lifecycle.ts";
import { finishStart, isHalted, startPatience } from "../../model/plan/pause.ts";
import type { Draft } from "../../model/state/state.ts";
import type { Presence } from "../../model/status/machine-condition.ts";
import { lostAfter } from "../../rpc/envelope.ts";
import { releaseOf } from "../../spec/spec.ts";
import { memoize } from "../../system/memoize.ts";
import type { Agents } from "../agents/agents.ts";
import type { Statuses } from "../status/statuses.ts";
import { repeatOnChange, type SupervisedCluster, type Worker, write } from "../supervision/worker.ts";

const interval = 2000;

interface HealthNeeds {
  readonly agents: Pick<Agents, "presenceOf">;
  readonly statuses: Pick<Statuses, "of" | "mayBeReady">;
}

/** When the controller starts, all agents come back at once. A large cluster's have this much longer, since they queue. */
const timeToQueue = (machines: number): number => 2000 * Math.floor(machines / 100);

function trackLost(draft: Draft, watchedSince: number, presenceOf: (machine: string) => Presence): void {
  if (!draft.exists || draft.cluster.life !== "alive" || isHalted(draft.cluster)) return;
  const startedAt = draft.cluster.pause?.since;
  if (startedAt !== undefined && draft.now - startedAt >= startPatience) finishStart(draft, false);
  const earliest = Math.max(startedAt ?? 0, watchedSince + timeToQueue(draft.machineCount));
  let changed = false;
  for (const { name, node, life, lostAt } of draft.all("machine")) {
    const { connected, since, power } = presenceOf(name);
    const isAway = !connected && (draft.now - Math.max(since, earliest) >= lostAfter || power === "missing");
    if (!node || life === "dead" || (lostAt === undefined ? !isAway : !connected)) continue;
    draft.update("machine", name, { lostAt: connected ? undefined : draft.now });
    draft.record(name, connected ? "its agent is back" : "its agent is lost", connected ? "info" : "warning");
    changed = true;
  }
  if (changed) settle(draft);
}

/** A worker that fails is run again, which must not give the agents more time. */
const watchedSince = memoize(({ deps }: SupervisedCluster) => ({ time: deps.clock.now() }));

export const healthCheck: Worker<HealthNeeds> = {
  name: "health-check",
  run(cluster, signal) {
    const since = watchedSince(cluster).time;
    return repeatOnChange(cluster, signal, interval, async () => {
      const { uuid, state, agents, statuses } = cluster;
      await write(cluster, (draft) => trackLost(draft, since, (name) => agents.presenceOf(uuid, name)));
      // Making a status records that a version has been reached, which must happen even if nobody asks for one.
      if (!state.exists) return;
      const { readyVersion, spec, pause } = state.cluster;
      if ((pause || readyVersion !== releaseOf(spec)) && statuses.mayBeReady(state)) await statuses.of(state);
    });
  },
};
