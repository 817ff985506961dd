/** A member whose data is lost or unusable leaves, and joins afresh. It never starts from nothing by itself. */
import { attempt, type Certificate, type NotReady, type Status, waiting } from "../../../sdk/index.ts";
import { type Damage, hasData, setAside, timesDamagedSince } from "./data.ts";
import type { EtcdContext } from "./definition.ts";
import { describeDamage, inconsistency, lostQuorum, noOtherCopy } from "./diagnosis.ts";
import { changingMembers, hasOtherVoters, withdraw } from "./membership.ts";
import { lookAtQuorum } from "./quorum.ts";
import { runsWithoutData } from "./service.ts";
import { rescueSnapshot } from "./snapshots.ts";

const trialKey = "trial";
const trialHolds = 600_000;
/** A disk that spoils every new copy would otherwise be filled with them. */
const mostDamagedInAnHour = 5;

interface Trial {
  readonly at: number;
  readonly isDamaged: boolean;
}

/** Whether the data is why the service keeps crashing. `obstacle` is what starting it threw. */
export async function isDamaged(context: EtcdContext, obstacle: NotReady, tls: Certificate): Promise<boolean> {
  const { host, memory } = context;
  if (obstacle.status.kind !== "blocked" || !hasData(host) || inconsistency(context, obstacle.status)) return false;
  if (timesDamagedSince(host, host.now() - 3_600_000) >= mostDamagedInAnHour) return false;
  const { probes } = await lookAtQuorum(context, tls);
  if (probes.some(({ address }) => address === host.address)) return false;
  const last = memory.get(trialKey) as Trial | undefined;
  if (last && host.now() - last.at < trialHolds && (last.isDamaged || !context.afresh)) return last.isDamaged;
  const trial = { at: host.now(), isDamaged: await runsWithoutData(context, tls) };
  memory.set(trialKey, trial);
  return trial.isDamaged;
}

export function noteIntact({ endpoints, memory }: EtcdContext): void {
  memory.delete(trialKey);
  endpoints.cluster.relation.publish({ damage: undefined });
}

/**
 * Takes a member with unusable data out of the cluster, so that it can join afresh. `detail` is the evidence.
 * The agent may be killed at any point, since the next pass finds the same data or less.
 */
export async function recover(
  context: EtcdContext,
  tls: Certificate,
  damage: Damage,
  detail?: readonly string[],
): Promise<Status> {
  const { endpoints, host, log } = context;
  const { relation } = endpoints.cluster;
  relation.publish({ damage });
  endpoints.db.announce(undefined);
  await context.flush();

  if (damage === "diverged") {
    log.event(`${describeDamage(context, damage)}, so it is stopped. What it alone acknowledged is in its data`);
    await host.removeService("etcd");
    await setAside(context, damage);
    // The API server here has cached the other cluster's objects, and would go on serving them.
    await host.run(["systemctl", "try-restart", "--no-block", "kube-apiserver.service"], { mayFail: true });
  }
  const quorum = await lookAtQuorum(context, tls);
  // A process whose files were deleted under it still has them open. It may be the last copy, or a needed vote.
  const stillRuns = quorum.probes.some(({ address }) => address === host.address);
  const isAlone = !hasOtherVoters(context);
  if (stillRuns && isAlone) log.event(`saved what etcd still had open as ${await rescueSnapshot(host)}`);
  if (damage === "lost" && (isAlone || !stillRuns)) await host.removeService("etcd");
  if (isAlone) return noOtherCopy(context, damage, detail);

  if (quorum.serving.length === 0) {
    const what = `the other members to have a quorum, since ${describeDamage(context, damage)}`;
    return lostQuorum(context, quorum, damage) ?? waiting(what, { detail, retryIn: 1000 });
  }
  const refusal = await attempt(() =>
    changingMembers(context, "remove this member", () => withdraw(context, tls, quorum)),
  );
  // It is this member that is broken, whoever has to act next.
  if (refusal) return { ...refusal.status, on: undefined };
  await host.removeService("etcd");
  await setAside(context, damage);
  log.event(`${describeDamage(context, damage)}, so this member was removed, and joins afresh`);
  noteIntact(context);
  relation.publish({ voting: undefined });
  return waiting("etcd to accept this member afresh", { retryIn: 100 });
}
