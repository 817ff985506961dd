import { signForUnit } from "../../controller/identity/signing.ts";
import { applyCommit, denied, ownUnit } from "../../model/commits/commit.ts";
import { forgetStores } from "../../model/commits/store-commit.ts";
import { writeAction } from "../../model/commits/user-charm-commit.ts";
import { statusesKnownTo } from "../../model/views/visibility.ts";
import { heartbeatInterval, manyMachines } from "../../rpc/envelope.ts";
import type { AgentCall, Handlers, MethodsFor } from "./handlers.ts";

/** No method takes a cluster or a machine: both come from the login. */
export const agentHandlers: Handlers<MethodsFor<"agent">, AgentCall> = {
  async "MachineAgent.Next"({ serial }, { controller, cluster, watcher, closed }) {
    const delta = await watcher.next(serial, closed);
    const isOneOfMany = (controller.deps.store.cluster(cluster)?.machineCount ?? 0) > manyMachines && !watcher.leads;
    watcher.heartbeat = isOneOfMany ? 2 * heartbeatInterval : heartbeatInterval;
    return isOneOfMany ? { heartbeat: watcher.heartbeat, ...delta } : delta;
  },

  "MachineAgent.Idle"({ serial, busy, isAhead }, { controller, cluster, watcher }) {
    watcher.markIdle(serial, busy, isAhead);
    controller.signals.notify(cluster);
    return {};
  },

  async "MachineAgent.Describe"({ system }, { controller, cluster, machine, actor }) {
    await controller.deps.store.transact(cluster, actor, (draft) => draft.update("machine", machine, { system }));
    return {};
  },

  async "MachineAgent.Commit"(commit, { controller, cluster, machine, actor, watcher }) {
    await controller.deps.store.transact(cluster, actor, (draft) => applyCommit(draft, machine, commit));
    return { serial: watcher.promise() };
  },

  async "MachineAgent.Erased"({ stores }, { controller, cluster, machine, actor }) {
    await controller.deps.store.transact(cluster, actor, (draft) => forgetStores(draft, machine, stores));
    return {};
  },

  async "MachineAgent.ReportCommand"({ action }, { controller, cluster, machine, actor }) {
    await controller.deps.store.transact(cluster, actor, (draft) =>
      writeAction(draft, action, (each) => each.machine === machine),
    );
    return {};
  },

  "MachineAgent.Statuses"({ unit }, { controller: { deps }, cluster, machine }) {
    const state = deps.store.cluster(cluster);
    if (!state) throw denied();
    return { statuses: statusesKnownTo(state, ownUnit(state, machine, unit)) };
  },

  async "MachineAgent.Survey"({ serial, survey }, { controller, cluster, machine }) {
    const line = controller.agents.surveyLineOf(cluster, machine);
    if (!line) throw denied();
    return { serial: await line.exchange(serial, survey) };
  },

  "MachineAgent.Sign"(request, { controller: { deps }, cluster, machine }) {
    const state = deps.store.cluster(cluster);
    if (!state) throw denied();
    return signForUnit(deps, state, machine, request);
  },
};
