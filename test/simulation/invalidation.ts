import { diff } from "../../src/basics/merge-patch.ts";
import { invalidationOf } from "../../src/model/commits/invalidation.ts";
import { operatedApplications, operatorOf } from "../../src/model/views/placement.ts";
import { machineView } from "../../src/model/views/visibility.ts";

/** Makes it a violation for a commit to change the view of a machine or an operator that is outside its audience. */
export function auditViews(world) {
  world.onStoreOpened = (store) => {
    const views = new Map();
    store.subscribe(({ cluster, writes }) => {
      const state = store.cluster(cluster);
      if (!state) return views.clear();
      const told = writes.flatMap((write) => invalidationOf(state, write));
      const operators = operatedApplications(state).map(({ name }) => operatorOf(name));
      for (const placement of [...state.all("machine").map(({ name }) => name), ...operators]) {
        const view = machineView(state, placement);
        const change = views.has(placement) && diff(views.get(placement), view);
        if (change && !told.includes("all") && !told.includes(placement))
          world.violate(`${placement} was not told of a change to its view: ${JSON.stringify(change)}`);
        views.set(placement, view);
      }
    });
  };
}
