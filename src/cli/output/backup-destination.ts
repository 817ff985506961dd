import { KeelsonError } from "../../basics/errors.ts";
import { isBackup } from "../../controller/backup/encryption.ts";
import { readInput } from "../input/file.ts";
import { type Consent, type Destination, destinationOf, inspectOutput } from "./file.ts";

/** A backup replaces nothing but an older backup, and that only with consent. */
export async function backupDestinationOf(file: string, consent: Consent): Promise<Destination> {
  if (file !== "-" && inspectOutput(file)?.size && !(await isBackup(readInput(file))))
    throw new KeelsonError("refused", `${file} exists and is not a backup`, "Choose another name.");
  return destinationOf(file, consent);
}
