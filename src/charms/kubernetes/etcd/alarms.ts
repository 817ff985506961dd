/** etcd's alarms. While one is raised, the whole cluster refuses writes. */
import { blocked, type Certificate, maintenance, type Status, waiting } from "../../../sdk/index.ts";
import { type Alarm, Etcd, EtcdError, loopback } from "./client.ts";
import type { EtcdContext } from "./definition.ts";
import type { Quorum } from "./quorum.ts";
import { giveUpCorruptData } from "./remedies.ts";
import { localUrl } from "./service.ts";

const defaultQuota = 2 * 2 ** 30;
/** With less room than this left, clearing the alarm would only see it raised again. */
const roomNeeded = 0.05;
const compactionKey = "compaction";
const full = "etcd has reached its quota and refuses writes (alarm NOSPACE)";

/** The last try at making room. Another is useless until something has been deleted, which moves the revision. */
interface Compaction {
  readonly revision: string;
  readonly notBefore: number;
}

const inMebibytes = (bytes: number): string => `${Math.ceil(bytes / 2 ** 20)} MiB`;

async function quotaOf({ host }: EtcdContext, tls: Certificate): Promise<number> {
  const { body } = await host.request({ url: `${localUrl}/metrics`, tls });
  return Number(/^etcd_server_quota_backend_bytes (\S+)$/m.exec(body)?.[1] ?? defaultQuota);
}

/** One unit does this for all members, one after another, so that no two are paused at once. */
async function compactAndDefragment(
  context: EtcdContext,
  tls: Certificate,
  quorum: Quorum,
  revision: string,
): Promise<void> {
  const { host, log, memory } = context;
  const began = host.now();
  const members = quorum.serving.map((address) => new Etcd(host, tls, [address]));
  try {
    await new Etcd(host, tls, [loopback]).compact(revision);
  } catch (error) {
    // etcd refuses a revision that is compacted already. Any other failure shows in the sizes afterwards.
    if (!(error instanceof EtcdError)) throw error;
  }
  for (const member of members) await member.defragment();
  const rest = Math.max(10_000, 10 * (host.now() - began));
  memory.set(compactionKey, { revision, notBefore: host.now() + rest } satisfies Compaction);
  log.event(`${full}, so it was compacted, and its members defragmented in turn`);
}

async function makeRoom(context: EtcdContext, tls: Certificate, quorum: Quorum, alarms: Alarm[]): Promise<Status> {
  const { cluster, host, log, memory, unit } = context;
  if (quorum.serving.length === 0) throw new EtcdError("no majority of its members is healthy");
  const local = new Etcd(host, tls, [loopback]);
  const revision = (await local.status()).header?.revision ?? "0";
  const last = memory.get(compactionKey) as Compaction | undefined;
  if (!last || context.afresh || (last.revision !== revision && host.now() >= last.notBefore))
    await compactAndDefragment(context, tls, quorum, revision);

  const statuses = await Promise.all(quorum.serving.map((address) => new Etcd(host, tls, [address]).status()));
  const size = Math.max(...statuses.map(({ dbSize }) => Number(dbSize ?? 0)));
  const quota = await quotaOf(context, tls);
  if (size > quota * (1 - roomNeeded)) {
    const list = `keelson exec ${cluster.name} ${unit.machine} -- etcdctl get /registry --prefix --keys-only`;
    const hint = `Delete objects that are not needed, and the alarm is cleared by itself. \`${list}\` lists them all, and \`etcdctl del\` deletes those that kubectl cannot.`;
    const detail = [`after compaction it holds ${inMebibytes(size)}, and its quota is ${inMebibytes(quota)}`];
    return blocked(full, { hint, detail, retryIn: 3000 });
  }
  for (const alarm of alarms) await local.disarm(alarm);
  memory.delete(compactionKey);
  log.event(`cleared the alarm NOSPACE: etcd holds ${inMebibytes(size)}, and its quota is ${inMebibytes(quota)}`);
  return maintenance("checking that etcd takes writes again", { retryIn: 500 });
}

function corruption({ listed }: Quorum, { memberID }: Alarm): Status {
  const node = listed.find(({ ID }) => ID === memberID)?.name ?? "one of its members";
  const hint = `Run \`${giveUpCorruptData}\` there, and then \`etcdctl alarm disarm\` on another control plane. That member then joins afresh.`;
  return blocked(`etcd has found that the data on ${node} differs from the others' (alarm CORRUPT)`, {
    hint,
    retryIn: 3000,
  });
}

/** Clears the alarms that can be cleared. Returns this unit's status while one is raised, and otherwise nothing. */
export async function attendToAlarms(
  context: EtcdContext,
  tls: Certificate,
  quorum: Quorum,
): Promise<Status | undefined> {
  const { endpoints, host, memory, unit } = context;
  const local = new Etcd(host, tls, [loopback]);
  let alarms: Alarm[] = [];
  try {
    // Listing the alarms is a write to every member's log, and the status is not.
    if ((await local.status()).errors?.length) alarms = await local.alarms();
    const corrupt = alarms.find(({ alarm }) => alarm === "CORRUPT");
    if (corrupt) return corruption(quorum, corrupt);
    if (alarms.length === 0) {
      memory.delete(compactionKey);
      return;
    }
    if (unit.leader) return await makeRoom(context, tls, quorum, alarms);
    return waiting(`room: ${full}`, { on: endpoints.cluster, retryIn: 2000 });
  } catch (error) {
    if (!(error instanceof EtcdError)) throw error;
    const what = alarms.length > 0 ? `room: ${full}` : "etcd to say whether an alarm is raised";
    return waiting(what, { detail: [error.message], retryIn: 1000 });
  }
}
