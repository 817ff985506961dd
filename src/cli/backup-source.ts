/** Finds the backup that a command is given: a file, an object in S3, or the newest in a folder or under an S3 path. */
import { statSync } from "node:fs";
import { KeelsonError } from "../basics/errors.ts";
import { decryptBackup } from "../controller/backup/encryption.ts";
import { storeAt } from "../controller/backup/stores/open.ts";
import type { BackupStore } from "../controller/backup/stores/store.ts";
import { backupsAmong, controllerOwnerName } from "../model/backup/schedule.ts";
import {
  credentialProblem,
  endpointProblem,
  parseS3Address,
  regionProblem,
  type S3Settings,
  s3AddressRule,
} from "../spec/settings/backups.ts";
import { readInput } from "./input/file.ts";
import { referenceReader } from "./input/references.ts";
import { note, printable } from "./output/output.ts";

export interface BackupSource {
  readonly name: string;
  /** Returns the decrypted content. It can be called again, and throws before its end if the backup is not whole. */
  open(): AsyncIterable<Uint8Array>;
}

export function passphrase(): string {
  const value = process.env.KEELSON_PASSPHRASE;
  if (!value)
    throw new KeelsonError(
      "invalid",
      "KEELSON_PASSPHRASE is not set",
      "A backup holds the cluster's keys, so it is always encrypted with that.",
    );
  return value;
}

/** Returns the first of these variables that is set. */
function variable(problemOf: (value: string) => string | undefined, ...names: string[]): string | undefined {
  const name = names.find((each) => process.env[each]);
  const value = name && process.env[name];
  const problem = value && problemOf(value);
  if (problem) throw new KeelsonError("invalid", `${name}: ${problem}`);
  return value;
}

/** There may be no home and no cluster file left, so these come from the variables that AWS's own tools read. */
function s3FromEnvironment(): S3Settings {
  const accessKeyId = variable(credentialProblem, "AWS_ACCESS_KEY_ID");
  const secretAccessKey = variable(credentialProblem, "AWS_SECRET_ACCESS_KEY");
  if (!accessKeyId || !secretAccessKey)
    throw new KeelsonError(
      "invalid",
      "an s3:// address needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
      "Export them, with AWS_ENDPOINT_URL for a server that is not Amazon's.",
    );
  const { AWS_CA_BUNDLE: bundle, KEELSON_S3_PATH_STYLE: style } = process.env;
  return {
    accessKeyId,
    secretAccessKey,
    sessionToken: variable(credentialProblem, "AWS_SESSION_TOKEN"),
    endpoint: variable(endpointProblem, "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
    region: variable(regionProblem, "AWS_REGION", "AWS_DEFAULT_REGION"),
    pathStyle: style ? style !== "false" : undefined,
    ca: bundle ? referenceReader((path) => path)({ file: bundle }) : undefined,
  };
}

export const isInS3 = (place: string): boolean => /^s3:/i.test(place);

export const isPlace = (word: string): boolean => isInS3(word) || word.includes("/");

/** `place` is a folder or an S3 path. */
export function storeOf(place: string): BackupStore {
  if (!isInS3(place)) return storeAt({ to: place });
  if (!parseS3Address(place)) throw new KeelsonError("invalid", "that is not an S3 address", s3AddressRule);
  return storeAt({ to: place, s3: s3FromEnvironment() });
}

/** It does not choose between clusters. One that is new, with the name of one that was lost, has the newest backup. */
async function newestIn(store: BackupStore, place: string, of: "cluster" | "controller"): Promise<string> {
  const all = backupsAmong(await store.list(""));
  const found = all.filter(({ owner }) => (owner === controllerOwnerName) === (of === "controller"));
  const [newest] = found;
  if (!newest) throw new KeelsonError("not-found", `${place} holds no scheduled backup of a ${of}`);
  if (found.some(({ owner, id }) => owner !== newest.owner || id !== newest.id))
    throw new KeelsonError(
      "invalid",
      `${place} holds backups of more than one ${of}`,
      `Choose one of those that \`keelson backups ${place}\` lists, such as ${store.addressOf(newest.name)}.`,
    );
  note(printable(`The newest backup there is ${store.addressOf(newest.name)}.`));
  return newest.name;
}

async function locate(place: string, of: "cluster" | "controller"): Promise<{ store: BackupStore; file: string }> {
  const store = storeOf(place);
  const { bucket, path = "" } = parseS3Address(place) ?? {};
  const file = path.slice(path.lastIndexOf("/") + 1);
  if (file && !place.endsWith("/")) {
    const parent = storeOf(`s3://${bucket}/${path.slice(0, -file.length)}`);
    // Credentials that may only read one object cannot list it.
    const isObject =
      file.endsWith(".backup") || (await parent.list(file).catch(() => [])).some(({ name }) => name === file);
    if (isObject) return { store: parent, file };
  }
  return { store, file: await newestIn(store, place, of) };
}

export async function backupSource(place: string, of: "cluster" | "controller" = "cluster"): Promise<BackupSource> {
  const secret = passphrase();
  if (place === "-") throw new KeelsonError("invalid", "a backup is read twice, so it must be a file");
  if (!isInS3(place) && !isDirectory(place))
    return { name: place, open: () => decryptBackup(readInput(place), secret, place) };
  const { store, file } = await locate(place, of);
  const name = store.addressOf(file);
  return { name, open: () => decryptBackup(store.read(file), secret, name) };
}

/** Whatever keeps a path from being looked at is told when it is read. */
function isDirectory(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
