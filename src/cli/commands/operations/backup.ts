/** `backup` and `restore`. The passphrase stays with the command, which encrypts and decrypts. */

import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { finished } from "node:stream/promises";
import { KeelsonError } from "../../../basics/errors.ts";
import { plural } from "../../../basics/names.ts";
import { formatSize } from "../../../basics/size.ts";
import { type BackupHeader, lacksOf, longestHeader, parseHeader } from "../../../model/backup/header.ts";
import { notRestored } from "../../../model/backup/volumes.ts";
import type { Plan } from "../../../model/plan/plan.ts";
import { cloudLoginFor } from "../../../providers/openstack/clouds-file.ts";
import { transfer } from "../../../rpc/dial.ts";
import { type Origin, withOrigins } from "../../../spec/policy/origins.ts";
import type { Spec } from "../../../spec/spec.ts";
import { ByteReader } from "../../../system/byte-reader.ts";
import { backupSource, passphrase } from "../../backup-source.ts";
import { type ChangeOptions, finish } from "../../confirm-plan.ts";
import { connect, connectFor, type Link } from "../../connect.ts";
import { readSpec } from "../../input/cluster-file.ts";
import { confirm } from "../../input/confirm.ts";
import { backupDestinationOf } from "../../output/backup-destination.ts";
import { received, writeBackup } from "../../output/backup-file.ts";
import { type Consent, printWritten } from "../../output/file.ts";
import { type Formatted, note, print, printable } from "../../output/output.ts";

async function* joined(header: string, rest: ByteReader): AsyncGenerator<Uint8Array> {
  yield Buffer.from(`${header}\n`);
  yield* rest.take(Number.POSITIVE_INFINITY);
}

const fates = {
  claim: "each is Lost, and no pod starts on it",
  volume: "Docker makes each anew, empty",
  store: "each is lost, and its unit is blocked",
};

/** Tells the user what the backup is without, and returns the same for the command's result. */
function noteOmissions(header: BackupHeader): object {
  const { leftOut = [] } = header;
  const lacks = lacksOf(header);
  const lines = lacks.map((lack) => `! ${lack}`);
  for (const [ofKind, fate] of Object.entries(fates)) {
    const listed = leftOut.filter(({ kind }) => kind === ofKind);
    if (listed.length === 0) continue;
    lines.push(`! The backup does not hold the contents of these. After a restore ${fate}:`);
    lines.push(...listed.map(({ kind, name, node }) => `    ${kind} ${name}, on ${node}`));
  }
  if (lines.length > 0) note(printable(lines.join("\n")));
  return { leftOut, lacks, volumes: (header.volumes ?? []).map(({ claim, node }) => ({ name: claim, node })) };
}

type BackupOptions = Formatted & Consent & { snapshot?: string; volumes?: boolean; inHome?: boolean };

async function keepInHome(cluster: string, file: string | undefined, options: BackupOptions): Promise<void> {
  if (file !== undefined || options.snapshot !== undefined || options.volumes)
    throw new KeelsonError("invalid", "--in-home takes no file and no other option", "It keeps a new snapshot alone.");
  const entry = await (await connectFor(cluster)).client.call("Backups.KeepSnapshot", { cluster });
  await print(options, entry, () => `Kept ${entry.name} in the controller's home (${formatSize(entry.bytes)}).`);
}

export async function backup(cluster: string, file: string | undefined, options: BackupOptions): Promise<void> {
  if (options.inHome) return keepInHome(cluster, file, options);
  if (file === undefined)
    throw new KeelsonError("invalid", "the backup needs a file", "Name one, or give - for standard output.");
  const secret = passphrase();
  const destination = await backupDestinationOf(file, options);
  const { credentials } = await connectFor(cluster);
  const query = new URLSearchParams({
    ...(options.snapshot !== undefined && { snapshot: options.snapshot }),
    ...(options.volumes && { volumes: "true" }),
  });
  const response = await transfer(credentials, `/clusters/${encodeURIComponent(cluster)}/backup?${query}`);
  const reader = new ByteReader(received(response, `See \`keelson events ${cluster}\`, and run the command again.`));
  const line = await reader.line(longestHeader);
  const header = parseHeader(line);
  const bytes = await writeBackup(destination, joined(line, reader), secret);
  await printWritten(
    destination,
    options,
    { name: cluster, file, bytes, ...noteOmissions(header) },
    (place) => `Saved ${cluster} in ${place} (${formatSize(bytes)}).`,
  );
}

/** Returns the header, with the machines of another file in place of its own. What runs on them stays the backup's. */
function moved(header: BackupHeader, onto: Spec): BackupHeader {
  const {
    engine,
    version,
    network,
    applications,
    relations,
    charts,
    manifests,
    contents,
    origins = [],
  } = header.spec as Spec;
  if (engine !== onto.engine)
    throw new KeelsonError("invalid", `that is a backup of a ${engine} cluster, not ${onto.engine}`);
  const { podCidr, serviceCidr, dnsDomain } = network;
  const spec = {
    ...onto,
    version,
    applications,
    relations,
    charts,
    manifests,
    contents,
    network: { ...onto.network, podCidr, serviceCidr, dnsDomain },
  };
  const isOfApplication = ({ path }: Origin): boolean => path[0] === "applications" || path[0] === "charts";
  const kept = [
    ...(onto.origins ?? []).filter((origin) => !isOfApplication(origin)),
    ...origins.filter(isOfApplication),
  ];
  return { ...header, spec: withOrigins(spec, kept), cloud: cloudLoginFor(onto) ?? header.cloud };
}

/** A cluster is ready without a volume that could not be unpacked, but its restore has not succeeded. */
async function hasLostVolumes({ client }: Link, cluster: string): Promise<boolean> {
  const { events } = await client.call("Clusters.Events", { cluster, limit: 10_000 });
  const losses = events.filter(({ message }) => message.startsWith(notRestored));
  for (const { message } of losses) note(printable(`keelson: ${message}.`));
  return losses.length > 0;
}

export async function restore(file: string, options: ChangeOptions & { onto?: string }): Promise<number> {
  const source = await backupSource(file);
  const onto = options.onto === undefined ? undefined : await readSpec(options.onto);
  const open = async (): Promise<{ header: BackupHeader; content: Readable }> => {
    const reader = new ByteReader(source.open());
    const saved = parseHeader(await reader.line(longestHeader));
    const header = onto ? moved(saved, onto) : saved;
    return { header, content: Readable.from(joined(JSON.stringify(header), reader)) };
  };
  // The whole backup is checked before anything is started.
  const { header, content } = await open();
  await finished(content.resume());
  const omissions = noteOmissions(header);
  // A claim is held as Lost. Docker has no such state, and gives a service an empty volume without asking.
  const emptied = (header.leftOut ?? []).filter(({ kind }) => kind === "volume");
  if (emptied.length > 0 && !options.yes) await confirm([`start with ${plural(emptied.length, "volume")} empty`]);
  const link = await connect();
  const plan = (await json(await transfer(link.credentials, "/restore", (await open()).content))) as Plan;
  await finish(link, { ...options, about: true }, plan, omissions);
  return options.wait && header.volumes?.length && (await hasLostVolumes(await connect(), plan.cluster)) ? 1 : 0;
}
