/**
 * A member's data, and the file that tells etcd what to do when it has none.
 *
 * etcd that finds no write-ahead log takes itself for a new member. It would then found a second, empty cluster, or
 * vote under its old identity with no memory of what it had acknowledged. So the bootstrap file allows a start from
 * nothing only until the first start. After that it is sealed: it says to join a cluster and names nobody to ask, and
 * etcd exits. That holds with no agent running.
 */
import { decodeJson } from "../../../interfaces/encoding.ts";
import { firstEtcd } from "../../../releases/etcd-facts.ts";
import type { Host } from "../../../sdk/index.ts";
import { peerUrl } from "./client.ts";
import type { EtcdContext } from "./definition.ts";

export const etcdDirectory = "/var/lib/etcd";
export const dataDirectory = `${etcdDirectory}/data`;
export const memberDirectory = `${dataDirectory}/member`;
/** This file in the member's directory is Keelson's. */
const versionNote = "version.json";
/** So is this one. It says which generation the data is of, unless that is the first. */
export const generationNote = "generation";
/** etcd ignores this file once it has data, so a change to it does not restart the service. */
export const bootstrapPath = "/etc/keelson/etcd/bootstrap.env";

/** Why a member's data cannot be used. Data that has `diverged` is that of another cluster than the others'. */
export type Damage = "lost" | "damaged" | "diverged";

/** A time as digits, so that the names of files that hold it sort by time. */
export const stampOf = (time: number): string => new Date(time).toISOString().replace(/\D/g, "").slice(0, 14);

/** etcd itself decides by the write-ahead log whether it has data. */
export const hasData = (host: Host): boolean =>
  host.list(`${memberDirectory}/wal`).some((name) => name.endsWith(".wal"));

/** Which etcd the data is for. The note lies among the data, so the two are moved, lost and put back together. */
export interface DataVersion {
  /** The newest version that may have been started on the data. It is noted before that start. */
  readonly version: string;
  /** The index that the log had reached when the member was found to run it, and the cluster to have followed. */
  readonly settledAt?: number;
}

/** A member with no data has no version. */
export function dataVersionOf({ endpoints, host }: EtcdContext): DataVersion | undefined {
  if (!hasData(host)) return;
  const noted = decodeJson(host.read(`${memberDirectory}/${versionNote}`)) as DataVersion | undefined;
  return noted?.version ? noted : { version: endpoints.cluster.relation.ownData.version ?? firstEtcd, settledAt: 0 };
}

export async function noteVersion(host: Host, note: DataVersion, directory = memberDirectory): Promise<void> {
  await host.file({ path: `${directory}/${versionNote}`, content: `${JSON.stringify(note)}\n`, mode: 0o600 });
}

export const generationOfData = (host: Host): number => Number(host.read(`${memberDirectory}/${generationNote}`)) || 0;

export async function noteGeneration(host: Host, generation: number, directory = memberDirectory): Promise<void> {
  if (generation > 0)
    await host.file({ path: `${directory}/${generationNote}`, content: `${generation}\n`, mode: 0o600 });
}

export const ownEntry = (host: Host): string => `${host.nodeName}=${peerUrl(host.address)}`;

function bootstrapText({ cluster }: EtcdContext, members: readonly string[], state: "new" | "existing"): string {
  const lines = [
    `ETCD_INITIAL_CLUSTER=${members.join(",")}`,
    `ETCD_INITIAL_CLUSTER_STATE=${state}`,
    `ETCD_INITIAL_CLUSTER_TOKEN=${cluster.uuid}`,
  ];
  return `${lines.join("\n")}\n`;
}

const sealedText = (context: EtcdContext): string => bootstrapText(context, [ownEntry(context.host)], "existing");

/** Lets etcd start with no data, to found a cluster or to join one. Returns whether the file changed. */
export function bootstrap(
  context: EtcdContext,
  members: readonly string[],
  state: "new" | "existing",
): Promise<boolean> {
  return context.host.file({ path: bootstrapPath, content: bootstrapText(context, members, state) });
}

export async function seal(context: EtcdContext): Promise<void> {
  await context.host.file({ path: bootstrapPath, content: sealedText(context) });
}

export const isSealed = (context: EtcdContext): boolean => context.host.read(bootstrapPath) === sealedText(context);

/** The address under which this member joined, if it has. */
export function joinedAddress(host: Host): string | undefined {
  const entries = /^ETCD_INITIAL_CLUSTER=(.*)$/m.exec(host.read(bootstrapPath) ?? "")?.[1]?.split(",") ?? [];
  const own = entries.find((entry) => entry.startsWith(`${host.nodeName}=`));
  return /=https:\/\/(.+):\d+$/.exec(own ?? "")?.[1];
}

/** Moves whatever is left of the data to where etcd does not look. etcd must have been stopped. */
export async function setAside({ host, log }: EtcdContext, reason: Damage | "replaced"): Promise<void> {
  if (host.list(memberDirectory).every((name) => name === versionNote || name === generationNote)) return;
  const path = `${etcdDirectory}/${reason}-${stampOf(host.now())}`;
  await host.run(["mv", "--no-target-directory", "--backup=numbered", memberDirectory, path]);
  log.event(`moved what there was of etcd's data to ${path}, where it stays until you delete it`);
}

/** How often data has been set aside as damaged since `time`. */
export function timesDamagedSince(host: Host, time: number): number {
  const first = `damaged-${stampOf(time)}`;
  return host.list(etcdDirectory).filter((name) => name.startsWith("damaged-") && name >= first).length;
}
