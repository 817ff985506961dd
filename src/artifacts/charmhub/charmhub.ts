/** Charms and their resources from Charmhub, by way of the cache, which also answers when Charmhub cannot be reached. */
import { readdir, readFile, rename, stat } from "node:fs/promises";
import { join } from "node:path";
import { KeelsonError } from "../../basics/errors.ts";
import { chooseBase, describeOrigin, isAsWritten } from "../../model/charm-meta/charm-origin.ts";
import { maxResourceBytes, resourceTooLarge } from "../../model/state/budgets.ts";
import { sha256 } from "../../system/digest.ts";
import { withLock } from "../../system/file-lock.ts";
import { sha256OfFile, writeAtomically } from "../../system/files.ts";
import { charmLimits, tooLarge } from "../charm-archive.ts";
import { download, type Progress } from "../download.ts";
import { throughMirror } from "../upstream/mirror.ts";
import { findRelease, type Release, type ReleaseWish, type StoreResource } from "./find-release.ts";
import { ask, type StoreDownload, Unreachable } from "./refresh-api.ts";

const publicStore = "https://api.charmhub.io";
/** When the cache has an answer, a network that drops packets is not waited for any longer than this. */
const patience = 5000;

export interface CharmhubSettings {
  readonly cache: string;
  /** This is `CHARMHUB_URL`. */
  readonly charmhub?: string;
  /** This is `KEELSON_MIRROR`, which stands in for the public store alone. */
  readonly mirror?: string;
}

export interface FoundRelease extends Release {
  /** This says why the release is the cache's, and may not be the channel's newest. */
  readonly warning?: string;
}

function checkedUrl(url: string): string {
  if (!/^https?:\/\/./.test(url) || !URL.canParse(url))
    throw new KeelsonError("invalid", "CHARMHUB_URL must be an http:// or https:// URL");
  // Every user of a cluster can read the address.
  if (new URL(url).username || new URL(url).password || /[?#]/.test(url))
    throw new KeelsonError("invalid", "CHARMHUB_URL must have no user name, password, query or fragment");
  return url.replace(/\/+$/, "");
}

function suits({ origin, resources }: Release, wish: ReleaseWish): boolean {
  const hasResource = ([name, revision]: [string, number]): boolean =>
    resources.some((each) => each.name === name && each.revision === revision);
  return (
    isAsWritten(origin, wish) &&
    wish.architectures.every((each) => origin.architectures.includes(each)) &&
    Object.entries(wish.resourceRevisions ?? {}).every(hasResource)
  );
}

export class Charmhub {
  private readonly directory: string;

  constructor(private readonly settings: CharmhubSettings) {
    this.directory = join(settings.cache, "charmhub");
  }

  /** The address at which the store's API is called. */
  get url(): string {
    const { charmhub, mirror } = this.settings;
    return charmhub ? checkedUrl(charmhub) : throughMirror(mirror, publicStore);
  }

  async find(wish: ReleaseWish, signal: AbortSignal): Promise<FoundRelease> {
    const { url } = this;
    const cached = await this.recall(wish);
    const deadline = cached ? AbortSignal.any([signal, AbortSignal.timeout(patience)]) : signal;
    try {
      return await findRelease((question) => ask(url, question, deadline), wish);
    } catch (error) {
      signal.throwIfAborted();
      if (!cached || !(error instanceof Unreachable)) throw error;
      return { ...cached, warning: `Charmhub did not answer, so this is the cache's ${describeOrigin(cached.origin)}` };
    }
  }

  /** Returns the path of the charm's archive, and notes the release for when there is no network. */
  async fetchCharm(
    { origin, download: file, resources }: Release,
    wish: ReleaseWish,
    progress: Progress,
  ): Promise<string> {
    if (file.size > charmLimits.packed) throw tooLarge("packed");
    const path = await this.fetchFile(file, `${origin.name} revision ${origin.revision}`, progress);
    const note = { origin, download: file, resources };
    // A wish for a revision has a note of its own, so that it is never taken for what the channel holds.
    const key = [origin.channel, origin.base, origin.architectures[0], wish.revision, wish.resourceRevisions ?? {}];
    const kind = wish.revision === undefined ? "channel" : "revision";
    const place = join(this.notesOf(origin.name), `${kind}-${sha256(JSON.stringify(key)).slice(0, 16)}.json`);
    await writeAtomically(place, JSON.stringify(note));
    return path;
  }

  /** Returns the path of the resource's file. */
  fetchResource({ name, revision, download: file }: StoreResource, progress: Progress): Promise<string> {
    const title = `revision ${revision} of the resource ${name}`;
    if (file.size > maxResourceBytes) throw new KeelsonError("invalid", `${title}: ${resourceTooLarge}`);
    return this.fetchFile(file, title, progress);
  }

  /** Returns the path of a file whose size and SHA-256 are those that Charmhub gave. */
  private async fetchFile(
    { url, size, "hash-sha-256": digest }: StoreDownload,
    title: string,
    progress: Progress,
  ): Promise<string> {
    const path = join(this.directory, "files", digest);
    const isHere = async (): Promise<boolean> => (await sha256OfFile(path).catch(() => "")) === digest;
    if (await isHere()) return path;
    const source = this.settings.charmhub ? url : throughMirror(this.settings.mirror, url);
    const onWait = (): void => progress.report(`waiting for another download of ${title}`);
    await withLock(`${path}.lock`, progress.signal, onWait, async () => {
      if (await isHere()) return;
      await download({ url: source, sha256: digest, size, title }, `${path}.part`, progress);
      await rename(`${path}.part`, path);
    });
    return path;
  }

  /** Each store has notes of its own, so one store's charm never stands in for another's of the same name. */
  private notesOf(name: string): string {
    const store = this.settings.charmhub ? checkedUrl(this.settings.charmhub) : publicStore;
    return join(this.directory, "releases", sha256(store).slice(0, 16), name);
  }

  private async recall(wish: ReleaseWish): Promise<Release | undefined> {
    const directory = this.notesOf(wish.name);
    const found: { release: Release; at: number }[] = [];
    for (const name of await readdir(directory).catch(() => [])) {
      if (!name.endsWith(".json") || (wish.revision === undefined && !name.startsWith("channel-"))) continue;
      try {
        const release: Release = JSON.parse(await readFile(join(directory, name), "utf8"));
        if (suits(release, wish)) found.push({ release, at: (await stat(join(directory, name))).mtimeMs });
      } catch {
        // A damaged note is as good as none, and the next download replaces it.
      }
    }
    const releases = found.sort((a, b) => b.at - a.at).map(({ release }) => release);
    const base = chooseBase(
      releases.map(({ origin }) => origin.base),
      wish,
    );
    return releases.find(({ origin }) => origin.base === base);
  }
}
