/** Each takes out one of the defences of the user's files, to show that the simulation notices. */
import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { vi } from "vitest";
import * as question from "../../../src/cli/input/confirm.ts";
import * as outputFile from "../../../src/cli/output/file.ts";
import * as encryption from "../../../src/controller/backup/encryption.ts";
import * as lostStore from "../../../src/system/lost-store.ts";

export const withoutHomeMend = {
  /** A home with no store is always taken for a new one. */
  memoryOfStore: () => vi.spyOn(lostStore, "hasHadStore").mockReturnValue(false),

  /** Nobody is asked before a file is replaced. */
  consent: () => vi.spyOn(question, "confirm").mockResolvedValue(),

  /** Every file is taken for an older backup. */
  lookingAtFile: () => vi.spyOn(encryption, "isBackup").mockResolvedValue(true),

  /** The backup goes straight into the file that the user named. */
  temporaryFile: () =>
    vi
      .spyOn(outputFile, "writeOutput")
      .mockImplementation(({ file }, content) => pipeline(content, createWriteStream(file))),
};
