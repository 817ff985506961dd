/**
 * The folder of the controller's home that holds one cluster's snapshots, compressed and sealed under the store's key.
 * `NAME.header` says what a snapshot is and has its keys. `NAME.state` is the snapshot, and appears last and whole.
 */
import { createHash, randomBytes } from "node:crypto";
import { createReadStream, createWriteStream, existsSync, mkdirSync, readdirSync, statSync } from "node:fs";
import { rename, rm, statfs } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { createGunzip, createGzip } from "node:zlib";
import { KeelsonError } from "../../basics/errors.ts";
import { stampOf, timeOf } from "../../model/backup/entries.ts";
import { type BackupHeader, parseHeader } from "../../model/backup/header.ts";
import type { HeldSnapshot } from "../../model/backup/thinning.ts";
import type { Blob } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import type { Keyring } from "../../store/keyring.ts";
import { pipeToFile, readIfPresent, syncDirectory, writeAtomically } from "../../system/files.ts";
import type { Dependencies } from "../dependencies.ts";
import { decryptBackup, encryptBackup } from "./encryption.ts";

export type ShelfNeeds = Pick<Dependencies, "clusterFiles" | "keyring">;

/** A snapshot that has been received, and is in a file of its own until it is kept or discarded. */
export interface Received {
  readonly blob: Blob;
  readonly file: string;
  read(): AsyncIterable<Uint8Array>;
  discard(): Promise<void>;
}

/** A file that is being received has this in its name, so what an earlier controller left can be told from it. */
const incoming = `incoming-${randomBytes(4).toString("hex")}`;
/** A machine keeps eight snapshots of upgrades. */
const upgradeHeadersKept = 16;

/** A failure also ends the last stream, and so reaches its reader. */
const ignore = (): void => undefined;

export class Shelf {
  private readonly directory: string;
  private readonly keyring: Keyring;
  private readonly uuid: string;

  constructor(
    { clusterFiles, keyring }: ShelfNeeds,
    private readonly state: State,
  ) {
    this.uuid = state.cluster.uuid;
    this.directory = join(clusterFiles.directoryOf(this.uuid), "snapshots");
    this.keyring = keyring;
  }

  /** Lists the snapshots, with the oldest first. */
  list(): HeldSnapshot[] {
    return this.files().flatMap((file) => {
      const [, name, stamp = "", label] = /^(home-(\w+)(?:-([a-z-]+))?)\.state$/.exec(file) ?? [];
      const at = timeOf(stamp);
      const stats = statSync(this.pathOf(file), { throwIfNoEntry: false });
      return name && at !== undefined && stats ? [{ name, at, bytes: stats.size, label }] : [];
    });
  }

  async freeBytes(): Promise<number> {
    this.prepare();
    const { bavail, bsize } = await statfs(this.directory);
    return bavail * bsize;
  }

  async receive(content: AsyncIterable<Uint8Array>): Promise<Received> {
    this.prepare();
    const file = `${incoming}-${randomBytes(4).toString("hex")}`;
    const discard = (): Promise<void> => rm(this.pathOf(file), { force: true });
    const hash = createHash("sha256");
    let size = 0;
    const measured = async function* (): AsyncGenerator<Uint8Array> {
      for await (const chunk of content) {
        hash.update(chunk);
        size += chunk.length;
        yield chunk;
      }
    };
    const compressed = pipeline(measured(), createGzip({ level: 1, chunkSize: 256 * 1024 }), ignore);
    try {
      const output = createWriteStream(this.pathOf(file), { flags: "wx", mode: 0o600, flush: true });
      await pipeToFile(encryptBackup(compressed.on("error", ignore), this.secret), output);
    } catch (error) {
      compressed.destroy();
      await discard();
      throw error;
    }
    return { blob: { sha256: hash.digest("hex"), size }, file, read: () => this.unseal(file), discard };
  }

  /** Returns the name under which the snapshot is kept. */
  async keep({ file }: Received, header: BackupHeader, at: number, label?: string): Promise<string> {
    const name = `home-${stampOf(at)}${label ? `-${label}` : ""}`;
    await this.writeHeader(name, header);
    await rename(this.pathOf(file), this.pathOf(`${name}.state`));
    await syncDirectory(this.directory);
    return name;
  }

  read(name: string): AsyncIterable<Uint8Array> {
    return this.unseal(`${name}.state`);
  }

  header(name: string): BackupHeader | undefined {
    const sealed = readIfPresent(this.pathOf(`${name}.header`));
    if (sealed === undefined) return;
    if (!this.keyring.opens(sealed, this.placeOf(name)))
      throw new KeelsonError("invalid", `${this.pathOf(`${name}.header`)} is damaged`, "Use another snapshot.");
    return parseHeader(this.keyring.open(sealed, this.placeOf(name)));
  }

  async writeHeader(name: string, header: BackupHeader): Promise<void> {
    this.prepare();
    await writeAtomically(this.pathOf(`${name}.header`), this.keyring.seal(JSON.stringify(header), this.placeOf(name)));
  }

  async remove(name: string): Promise<void> {
    for (const suffix of [".state", ".header"]) await rm(this.pathOf(name + suffix), { force: true });
  }

  /** Removes what a crash has left, and the headers of upgrades whose snapshots have long gone. */
  async sweep(): Promise<void> {
    const files = this.files();
    const newest = this.list().at(-1)?.name ?? "";
    const isLeftOver = (file: string): boolean =>
      file.startsWith("incoming-")
        ? !file.startsWith(incoming)
        : file.startsWith("home-") && file < newest && !files.includes(file.replace(/\.header$/, ".state"));
    const timeOfFile = (file: string): number => statSync(this.pathOf(file)).mtimeMs;
    const upgrades = files.filter((file) => file.startsWith("upgrade-")).sort((a, b) => timeOfFile(b) - timeOfFile(a));
    for (const file of [...files.filter(isLeftOver), ...upgrades.slice(upgradeHeadersKept)])
      await rm(this.pathOf(file), { force: true });
  }

  /** A cluster's directory is removed with it, and must not be made again afterwards. */
  private prepare(): void {
    const { life, name } = this.state.cluster;
    if (life !== "alive" && !existsSync(this.directory)) throw new KeelsonError("refused", `${name} is being removed`);
    mkdirSync(this.directory, { recursive: true, mode: 0o700 });
  }

  private async *unseal(file: string): AsyncGenerator<Uint8Array> {
    const path = this.pathOf(file);
    const compressed = decryptBackup(createReadStream(path), this.secret, path);
    yield* pipeline(compressed, createGunzip({ chunkSize: 256 * 1024 }), ignore);
  }

  private get secret(): { key: string } {
    return { key: this.keyring.derive("snapshots", this.uuid) };
  }

  private files(): string[] {
    return existsSync(this.directory) ? readdirSync(this.directory).sort() : [];
  }

  private pathOf(file: string): string {
    return join(this.directory, file);
  }

  private placeOf(name: string): string {
    return `${this.uuid}/snapshots/${name}`;
  }
}
