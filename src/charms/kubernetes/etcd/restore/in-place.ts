/** A member's part in a restore in place. All stop, the founder starts from the snapshot alone, and the rest join afresh. */
import { userBindingKeys } from "../../../../clients/kubernetes/user-bindings.ts";
import { isTrue } from "../../../../interfaces/encoding.ts";
import { type Certificate, maintenance, NotReady, waiting } from "../../../../sdk/index.ts";
import {
  answerCheck,
  awaitLoading,
  hasStoodDown,
  isFounder,
  restoreArtifact,
  standDown,
  stillServing,
} from "../../../machine/restore.ts";
import { Etcd, EtcdError, loopback } from "../client.ts";
import { generationOfData, hasData, seal, setAside } from "../data.ts";
import type { EtcdContext } from "../definition.ts";
import { runEtcd } from "../service.ts";
import { restoreSnapshot, trySnapshot } from "../snapshots.ts";
import { shareGeneration } from "./start-guard.ts";

/**
 * The keys that start with these go before any API server starts. The bindings may name users and groups whose access has
 * been revoked since, and the leader makes them anew. The leases are those of processes that have stopped, and their
 * successors would wait them out.
 */
const outdatedKeys = [
  ...userBindingKeys,
  "/registry/leases/kube-system/kube-controller-manager",
  "/registry/leases/kube-system/kube-scheduler",
];

async function stop(context: EtcdContext): Promise<void> {
  const { cluster, endpoints, host } = context;
  await host.removeService("etcd");
  if (generationOfData(host) < cluster.generation) await setAside(context, "replaced");
  endpoints.db.announce(undefined);
  endpoints.cluster.relation.publish({ voting: undefined, damage: undefined });
}

async function assureOthersStopped(context: EtcdContext, tls: Certificate): Promise<void> {
  const { cluster, endpoints, host } = context;
  const unheard = endpoints.cluster.relation.members.filter(({ data }) => !hasStoodDown(data, cluster.generation));
  const probes = await Promise.all(unheard.map(({ address }) => Etcd.probe(host, tls, address)));
  const serving = unheard.filter((_, index) => probes[index]?.serves).map(({ nodeName }) => nodeName);
  if (serving.length > 0) throw stillServing(serving, "etcd");
}

async function load(context: EtcdContext, tls: Certificate): Promise<never> {
  const { endpoints, host, log } = context;
  if (!hasData(host)) {
    await assureOthersStopped(context, tls);
    await restoreSnapshot(context, restoreArtifact);
  }
  await seal(context);
  await runEtcd(context, tls, true);
  const local = new Etcd(host, tls, [loopback]);
  try {
    for (const prefix of outdatedKeys) await local.deletePrefix(prefix);
  } catch (error) {
    if (!(error instanceof EtcdError)) throw error;
    throw new NotReady(waiting("the restored etcd to answer", { detail: [error.message], retryIn: 500 }));
  }
  await shareGeneration(context, tls);
  log.event("started etcd from the snapshot, as its only member");
  endpoints.cluster.relation.publish({ voting: "True" });
  throw new NotReady(maintenance("loaded the snapshot", { retryIn: 0 }));
}

/** Throws `NotReady` for as long as a restore keeps this member from its usual work. */
export async function followRestore(context: EtcdContext, tls: Certificate): Promise<void> {
  const { relation } = context.endpoints.cluster;
  await standDown(context, relation, () => stop(context));
  await answerCheck(context, relation, async (path) => {
    await trySnapshot(context, path);
    return {};
  });
  if (isFounder(context) && !isTrue(relation.ownData.voting)) await load(context, tls);
  awaitLoading(context);
}
