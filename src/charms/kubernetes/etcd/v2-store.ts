/**
 * Gets a member of etcd 3.5 ready for 3.6, which has no v2 store.
 *
 * Keelson stores nothing there. But etcd 3.4 puts a v2 request in its log for each request to `/health`, and 3.6 panics
 * when it replays one. A member replays only what follows its last raft snapshot, and nothing makes 3.5 take one but
 * enough new entries.
 */
import { entriesPerRaftSnapshot } from "../../../releases/etcd-facts.ts";
import { allDone, blocked, type Certificate, type Host, maintenance, NotReady, waiting } from "../../../sdk/index.ts";
import { Etcd, EtcdError, loopback } from "./client.ts";
import { etcdDirectory, memberDirectory } from "./data.ts";
import type { EtcdContext } from "./definition.ts";
import { rebuild } from "./remedies.ts";
import { etcdutlPath } from "./service.ts";

const entriesAtOnce = 25;
/** A pass that is at work cannot hear of changes, so several share the work. */
const entriesInOnePass = entriesPerRaftSnapshot / 5;

/** Each raft snapshot is named for its term and its index, in hexadecimal. */
const raftSnapshotsOf = (host: Host): number[] =>
  host
    .list(`${memberDirectory}/snap`)
    .filter((name) => name.endsWith(".snap"))
    .map((name) => Number.parseInt(name.split("-")[1] ?? "", 16));

async function awaitRaftSnapshot({ config, host }: EtcdContext, tls: Certificate, after: number): Promise<void> {
  const isTaken = (): boolean => raftSnapshotsOf(host).some((index) => index > after);
  const local = new Etcd(host, tls, [loopback]);
  try {
    for (let added = 0; added < entriesInOnePass && !isTaken(); added += entriesAtOnce)
      await allDone(Array.from({ length: entriesAtOnce }, () => local.addEmptyEntry()));
  } catch (error) {
    if (!(error instanceof EtcdError)) throw error;
    throw new NotReady(waiting("etcd to take writes", { detail: [error.message], retryIn: 1000 }));
  }
  if (!isTaken()) throw new NotReady(maintenance(`getting etcd's log ready for ${config.version}`, { retryIn: 10 }));
}

/** The check renames a snapshot that it finds half written, so it is shown links to the files and not their directory. */
async function complaintOfCheck(host: Host): Promise<string | undefined> {
  const work = `${etcdDirectory}/checking`;
  await host.remove(work);
  try {
    await host.run(["mkdir", "--mode=700", work]);
    await host.run(["cp", "--archive", "--link", memberDirectory, work]);
    const check = [etcdutlPath, "check", "v2store", `--data-dir=${work}`];
    const { code, stderr } = await host.run(check, { mayFail: true, timeout: 300_000 });
    return code === 0 ? undefined : (stderr.trim().split("\n").at(-1) ?? "");
  } finally {
    await host.remove(work);
  }
}

/** Throws `NotReady` until 3.6 would start on this member's data. After the index `settledAt`, no member ran 3.4. */
export async function leaveV2Store(context: EtcdContext, tls: Certificate, settledAt: number): Promise<void> {
  const { config, host } = context;
  await awaitRaftSnapshot(context, tls, settledAt);
  const complaint = await complaintOfCheck(host);
  if (complaint === undefined) return;
  const detail = [complaint];
  if (!/content in (both )?v2store/.test(complaint))
    throw new NotReady(waiting(`etcd's log to pass the check for ${config.version}`, { detail, retryIn: 3000 }));
  const hint = `Kubernetes keeps nothing there. A backup leaves those keys out, so ${rebuild(context)}.`;
  const message = `etcd's v2 store holds keys, with which etcd ${config.version} does not start`;
  throw new NotReady(blocked(message, { hint, detail }));
}
