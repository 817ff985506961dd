/** The snapshots that a control plane keeps on its own disk, and the start of a new cluster from one. */
import { type Host, NotReady, waiting } from "../../../sdk/index.ts";
import { peerUrl } from "./client.ts";
import {
  dataDirectory,
  etcdDirectory,
  memberDirectory,
  noteGeneration,
  noteVersion,
  ownEntry,
  stampOf,
} from "./data.ts";
import { type EtcdContext, snapshotArtifact } from "./definition.ts";
import { etcdctlPath, etcdutlPath } from "./service.ts";

const snapshotDirectory = `${etcdDirectory}/snapshots`;
/** One upgrade may have several steps, each behind a snapshot, and the first must outlast the rest. */
const snapshotsKept = 8;
const backupSuffix = "-backup.db";
const slowDisk = { timeout: 1_800_000 };

/** Lists the snapshots, oldest first. etcdctl gives a snapshot its name only when it is whole. */
const snapshotsOf = (host: Host): string[] =>
  host
    .list(snapshotDirectory)
    .filter((name) => name.endsWith(".db"))
    .sort()
    .map((name) => `${snapshotDirectory}/${name}`);

export const newestSnapshot = (host: Host): string | undefined => snapshotsOf(host).at(-1);

const suffixOf = (label: string): string => `-${label.replace(/[^\w.-]/g, "_")}.db`;
const pathFor = (host: Host, label: string): string => `${snapshotDirectory}/${stampOf(host.now())}${suffixOf(label)}`;

async function save(host: Host, path: string): Promise<void> {
  await host.run(["mkdir", "--parents", "--mode=700", snapshotDirectory]);
  await host.run([etcdctlPath, "snapshot", "save", path], slowDisk);
}

/** What a running process still has open may be the last copy, so it is kept whatever state it is in. */
export async function rescueSnapshot(host: Host): Promise<string> {
  const path = pathFor(host, "rescued");
  await save(host, path);
  return path;
}

/** A snapshot gets its name only once it has been read through. It replaces any other that has its label. */
export async function takeSnapshot(host: Host, label: string): Promise<string> {
  const unchecked = `${snapshotDirectory}/unchecked`;
  const checker = host.read(etcdutlPath) === undefined ? etcdctlPath : etcdutlPath;
  try {
    await save(host, unchecked);
    await host.run([checker, "snapshot", "status", unchecked], slowDisk);
  } catch (error) {
    await host.remove(unchecked);
    const hint = `It needs room for a copy of etcd's database in ${snapshotDirectory}.`;
    const detail = [error instanceof Error ? error.message : String(error)];
    throw new NotReady(waiting(`a sound snapshot of etcd, ${label}`, { hint, detail, healthy: true, retryIn: 5000 }));
  }
  const path = pathFor(host, label);
  await host.run(["mv", "--no-target-directory", unchecked, path]);
  await host.run(["sync", snapshotDirectory]);
  const earlier = snapshotsOf(host).filter((each) => each !== path && !each.endsWith(backupSuffix));
  const kept = earlier.filter((each) => !each.endsWith(suffixOf(label))).slice(1 - snapshotsKept);
  for (const old of earlier) if (!kept.includes(old)) await host.remove(old);
  return path;
}

const inScratch = [`work=$(mktemp -d ${etcdDirectory}/backup.XXXXXX)`, `trap 'rm -r "$work"' EXIT`];

export const databasePath = `${memberDirectory}/snap/db`;

/**
 * Writes a snapshot that is made from the database of a member that serves nothing, and so changes nothing in it.
 * A snapshot is the database followed by its SHA-256. An argument names another database, such as one that was set aside.
 */
export const databaseCommand = [
  "sh",
  "-ec",
  [
    ...inScratch,
    `cp -- "\${1:-${databasePath}}" "$work/db"`,
    `if [ -e ${etcdutlPath} ]; then tool=${etcdutlPath}; else tool=${etcdctlPath}; fi`,
    `$tool snapshot status "$work/db" >&2`,
    `cat "$work/db"`,
    `env printf "$(sha256sum < "$work/db" | cut -c-64 | sed 's/../\\\\x&/g')"`,
  ].join("; "),
];

/**
 * Writes a snapshot to standard output, and keeps it in place of the last backup's. It needs only that etcd runs on
 * this machine: neither a quorum nor room under the quota.
 */
export const backupCommand = [
  "sh",
  "-ec",
  [
    ...inScratch,
    `${etcdctlPath} snapshot save "$work/db" >&2`,
    `cat "$work/db"`,
    `mkdir --parents --mode=700 ${snapshotDirectory}`,
    `rm -f ${snapshotDirectory}/*${backupSuffix}`,
    `mv "$work/db" "${snapshotDirectory}/$(date -u +%Y%m%d%H%M%S)${backupSuffix}"`,
  ].join("; "),
];

/**
 * Writes a snapshot to standard output, and keeps none. It gives up sooner than fill the disk that etcd is on, and it
 * first removes the scratch directories of snapshots that were killed.
 */
export const routineCommand = [
  "sh",
  "-ec",
  [
    `find ${etcdDirectory} -maxdepth 1 -name 'backup.??????' -mmin +120 -exec rm -r {} +`,
    `room=$(($(stat --file-system --format='%a * %S' ${etcdDirectory}) - 2 * $(stat --format=%s ${databasePath})))`,
    `[ "$room" -gt 268435456 ] || { echo "the disk that holds ${etcdDirectory} is nearly full" >&2; exit 1; }`,
    ...inScratch,
    `${etcdctlPath} snapshot save "$work/db" >&2`,
    `cat "$work/db"`,
  ].join("; "),
];

export const listCommand = [
  "sh",
  "-ec",
  `[ ! -d ${snapshotDirectory} ] || find ${snapshotDirectory} -maxdepth 1 -name '*.db' -printf '%Ts %s %p\\n'`,
];

const work = `${etcdDirectory}/restoring`;

/**
 * Makes a member's data from a snapshot, in a directory of its own, with none of the former members in it.
 *
 * A client may have seen revisions that came after the snapshot. So the revision becomes the time in milliseconds, which
 * is also above all that an earlier restore gave out, and the ones below it count as compacted. Such a client lists afresh.
 */
async function unpack({ cluster, config, host }: EtcdContext, snapshot: string): Promise<void> {
  const { uuid, generation } = cluster;
  const etcdutl = await host.artifact(`etcdutl@${config.version}`);
  await host.remove(work);
  const { stdout } = await host.run([etcdutl, "snapshot", "status", "--write-out=json", snapshot], slowDisk);
  const { revision } = JSON.parse(stdout) as { revision: number };
  // A generation is a time too, by the controller's clock. It stands in for this machine's if that is behind.
  const now = Math.max(Math.floor(host.now()), generation);
  await host.run(
    [
      etcdutl,
      "snapshot",
      "restore",
      snapshot,
      `--data-dir=${work}`,
      `--name=${host.nodeName}`,
      `--initial-cluster=${ownEntry(host)}`,
      `--initial-advertise-peer-urls=${peerUrl(host.address)}`,
      // The cluster's id follows from the token, and etcd refuses the messages of a member that has another.
      `--initial-cluster-token=${generation > 0 ? `${uuid}-${generation}` : uuid}`,
      `--bump-revision=${Math.max(1, now - revision)}`,
      "--mark-compacted",
    ],
    slowDisk,
  );
}

/** Throws unless this member could start from the snapshot. It leaves the member's own data as it is. */
export async function trySnapshot(context: EtcdContext, snapshot: string): Promise<void> {
  try {
    await unpack(context, snapshot);
  } finally {
    await context.host.remove(work);
  }
}

/** Gives a snapshot's data to a founder that has none. The data appears whole or not at all. */
export async function restoreSnapshot(context: EtcdContext, artifact = snapshotArtifact): Promise<void> {
  const { cluster, config, host } = context;
  await unpack(context, await host.artifact(artifact));
  await noteVersion(host, { version: config.version }, `${work}/member`);
  await noteGeneration(host, cluster.generation, `${work}/member`);
  await host.remove(memberDirectory);
  await host.run(["mkdir", "--parents", "--mode=700", dataDirectory]);
  await host.run(["mv", "--no-target-directory", `${work}/member`, memberDirectory]);
  await host.remove(work);
}
