import { createCipheriv, createDecipheriv, createHmac, randomBytes } from "node:crypto";
import { dirname } from "node:path";
import { KeelsonError } from "../basics/errors.ts";
import { readIfPresent, syncDirectory, writeAtomically } from "../system/files.ts";
import { lostStore } from "../system/lost-store.ts";

const prefix = "sealed1:";

/** A sealed value did not open. One that has been altered looks just the same. */
export class WrongKey extends KeelsonError {
  constructor() {
    super("failed", "the store's key does not open the store", "Put back the store.key that was made with this store.");
  }
}

/** Encrypts the store's secrets with a key that is kept outside the database. */
export class Keyring {
  private readonly key: Buffer;

  constructor(private readonly root: Uint8Array) {
    this.key = Buffer.from(this.derive("seal"), "base64url");
  }

  /** A secret that is the same for the same purpose, and so needs no storing. */
  derive(...purpose: string[]): string {
    return createHmac("sha256", this.root).update(JSON.stringify(purpose)).digest("base64url");
  }

  /** Returns the key as its file has it. It is only for a backup, which is encrypted. */
  exportKey(): string {
    return Buffer.from(this.root).toString("base64");
  }

  /** `place` is authenticated, so that a value copied into another row does not open. */
  seal(text: string, place: string): string {
    return prefix + this.sealBytes(Buffer.from(text), place).toString("base64");
  }

  open(sealed: string, place: string): string {
    return this.openBytes(Buffer.from(sealed.slice(prefix.length), "base64"), place).toString();
  }

  opens(sealed: string, place: string): boolean {
    try {
      this.open(sealed, place);
      return true;
    } catch {
      return false;
    }
  }

  sealBytes(plain: Uint8Array, place: string): Buffer {
    const nonce = randomBytes(12);
    const cipher = createCipheriv("aes-256-gcm", this.key, nonce).setAAD(Buffer.from(place));
    const body = [cipher.update(plain), cipher.final()];
    return Buffer.concat([nonce, cipher.getAuthTag(), ...body]);
  }

  openBytes(bytes: Buffer, place: string): Buffer {
    try {
      const decipher = createDecipheriv("aes-256-gcm", this.key, bytes.subarray(0, 12), { authTagLength: 16 });
      decipher.setAAD(Buffer.from(place)).setAuthTag(bytes.subarray(12, 28));
      return Buffer.concat([decipher.update(bytes.subarray(28)), decipher.final()]);
    } catch {
      throw new WrongKey();
    }
  }
}

/** A new key is made only for a new store: with any other, the secrets in an old one would be lost for good. */
export async function loadKeyring(keyPath: string, storeExists: boolean): Promise<Keyring> {
  let key = readIfPresent(keyPath)?.trim();
  if (!key) {
    if (storeExists) {
      throw lostStore(
        `${keyPath} is ${key === undefined ? "missing" : "empty"}, and the store cannot be read without it`,
        "Put it back, or copy it from another of this store's controllers.",
      );
    }
    key = randomBytes(32).toString("base64");
    await writeAtomically(keyPath, `${key}\n`);
    await syncDirectory(dirname(keyPath));
  }
  return new Keyring(Buffer.from(key, "base64"));
}
