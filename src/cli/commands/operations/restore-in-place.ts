/** `restore --in-place`. The controller does the work, so the command may be ended at any time and typed again. */

import { existsSync } from "node:fs";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { KeelsonError } from "../../../basics/errors.ts";
import { readBackup } from "../../../controller/backup/archive.ts";
import { damagedBackup } from "../../../model/backup/header.ts";
import type { Plan } from "../../../model/plan/plan.ts";
import { type ClusterStatus, isAway, isUnderWay, type MachineSummary } from "../../../model/status/status.ts";
import { transfer } from "../../../rpc/dial.ts";
import { ByteReader } from "../../../system/byte-reader.ts";
import { backupSource, isInS3 } from "../../backup-source.ts";
import { type ChangeOptions, commit, finish, secondsTaken, timeTaken } from "../../confirm-plan.ts";
import { connectFor, type Link } from "../../connect.ts";
import { note, print, printable } from "../../output/output.ts";
import { type Goal, waitFor } from "../../wait.ts";

export interface InPlaceOptions extends ChangeOptions {
  readonly inPlace?: boolean;
  readonly onto?: string;
  readonly snapshot?: string;
}

/** This says which cluster is to be restored, and how the controller gets the snapshot. */
interface Subject {
  readonly cluster: string;
  readonly query: Readonly<Record<string, string>>;
  body(isPlan: boolean): AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

/** The whole file is checked first. Only its header and its snapshot are sent. */
async function backupFile(file: string): Promise<Subject> {
  if (!isInS3(file) && !existsSync(file))
    throw new KeelsonError(
      "invalid",
      `there is no file ${file}`,
      "Give a backup file, or a cluster's name and --snapshot with one that `keelson backups` lists.",
    );
  const source = await backupSource(file);
  const whole = new ByteReader(source.open());
  const { header } = await readBackup(whole.take(Number.POSITIVE_INFINITY));
  for await (const _ of whole.take(Number.POSITIVE_INFINITY));
  const { name } = Object(header.spec);
  if (typeof name !== "string") throw damagedBackup();
  if (header.volumes?.length)
    note("! A restore in place leaves the volumes as they are, and uses none of the backup's.");
  return {
    cluster: name,
    query: { file: source.name },
    async *body(isPlan) {
      yield Buffer.from(`${JSON.stringify(header)}\n`);
      if (isPlan) return;
      const opened = await readBackup(source.open());
      try {
        yield* opened.snapshot;
      } finally {
        await opened.close();
      }
    },
  };
}

const awayIn = ({ machines }: ClusterStatus): MachineSummary[] => machines.filter(({ state }) => isAway(state));

/** A cluster cannot be ready while a machine is away, and the restore has succeeded all the same. */
const restored: Goal = {
  words: "restored",
  isReached: (status) =>
    status !== null &&
    !isUnderWay(status.restore) &&
    (status.restore?.stage === "refused" || status.platformReady || awayIn(status).length > 0),
  // It has usually failed already, so only what stays blocked once the members have stopped ends the wait.
  despiteFaults: true,
  stuck({ state, restore }) {
    if (state !== "failed") return;
    if (restore?.stage === "done") return { after: 5000, hint: "Its state has been restored." };
    if (restore?.stage === "loading" || restore?.stage === "joining")
      return { after: 45_000, hint: "The restore goes on once that is mended." };
  },
};

function planAndBegin({ credentials }: Link, subject: Subject, options: InPlaceOptions): Promise<Plan> {
  return commit(options, async ({ dryRun = false, confirmed = [], expect }) => {
    const query = new URLSearchParams({ ...subject.query, dryRun: `${dryRun}`, ...(expect && { expect }) });
    for (const confirmation of confirmed) query.append("confirmed", confirmation);
    const path = `/clusters/${encodeURIComponent(subject.cluster)}/restore?${query}`;
    return (await json(await transfer(credentials, path, Readable.from(subject.body(dryRun))))) as Plan;
  });
}

function printOutcome(status: ClusterStatus, { changes }: Plan, options: InPlaceOptions): Promise<void> {
  const { name, state, restore } = status;
  if (restore?.stage === "refused") throw new KeelsonError("refused", restore.message, restore.hint);
  const saved = restore?.saved;
  if (saved) note(`To undo this, run \`keelson restore ${name} --in-place --snapshot ${saved}\`.`);
  const away = awayIn(status);
  for (const machine of away) note(printable(`! ${machine.name}: ${machine.message}. ${machine.hint}`));
  const standing = away.length > 0 ? ". It is ready once those machines are back or replaced" : `, and is ${state}`;
  const result = { name, state, changes, seconds: secondsTaken(), saved };
  return print(options, result, () => `${name} was restored in ${timeTaken()}${standing}.`);
}

export async function restoreInPlace(target: string, options: InPlaceOptions): Promise<void> {
  const { inPlace, onto, snapshot } = options;
  if (!inPlace)
    throw new KeelsonError("invalid", "--snapshot needs --in-place", "A snapshot cannot make a new cluster.");
  if (onto !== undefined) throw new KeelsonError("invalid", "--in-place keeps the machines, so it takes no --onto");
  const subject =
    snapshot === undefined ? await backupFile(target) : { cluster: target, query: { snapshot }, body: () => [] };
  const { cluster } = subject;
  const link = await connectFor(cluster);
  const plan = await planAndBegin(link, subject, options);
  if (!options.wait) return finish(link, options, plan);
  const status = await waitFor(link, cluster, restored, options.timeout);
  if (status) await printOutcome(status, plan, options);
}
