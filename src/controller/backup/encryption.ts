/**
 * A backup file: a line with its format, a 16-byte salt, and then sealed records. The key is scrypt of the
 * passphrase. Each record is AES-256-GCM with its number as the nonce, marked if it is the last, so that none can be
 * altered, moved or cut off unnoticed. The first is empty, and tells a wrong passphrase from a damaged file.
 */
import { createCipheriv, createDecipheriv, randomBytes, scryptSync } from "node:crypto";
import { KeelsonError } from "../../basics/errors.ts";
import { ByteReader } from "../../system/byte-reader.ts";

const prefix = "keelson-backup ";
/** Format 2 holds more than format 1, which a Keelson that knew only that would drop without a word. */
const magic = `${prefix}2\n`;
const readable = [`${prefix}1\n`, magic];
const saltBytes = 16;
const tagBytes = 16;
const recordBytes = 1024 * 1024;

function keyOf(passphrase: string, salt: Uint8Array): Buffer {
  return scryptSync(passphrase.normalize(), salt, 32, { N: 2 ** 17, r: 8, p: 1, maxmem: 256 * 1024 * 1024 });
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

export async function* encryptBackup(content: AsyncIterable<Uint8Array>, passphrase: string): AsyncGenerator<Buffer> {
  const salt = randomBytes(saltBytes);
  const reader = new ByteReader(content);
  const key = keyOf(passphrase, salt);
  yield Buffer.concat([Buffer.from(magic), salt]);
  for (let number = 0, last = false; !last; number++) {
    const plain = await reader.bytes(number === 0 ? 0 : recordBytes);
    last = number > 0 && (await reader.atEnd());
    const cipher = createCipheriv("aes-256-gcm", key, nonceOf(number, last));
    yield Buffer.concat([cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
  }
}

export async function* decryptBackup(
  content: AsyncIterable<Uint8Array>,
  passphrase: string,
  file: string,
): AsyncGenerator<Buffer> {
  const reader = new ByteReader(content);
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
  const key = keyOf(passphrase, await reader.bytes(saltBytes));
  for (let number = 0, last = false; !last; number++) {
    const record = await reader.bytes(tagBytes + (number === 0 ? 0 : recordBytes));
    if (record.length < tagBytes) throw damaged;
    last = number > 0 && (await reader.atEnd());
    const decipher = createDecipheriv("aes-256-gcm", key, nonceOf(number, last)).setAuthTag(record.subarray(-tagBytes));
    const plain = decipher.update(record.subarray(0, -tagBytes));
    try {
      decipher.final();
    } catch {
      throw number === 0
        ? new KeelsonError("invalid", `the passphrase does not open ${file}`, "Check KEELSON_PASSPHRASE.")
        : damaged;
    }
    yield plain;
  }
}
