/**
 * Each cluster has a copy of who may use its own API, which its control plane enforces. The users are the record, and
 * the copy is compared with them on every round of a worker, so a crash between the two writes mends itself.
 */
import { isDeepStrictEqual } from "node:util";
import { withCredentialHolders } from "../../model/access/credentials.ts";
import { machinesOf } from "../../model/plan/lifecycle.ts";
import type { AccessList } from "../../model/state/access-list.ts";
import type { State } from "../../model/state/state.ts";
import type { LaggingMachine } from "../../rpc/user-methods.ts";
import { controlGroupOf } from "../../spec/rules.ts";
import type { Agents } from "../agents/agents.ts";
import { controllerActor, type Dependencies } from "../dependencies.ts";
import type { Signals } from "../signals.ts";
import type { Statuses } from "../status/statuses.ts";
import { repeatOnChange, type Worker } from "../supervision/worker.ts";
import type { Users } from "./users.ts";

export interface CopyNeeds {
  readonly deps: Pick<Dependencies, "store">;
  readonly users: Pick<Users, "ready" | "accessListOf">;
}

export type EnforceNeeds = CopyNeeds & {
  readonly deps: Pick<Dependencies, "clock">;
  readonly agents: Pick<Agents, "presenceOf">;
  readonly signals: Pick<Signals, "listen">;
  readonly statuses: Pick<Statuses, "awaitAgents">;
};

/** How long a change of access waits for the control plane to take it in. */
const patience = 10_000;
/** A change to the users is no change to a cluster, so the worker also looks this often. */
const copyInterval = 2000;

/** Returns whether the copy had to change. */
export async function copyAccessList({ deps, users }: CopyNeeds, state: State): Promise<boolean> {
  await users.ready;
  if (!state.exists) return false;
  const { uuid } = state.cluster;
  const listFor = (current: State): AccessList => withCredentialHolders(current, users.accessListOf(uuid));
  if (isDeepStrictEqual(state.get("access", "")?.users ?? {}, listFor(state))) return false;
  return deps.store.transact(
    uuid,
    controllerActor,
    (draft) => draft.exists && draft.put("access", "", { ...draft.get("access", ""), users: listFor(draft) }),
  );
}

export const accessListCopy: Worker<CopyNeeds> = {
  name: "access-list",
  runsWhileStopped: true,
  run: (cluster, signal) => repeatOnChange(cluster, signal, copyInterval, () => copyAccessList(cluster, cluster.state)),
};

/** Copies the list and waits for the control plane to work through it. Returns those of its machines that have not. */
export async function enforceAccessList(services: EnforceNeeds, state: State): Promise<LaggingMachine[]> {
  const { agents, deps, signals, statuses } = services;
  await copyAccessList(services, state);
  if (!state.exists) return [];
  const { uuid, name: cluster, spec } = state.cluster;
  await statuses.awaitAgents(state);
  const lagging = (): string[] =>
    machinesOf(state, controlGroupOf(spec))
      .filter(({ name, node }) => node && !agents.presenceOf(uuid, name).current)
      .map(({ name }) => name);
  const deadline = deps.clock.now() + patience;
  await signals.listen(uuid, async (notifier) => {
    const { clock } = deps;
    while (clock.now() < deadline && lagging().some((name) => agents.presenceOf(uuid, name).connected))
      await notifier.wait(new AbortController().signal, { clock, milliseconds: deadline - clock.now() });
  });
  return lagging().map((machine) => ({ cluster, machine }));
}
