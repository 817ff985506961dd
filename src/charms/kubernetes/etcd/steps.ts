/** The step from one version of etcd to the next. No member restarts until all can, and none is done until all have. */
import { isTrue } from "../../../interfaces/encoding.ts";
import {
  dropsV2Store,
  etcdPrograms,
  etcdStepProblem,
  hasFollowed,
  isSameEtcdMinor,
} from "../../../releases/etcd-facts.ts";
import { allDone, blocked, type Certificate, NotReady, type Status, waiting } from "../../../sdk/index.ts";
import { Etcd, EtcdError, loopback } from "./client.ts";
import { type DataVersion, dataVersionOf, noteVersion } from "./data.ts";
import type { EtcdContext } from "./definition.ts";
import { lookAtQuorum } from "./quorum.ts";
import { leaveV2Store } from "./v2-store.ts";

const silenceKey = "silent since";
const longestSilence = 60_000;

function problemOf({ version: from, settledAt }: DataVersion, to: string): string | undefined {
  const problem = etcdStepProblem(from, to);
  if (problem || settledAt !== undefined || isSameEtcdMinor(from, to)) return problem;
  return `the step to etcd ${from} has not finished, so the one to ${to} cannot begin`;
}

/** Throws if the wanted version must not be started on this member's data. Whatever runs is left running. */
export function assureCanStep(context: EtcdContext): void {
  const data = dataVersionOf(context);
  const problem = data && problemOf(data, context.config.version);
  if (!problem) return;
  const hint = `The data on ${context.host.nodeName} is for etcd ${data.version}, and has been left as it is. \`keelson versions ${context.cluster.name}\` shows what the cluster is recorded to run.`;
  throw new NotReady(blocked(problem, { hint }));
}

/** Throws until each other voter is ready for the wanted version. One that is away, or has no data, is not waited for. */
export function awaitOthersPrepared({ config, endpoints: { cluster } }: EtcdContext): void {
  const behind = cluster.relation.members.find(
    ({ life, lost, data }) =>
      life === "alive" && !lost && isTrue(data.voting) && !data.damage && data.prepared !== config.version,
  );
  if (behind) throw new NotReady(waiting(`${behind.name} to be ready for etcd ${config.version}`, { on: cluster }));
}

/**
 * Whether this member runs, and so can be got ready. One that stays silent while the others have a quorum is let go on
 * as it is, since they can give it their data afresh.
 */
async function answers(context: EtcdContext, tls: Certificate): Promise<boolean> {
  const { cluster, config, host, memory, unit } = context;
  const { probes, serving } = await lookAtQuorum(context, tls);
  if (probes.some(({ address }) => address === host.address)) {
    memory.delete(silenceKey);
    return true;
  }
  if (!memory.has(silenceKey)) memory.set(silenceKey, host.now());
  if (serving.length > 0 && host.now() - Number(memory.get(silenceKey)) >= longestSilence) return false;
  await host.run(["systemctl", "start", "etcd.service"], { mayFail: true });
  const hint = `See \`keelson logs ${cluster.name} ${unit.name}\`.`;
  throw new NotReady(waiting(`etcd to answer, before it goes to ${config.version}`, { hint, retryIn: 1000 }));
}

/** Returns once a voter may be started on the wanted version. Until then it throws `NotReady`. */
export async function prepareStep(context: EtcdContext, tls: Certificate): Promise<void> {
  const { config, endpoints, host } = context;
  const { relation } = endpoints.cluster;
  const { version } = config;
  assureCanStep(context);
  const data = dataVersionOf(context);
  if (!data || data.version === version) return relation.publish({ prepared: version });

  await allDone(etcdPrograms(version).map((program) => host.artifact(`${program}@${version}`)));
  if (relation.ownData.prepared === version) return awaitOthersPrepared(context);
  if (dropsV2Store(data.version, version) && (await answers(context, tls)))
    await leaveV2Store(context, tls, data.settledAt ?? 0);
  relation.publish({ prepared: version });
  // This pass ends, so that the unit is known to be healthy when it asks for its permit, and has to wait for a turn.
  throw new NotReady(waiting(`its turn to go to etcd ${version}`, { on: endpoints.cluster, retryIn: 100 }));
}

/**
 * Publishes the version once this member runs it and the cluster has followed. Until then it returns a wait that gives
 * back the permit, which the next member needs.
 */
export async function finishStep(context: EtcdContext, tls: Certificate): Promise<Status | undefined> {
  const { config, endpoints, host } = context;
  const { relation } = endpoints.cluster;
  const { version } = config;
  const stillWaiting = (detail: string): Status =>
    waiting(`all members to be on etcd ${version}`, {
      on: endpoints.cluster,
      healthy: true,
      detail: [detail],
      retryIn: relation.members.length > 0 ? 1000 : 200,
    });
  if (dataVersionOf(context)?.settledAt === undefined) {
    const local = new Etcd(host, tls, [loopback]);
    try {
      const versions = await local.versions();
      if (!hasFollowed(version, versions)) return stillWaiting(`this member says ${JSON.stringify(versions)}`);
      await noteVersion(host, { version, settledAt: Number((await local.status()).raftIndex ?? 0) });
    } catch (error) {
      if (!(error instanceof EtcdError)) throw error;
      return stillWaiting(error.message);
    }
  }
  relation.publish({ version });
}
