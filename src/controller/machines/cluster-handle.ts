import type { Draft, State } from "../../model/state/state.ts";
import type { ClusterHandle } from "../../providers/provider.ts";
import { controllerActor, type Dependencies } from "../dependencies.ts";
import type { Statuses } from "../status/statuses.ts";

export function handleOf(
  { store }: Pick<Dependencies, "store">,
  statuses: Pick<Statuses, "setActivity">,
  state: State,
  signal: AbortSignal,
): ClusterHandle {
  const { uuid, name } = state.cluster;
  const write = async (change: (draft: Draft) => unknown): Promise<void> =>
    void (await store.transact(uuid, controllerActor, (draft) => draft.exists && change(draft)));
  return {
    uuid,
    signal,
    get spec() {
      return state.cluster.spec;
    },
    get components() {
      return state.cluster.components?.running;
    },
    machines: () => state.all("machine"),
    recall: (key) => state.get("memo", key)?.value,
    remember: (key, value) =>
      write((draft) => (value === undefined ? draft.delete("memo", key) : draft.put("memo", key, { value }))),
    report: (task, activity) => statuses.setActivity(uuid, task, activity),
    record: (message, level) => write((draft) => draft.record(name, message, level)),
  };
}
