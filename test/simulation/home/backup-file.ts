/**
 * The user backs up onto a file that exists. At every moment it holds all of its old content, or, with the user's
 * consent, all of the new. The content stands in for an encrypted backup, whose key alone would cost as much as a seed.
 */
import assert from "node:assert/strict";
import { readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { KeelsonError } from "../../../src/basics/errors.ts";
import { backupDestinationOf } from "../../../src/cli/output/backup-destination.ts";
import { writeOutput } from "../../../src/cli/output/file.ts";

const olderBackup = "keelson-backup 2\nall that the cluster held yesterday\n";
/** Each record is more than a file's stream buffers, so it is on the disk before the next is asked for. */
const records = ["keelson-backup 2\n", "a", "b", "c"].map((start) => start.padEnd(100_000, "."));

/** Runs the command's own steps for its file. `beforeRecord` may break off the transfer. Returns the error's code, if any. */
async function backUp(file: string, yes: boolean, beforeRecord: (index: number) => void) {
  async function* content() {
    for (const [index, record] of records.entries()) {
      beforeRecord(index);
      yield record;
    }
  }
  try {
    await writeOutput(await backupDestinationOf(file, { yes }), content(), 0o600);
  } catch (error) {
    if (!(error instanceof KeelsonError)) throw error;
    return error.code;
  }
}

export async function backUpOverAFile(world, choose, directory: string) {
  const target = join(directory, "sim.backup");
  const link = join(directory, "latest");
  const old = choose([olderBackup, olderBackup, "the user's notes\n"]);
  writeFileSync(target, old);
  symlinkSync(target, link);
  const file = choose([target, link]);

  // The user tries again, until a command that has consent runs to its end.
  for (;;) {
    const yes = choose([true, false]);
    const breaksAt = choose([...records.keys(), undefined, undefined]);
    let wasExposed = false;
    const code = await backUp(file, yes, (index) => {
      // A command that was killed now would leave the file as it is.
      wasExposed ||= readFileSync(target, "utf8") !== old;
      if (index !== breaksAt) return;
      world.controllerProcess.kill();
      throw new KeelsonError("failed", "the controller broke off the backup");
    });

    const content = readFileSync(target, "utf8");
    const isReplaced = content === records.join("");
    assert.ok(!wasExposed && (isReplaced || content === old), "a file held neither its old content nor a whole backup");
    assert.ok(!isReplaced || old === olderBackup, "a file that was no backup was replaced");
    assert.ok(!isReplaced || yes, "a backup was replaced without consent");
    assert.equal(isReplaced, code === undefined, "the command's result does not say what became of the file");
    assert.deepEqual(readdirSync(directory).sort(), ["latest", "sim.backup"], "a backup left a file behind");
    if (yes && breaksAt === undefined) return assert.equal(code, old === olderBackup ? undefined : "refused");
    await world.ready();
  }
}
