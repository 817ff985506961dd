import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import type { System } from "../../host/system.ts";
import type { Blob } from "../../model/state/entities.ts";
import { Mutex } from "../../system/concurrency.ts";
import { run } from "../../system/processes/run.ts";
import { save } from "../real-system.ts";

interface Unpacked {
  /** The digest is empty while the files are being changed. */
  readonly sha256: string;
  readonly paths: readonly string[];
  /** The agent has put these among the charm's own files. */
  readonly added?: readonly string[];
}

/** All that a machine keeps of one unit of a user's charm. It lasts until the unit has gone. */
export class UnitDirectory {
  /** The unit's own copy of its charm. What the charm writes there is kept across upgrades. */
  readonly charm: string;
  private readonly writer = new Mutex();

  constructor(
    readonly path: string,
    private readonly system: Pick<System, "read" | "write" | "install">,
  ) {
    this.charm = join(path, "charm");
  }

  read<T>(name: string): T | undefined {
    const text = this.system.read(join(this.path, `${name}.json`));
    return text === undefined ? undefined : (JSON.parse(text) as T);
  }

  write(name: string, value: unknown): Promise<void> {
    return this.system.write(join(this.path, `${name}.json`), JSON.stringify(value), 0o600);
  }

  services(): string[] {
    return this.read<string[]>("services") ?? [];
  }

  addService(name: string): Promise<void> {
    return this.writer.run(() => this.write("services", [...this.services(), name]));
  }

  /** The charm may have changed or moved its copy, and then gets a new one. Its services' users may read it, as in Juju. */
  async fetchResource(name: string, filename: string, blob: Blob): Promise<string> {
    const path = join(this.path, "resources", name, filename);
    await this.system.install(blob, path, { isPublic: true });
    return path;
  }

  /** The files that the charm came with. */
  paths(): readonly string[] {
    return this.read<Unpacked>("unpacked")?.paths ?? [];
  }

  /** Notes a file that is about to be put among the charm's, so that an upgrade takes it away. Returns its full path. */
  async add(path: string): Promise<string> {
    const unpacked = this.read<Unpacked>("unpacked");
    const added = unpacked?.added ?? [];
    if (unpacked && !added.includes(path)) await this.write("unpacked", { ...unpacked, added: [...added, path] });
    return join(this.charm, path);
  }

  async install(archive: Blob, download: (blob: Blob) => Promise<Readable>): Promise<void> {
    const { sha256, paths: own = [], added = [] } = this.read<Unpacked>("unpacked") ?? {};
    if (sha256 === archive.sha256) return;
    const old = [...own, ...added];
    const { unpack, withCharm } = await import("../../artifacts/charm-archive.ts");
    const file = join(this.path, "archive");
    await save(await download(archive), archive, file);
    await withCharm(file, async (entries) => {
      const paths = entries.map(({ path }) => path);
      await this.write("unpacked", { sha256: "", paths: [...new Set([...old, ...paths])] });
      for (const path of old) await rm(join(this.charm, path), { force: true, recursive: true }).catch(() => undefined);
      await unpack(entries, this.charm);
      // An operator has no `sync`, and no disk that outlasts a power cut.
      await run(["sync", "--file-system", this.charm], { mayFail: true });
      await this.write("unpacked", { sha256: archive.sha256, paths });
    });
    await rm(file);
  }
}
