/**
 * A backup file: a line with its format, a 16-byte salt, and then sealed records. The key is scrypt of the
 * passphrase. Each record is AES-256-GCM with its number as the nonce, marked if it is the last, so that none can be
 * altered, moved or cut off unnoticed. The first is empty, and tells a wrong passphrase from a damaged file.
 */
import { createCipheriv, createDecipheriv, createHmac, randomBytes, scrypt } from "node:crypto";
import { KeelsonError } from "../../basics/errors.ts";
import { ByteReader } from "../../system/byte-reader.ts";

const prefix = "keelson-backup ";
/** Each format holds more than the one before, which a Keelson that knew only that would drop without a word. */
const magic = `${prefix}4\n`;
const readable = [`${prefix}1\n`, `${prefix}2\n`, `${prefix}3\n`, magic];
const saltBytes = 16;
const tagBytes = 16;
const recordBytes = 1024 * 1024;

/** This is a user's passphrase, or a random key of the controller's, which needs no stretching. */
export type BackupSecret = string | { readonly key: string };

export class WrongPassphrase extends KeelsonError {
  constructor(file: string) {
    super("invalid", `the passphrase does not open ${file}`, "Check KEELSON_PASSPHRASE.");
  }
}

async function keyOf(secret: BackupSecret, salt: Uint8Array): Promise<Buffer> {
  if (typeof secret !== "string") return createHmac("sha256", secret.key).update(salt).digest();
  const cost = { N: 2 ** 17, r: 8, p: 1, maxmem: 256 * 1024 * 1024 };
  return new Promise((resolve, reject) =>
    scrypt(secret.normalize(), salt, 32, cost, (error, key) => (error ? reject(error) : resolve(key))),
  );
}

function nonceOf(number: number, last: boolean): Buffer {
  const nonce = Buffer.alloc(12);
  nonce.writeUInt32BE(number, 0);
  nonce[11] = Number(last);
  return nonce;
}

export async function isBackup(content: AsyncIterable<Uint8Array>): Promise<boolean> {
  return (await new ByteReader(content).bytes(prefix.length)).toString() === prefix;
}

export async function* encryptBackup(content: AsyncIterable<Uint8Array>, secret: BackupSecret): AsyncGenerator<Buffer> {
  const salt = randomBytes(saltBytes);
  const reader = new ByteReader(content);
  try {
    const key = await keyOf(secret, salt);
    yield Buffer.concat([Buffer.from(magic), salt]);
    for (let number = 0, last = false; !last; number++) {
      const plain = await reader.bytes(number === 0 ? 0 : recordBytes);
      last = number > 0 && (await reader.atEnd());
      const cipher = createCipheriv("aes-256-gcm", key, nonceOf(number, last));
      yield Buffer.concat([cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
    }
  } finally {
    await reader.close();
  }
}

async function* openRecords(reader: ByteReader, secret: BackupSecret, file: string): AsyncGenerator<Buffer> {
  const damaged = new KeelsonError("invalid", `${file} is cut short or damaged`, "Use another copy of it.");
  const heading = (await reader.bytes(magic.length)).toString();
  if (heading.length > 0 && heading.length < magic.length && readable.some((each) => each.startsWith(heading)))
    throw damaged;
  if (!readable.includes(heading)) {
    throw new KeelsonError(
      "invalid",
      `${file} is ${heading.startsWith(prefix) ? "a backup from a newer Keelson" : "not a Keelson backup"}`,
    );
  }
  const key = await keyOf(secret, await reader.bytes(saltBytes));
  for (let number = 0, last = false; !last; number++) {
    const record = await reader.bytes(tagBytes + (number === 0 ? 0 : recordBytes));
    if (record.length < tagBytes) throw damaged;
    last = number > 0 && (await reader.atEnd());
    const decipher = createDecipheriv("aes-256-gcm", key, nonceOf(number, last)).setAuthTag(record.subarray(-tagBytes));
    const plain = decipher.update(record.subarray(0, -tagBytes));
    try {
      decipher.final();
    } catch {
      throw number === 0 && typeof secret === "string" ? new WrongPassphrase(file) : damaged;
    }
    yield plain;
  }
}

export async function* decryptBackup(
  content: AsyncIterable<Uint8Array>,
  secret: BackupSecret,
  file: string,
): AsyncGenerator<Buffer> {
  const reader = new ByteReader(content);
  try {
    yield* openRecords(reader, secret, file);
  } finally {
    await reader.close();
  }
}
