import type { State } from "../../model/state/state.ts";
import { operatedApplications } from "../../model/views/placement.ts";
import { ProvisionerFacade } from "../../operators/facade.ts";
import { OperatorWorker } from "../../operators/worker.ts";
import { allDone } from "../../system/concurrency.ts";
import { controllerActor } from "../dependencies.ts";
import type { SupervisedCluster, Worker } from "../supervision/worker.ts";
import { OperatorSite, type SiteNeeds } from "./site.ts";

/** The worker has no rounds to count, so it is taken to be well once it has outlasted a change, or this long. */
const successInterval = 5000;

/** Juju's watcher tells only of applications' lives, and an operator must also follow these. */
function inputsOf(state: State, site: OperatorSite): unknown[] {
  const applications = operatedApplications(state);
  if (applications.length === 0) return [];
  const parts = applications.flatMap(({ name }) => [state.get("charm", name), site.agreedLosses(name).join()]);
  return [JSON.stringify(state.cluster.spec), site.generation, site.stamp, ...applications, ...parts];
}

/** Wakes the worker whenever its inputs change, until `signal` aborts or the cluster is to go. */
function followInputs(
  cluster: SupervisedCluster,
  site: OperatorSite,
  worker: OperatorWorker,
  signal: AbortSignal,
): Promise<void> {
  const { uuid, state } = cluster;
  return cluster.signals.listen(uuid, async (notifier) => {
    let before: unknown[] = [];
    while (!signal.aborted && state.exists && state.cluster.life === "alive") {
      const now = inputsOf(state, site);
      if (now.some((each, index) => each !== before[index])) worker.notifier.notify();
      before = now;
      await notifier.wait(signal, { clock: cluster.deps.clock, milliseconds: successInterval });
      if (!signal.aborted) cluster.reportSuccess();
    }
  });
}

/** Keeps an operator pod for each of the cluster's Kubernetes charms. */
export const operators: Worker<SiteNeeds> = {
  name: "operators",
  async run(cluster, signal) {
    // The provisioner waits for this worker to end before it removes a cluster, so a fault here must not last into that.
    if (cluster.state.cluster.life !== "alive") return;
    const { clock, http } = cluster.deps;
    const site = new OperatorSite(cluster, cluster.state);
    const facade = new ProvisionerFacade(cluster, cluster.state, controllerActor);
    const worker = new OperatorWorker(facade, site, { clock, ...http });
    // When either loop ends, well or badly, the other must too, or a restart would leave two at work.
    const ending = new AbortController();
    const end = (): void => ending.abort();
    signal.addEventListener("abort", end);
    await allDone([
      worker.run(ending.signal).finally(end),
      followInputs(cluster, site, worker, ending.signal).finally(end),
    ]).finally(() => signal.removeEventListener("abort", end));
  },
};
