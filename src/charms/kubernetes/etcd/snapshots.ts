/** The snapshots that a control plane keeps on its own disk, and the start of a new cluster from one. */
import type { Host } from "../../../sdk/index.ts";
import { peerUrl } from "./client.ts";
import { dataDirectory, etcdDirectory, memberDirectory, ownEntry, stampOf } from "./data.ts";
import { type EtcdContext, snapshotArtifact } from "./definition.ts";
import { etcdctlPath } from "./service.ts";

const snapshotDirectory = `${etcdDirectory}/snapshots`;
const snapshotsKept = 3;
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

export async function takeSnapshot(host: Host, label: string): Promise<string> {
  const path = `${snapshotDirectory}/${stampOf(host.now())}-${label.replace(/[^\w.-]/g, "_")}.db`;
  await host.run(["mkdir", "--parents", "--mode=700", snapshotDirectory]);
  await host.run([etcdctlPath, "snapshot", "save", path], slowDisk);
  const own = snapshotsOf(host).filter((each) => !each.endsWith(backupSuffix));
  for (const old of own.slice(0, -snapshotsKept)) await host.remove(old);
  return path;
}

const inScratch = [`work=$(mktemp -d ${etcdDirectory}/backup.XXXXXX)`, `trap 'rm -r "$work"' EXIT`];

export const databasePath = `${memberDirectory}/snap/db`;

/**
 * Writes a snapshot that is made from the database of a member that serves nothing, and so changes nothing in it.
 * A snapshot is the database followed by its SHA-256.
 */
export const databaseCommand = [
  "sh",
  "-ec",
  [
    ...inScratch,
    `cp ${databasePath} "$work/db"`,
    `${etcdctlPath} snapshot status "$work/db" >&2`,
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

/** Gives the backup's data to a founder that has none yet. The data appears whole or not at all. */
export async function restoreSnapshot({ cluster, config, host }: EtcdContext): Promise<void> {
  const etcdctl = await host.artifact(`etcdctl@${config.version}`);
  const snapshot = await host.artifact(snapshotArtifact);
  const work = `${etcdDirectory}/restoring`;
  await host.remove(work);
  await host.run(
    [
      etcdctl,
      "snapshot",
      "restore",
      snapshot,
      `--data-dir=${work}`,
      `--name=${host.nodeName}`,
      `--initial-cluster=${ownEntry(host)}`,
      `--initial-advertise-peer-urls=${peerUrl(host.address)}`,
      `--initial-cluster-token=${cluster.uuid}`,
    ],
    slowDisk,
  );
  await host.remove(memberDirectory);
  await host.run(["mkdir", "--parents", "--mode=700", dataDirectory]);
  await host.run(["mv", "--no-target-directory", `${work}/member`, memberDirectory]);
  await host.remove(work);
}
