/** Commands that move a large file to or from the controller. */

import { createWriteStream, existsSync } from "node:fs";
import { rename, rm, stat } from "node:fs/promises";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { finished, pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { KeelsonError } from "../../model/errors.ts";
import type { Plan } from "../../model/plan.ts";
import type { Spec } from "../../model/spec.ts";
import { cloudLoginFor } from "../../providers/openstack/clouds-file.ts";
import { transfer } from "../../rpc/dial.ts";
import { ByteReader } from "../../system/byte-reader.ts";
import { temporaryFor } from "../../system/files.ts";
import { decryptBackup, encryptBackup } from "../backup-format.ts";
import { type ChangeOptions, finish } from "../changing.ts";
import { connect, connectFor } from "../connect.ts";
import { fileError, readInput } from "../input-file.ts";
import { type Formatted, note, print, printable } from "../output.ts";
import { readSpec } from "../read-spec.ts";

const clusterPath = (cluster: string, what: string): string => `/clusters/${encodeURIComponent(cluster)}/${what}`;

/** The archive, unpacked if it is gzipped. */
async function openArchive(file: string): Promise<Readable> {
  const reader = new ByteReader(readInput(file));
  const start = await reader.bytes(2);
  const whole = async function* (): AsyncGenerator<Uint8Array> {
    yield start;
    yield* reader.take(Number.POSITIVE_INFINITY);
  };
  const unpacked = async function* (): AsyncGenerator<Uint8Array> {
    try {
      yield* Readable.from(whole()).compose(createGunzip()) as Readable;
    } catch (error) {
      throw fileError("read", file, error);
    }
  };
  return Readable.from(start.toString("hex") === "1f8b" ? unpacked() : whole());
}

export async function loadImages(cluster: string, file: string, options: ChangeOptions): Promise<void> {
  const archive = await openArchive(file);
  const link = await connectFor(cluster);
  await link.client.call("Clusters.Status", { cluster });
  const { images, warnings } = (await json(
    await transfer(link.credentials, clusterPath(cluster, "images"), archive),
  )) as {
    images: string[];
    warnings: string[];
  };
  note(printable(images.map((name) => `  + image ${name}`).join("\n")));
  for (const warning of warnings) note(printable(`! ${warning}`));
  await finish(link, options, { cluster, changes: [] }, { images });
}

function passphrase(): string {
  const value = process.env.KEELSON_PASSPHRASE;
  if (!value)
    throw new KeelsonError(
      "invalid",
      "KEELSON_PASSPHRASE is not set",
      "A backup holds the cluster's keys, so it is always encrypted with that.",
    );
  return value;
}

/** The file appears only when it is whole, and replaces nothing but an older backup. */
export async function backup(cluster: string, file: string, options: Formatted): Promise<void> {
  const secret = passphrase();
  if (
    existsSync(file) &&
    (await new ByteReader(readInput(file)).bytes(15)).toString().replace("keelson-backup ", "") !== ""
  ) {
    throw new KeelsonError("refused", `${file} exists and is not a backup`, "Choose another name.");
  }
  const { credentials } = await connectFor(cluster);
  const content = await transfer(credentials, clusterPath(cluster, "backup"));
  const temporary = temporaryFor(file);
  try {
    await pipeline(
      encryptBackup(content, secret),
      createWriteStream(temporary, { flags: "wx", mode: 0o600, flush: true }),
    );
    await rename(temporary, file);
  } catch (error) {
    await rm(temporary, { force: true }).catch(() => undefined);
    throw content.errored === error
      ? new KeelsonError("failed", "the controller broke off the backup")
      : fileError("write", file, error);
  }
  const { size } = await stat(file);
  await print(
    options,
    { name: cluster, file, bytes: size },
    () => `Saved ${cluster} in ${file} (${(size / 1e6).toFixed(1)} MB).`,
  );
}

/** The backup, with the machines of another file in place of its own. */
async function* moved(backup: AsyncIterable<Uint8Array>, onto: Spec): AsyncGenerator<Uint8Array> {
  const reader = new ByteReader(backup);
  const header = JSON.parse(await reader.line(Number.POSITIVE_INFINITY)) as { spec: Spec; cloud?: unknown };
  const { engine, version, network, applications, relations } = header.spec;
  if (engine !== onto.engine)
    throw new KeelsonError("invalid", `that is a backup of a ${engine} cluster, not ${onto.engine}`);
  const { podCidr, serviceCidr, dnsDomain } = network;
  const spec = {
    ...onto,
    version,
    applications,
    relations,
    network: { ...onto.network, podCidr, serviceCidr, dnsDomain },
  };
  yield Buffer.from(`${JSON.stringify({ ...header, spec, cloud: cloudLoginFor(onto) ?? header.cloud })}\n`);
  yield* reader.take(Number.POSITIVE_INFINITY);
}

export async function restore(file: string, options: ChangeOptions & { onto?: string }): Promise<void> {
  const secret = passphrase();
  if (file === "-") throw new KeelsonError("invalid", "a backup is read twice, so it must be a file");
  const onto = options.onto === undefined ? undefined : await readSpec(options.onto);
  const open = (): AsyncGenerator<Uint8Array> => {
    const content = decryptBackup(readInput(file), secret, file);
    return onto ? moved(content, onto) : content;
  };
  // All of it is checked before anything is started.
  await finished(Readable.from(open()).resume());
  const link = await connect();
  await finish(
    link,
    { ...options, about: true },
    (await json(await transfer(link.credentials, "/restore", Readable.from(open())))) as Plan,
  );
}
