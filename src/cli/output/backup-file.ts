import { KeelsonError } from "../../basics/errors.ts";
import { encryptBackup } from "../../controller/backup/encryption.ts";
import { type Destination, writeOutput } from "./file.ts";

/** A download that fails has lost the reason on the way, so `hint` says where to find it. */
export async function* received(response: AsyncIterable<Uint8Array>, hint: string): AsyncGenerator<Uint8Array> {
  try {
    yield* response;
  } catch {
    throw new KeelsonError("failed", "the controller broke off the backup", hint);
  }
}

/** Encrypts a backup's content into its file, and returns the file's size. */
export async function writeBackup(
  destination: Destination,
  content: AsyncIterable<Uint8Array>,
  passphrase: string,
): Promise<number> {
  let bytes = 0;
  const encrypted = async function* (): AsyncGenerator<Uint8Array> {
    for await (const record of encryptBackup(content, passphrase)) {
      bytes += record.length;
      yield record;
    }
  };
  await writeOutput(destination, encrypted(), 0o600);
  return bytes;
}
