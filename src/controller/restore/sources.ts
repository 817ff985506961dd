/** Where the snapshot of a restore in place comes from, and whether it is this cluster's. */
import { X509Certificate } from "node:crypto";
import { KeelsonError } from "../../basics/errors.ts";
import { requireEngine } from "../../engines/index.ts";
import type { BackupHeader } from "../../model/backup/header.ts";
import type { Data } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { readBackup } from "../backup/archive.ts";
import { type CatalogNeeds, listBackups, openBackup } from "../backup/catalog.ts";
import { outputOf } from "../backup/machine-output.ts";

/** The home keeps the state from just before a restore under this label. */
export const savedLabel = "before-restore";

export interface Source {
  readonly name: string;
  /** This completes "goes back to". */
  readonly moment: string;
  /** A member's own data has none. */
  readonly header?: BackupHeader;
  /** The cluster had these keys when the snapshot was taken, if that is known. */
  readonly secrets?: Data;
  readonly snapshot: AsyncIterable<Uint8Array>;
  close(): Promise<void>;
}

function momentOf(time: number | undefined): string {
  if (time === undefined || Number.isNaN(time)) return "when that was saved";
  return `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

/** A machine's snapshot is named after the time at which it was taken. */
function timeInName(name: string): number {
  const [, ...parts] = /\/(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)-[^/]*$/.exec(name) ?? [];
  return Date.parse(`${parts.slice(0, 3).join("-")}T${parts.slice(3).join(":")}Z`);
}

/** An authority is named after the cluster that made it, and a cluster that is made from a backup inherits it. */
function sharesAuthority(state: State, { authorities }: BackupHeader): boolean {
  const own = state.all("authority").map(({ certificate }) => certificate);
  const isNamedAfterCluster = (certificate: string): boolean => {
    try {
      return new X509Certificate(certificate).subject.includes(` ${state.cluster.uuid.slice(0, 8)}`);
    } catch {
      return false;
    }
  };
  return Object.values(authorities).some(
    ({ certificate }) => own.includes(certificate) || isNamedAfterCluster(certificate),
  );
}

/** A backup is this cluster's also if it is of the one that this was made from, and from before that. */
export function isOwnBackup(state: State, header: BackupHeader): boolean {
  const { uuid, createdAt } = state.cluster;
  return header.clusterUuid === uuid || ((header.takenAt ?? 0) <= createdAt && sharesAuthority(state, header));
}

export function anotherClusters(state: State, source: string): KeelsonError {
  const { name } = state.cluster;
  return new KeelsonError(
    "refused",
    `${source} is of another cluster than this ${name}`,
    `\`keelson backups ${name}\` lists its own. \`keelson restore\` without --in-place makes a new cluster from any backup.`,
  );
}

/** Passes the content on, and throws `absence` at its end unless it held this text. */
export async function* holding(
  content: AsyncIterable<Uint8Array>,
  text: string,
  absence: Error,
): AsyncGenerator<Uint8Array> {
  let isFound = false;
  let tail = Buffer.alloc(0);
  for await (const chunk of content) {
    if (!isFound) {
      const window = Buffer.concat([tail, chunk]);
      isFound = window.includes(text);
      tail = window.subarray(-Buffer.byteLength(text));
    }
    yield chunk;
  }
  if (!isFound) throw absence;
}

/** `content` is a backup that the command has decrypted. For a plan, its header is enough. */
export async function uploadedSource(name: string, content: AsyncIterable<Uint8Array>): Promise<Source> {
  const opened = await readBackup(content);
  return { ...opened, name, moment: momentOf(opened.header.takenAt), secrets: opened.header.secrets };
}

/** The state from just before a restore is never the latest, or typing the command again would undo it. */
async function latestOf(services: CatalogNeeds, state: State): Promise<string> {
  const { name } = state.cluster;
  const { backups, problems } = await listBackups(services, state);
  const latest = backups.find(({ note }) => note !== savedLabel);
  if (latest) return latest.name;
  throw new KeelsonError(
    "not-found",
    [`${name} has no backup or snapshot that the controller knows of`, ...problems].join("; "),
    "With a backup file, run `keelson restore FILE --in-place`.",
  );
}

/** `asked` is `latest`, a name that `keelson backups` lists, any `MACHINE:PATH`, or a member's machine or node. */
export async function namedSource(services: CatalogNeeds, state: State, asked: string): Promise<Source> {
  const { backup, inPlace } = requireEngine(state.cluster.spec);
  const members = state.unitsOf(backup.application(state.cluster.spec)).map(({ machine }) => machine);
  const machine = members.find((each) => each === asked || state.get("machine", each)?.node?.name === asked);
  if (machine) {
    const doing = `copying the data on ${machine}`;
    const snapshot = outputOf(services, state, { machine, command: inPlace.copyCommand, doing });
    const moment = "the last write that this member has";
    return { name: machine, moment, secrets: backup.secrets(state), snapshot, close: async () => undefined };
  }
  const name = asked === "latest" ? await latestOf(services, state) : asked;
  const opened = await openBackup(services, state, name);
  // A file on a machine has no header to say whose it is, and anyone may have put it there.
  const isOnMachine = name.includes(":/");
  const mark = isOnMachine ? inPlace.markOf?.(state) : undefined;
  return {
    ...opened,
    name,
    moment: momentOf(timeInName(name) || opened.header.takenAt),
    secrets: isOnMachine ? undefined : opened.header.secrets,
    snapshot: mark ? holding(opened.snapshot, mark, anotherClusters(state, name)) : opened.snapshot,
  };
}
