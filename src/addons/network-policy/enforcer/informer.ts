/** A copy of one collection, which a list fills and a watch keeps current. It keeps what it has while the server is away. */
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../../basics/errors.ts";
import { hasStatus } from "../../../clients/kubernetes/errors.ts";
import { type Clock, pause } from "../../../system/clock.ts";
import type { Api, ApiObject } from "./api.ts";

export interface Collection<Raw, Kept> {
  /** The start of its path, such as `/api/v1`. */
  readonly group: string;
  readonly plural: string;
  /** Returns what is worth keeping of an object, if anything is. */
  reduce(object: Raw): Kept | undefined;
}

export interface Failure {
  readonly cause: string;
  readonly since: number;
}

/** Each failure in a row adds a step to the pause. So a server that is only starting is found soon. */
const retryStep = 100;
const longestPause = 3000;

const keyOf = ({ metadata }: ApiObject): string => `${metadata?.namespace ?? ""}/${metadata?.name}`;

export class Informer<Raw extends ApiObject, Kept> {
  /** It has been filled at least once. */
  isFilled = false;
  /** Why it is not following the server, and since when. */
  failure?: Failure;
  private objects = new Map<string, Kept>();
  /** The version from which to watch. Without one, it must list. */
  private version?: string;
  private watching?: AbortController;
  private failures = 0;

  constructor(
    private readonly api: Api,
    private readonly clock: Clock,
    private readonly collection: Collection<Raw, Kept>,
    private readonly onChange: () => void,
  ) {}

  get items(): Kept[] {
    return [...this.objects.values()];
  }

  async run(signal: AbortSignal): Promise<void> {
    const { group, plural } = this.collection;
    const path = `${group}/${plural}`;
    signal.addEventListener("abort", () => this.watching?.abort());
    while (!signal.aborted) {
      try {
        await this.follow(path, this.version ?? (await this.fill(path, signal)), signal);
      } catch (error) {
        this.noteFailure(error);
      }
      await pause(this.clock, Math.min(longestPause, retryStep * this.failures), signal);
    }
  }

  /** Asks the server whether the copy of one namespace is current. If it is not, the whole copy is filled again. */
  async isCurrentIn(namespace: string, signal: AbortSignal): Promise<boolean> {
    const { group, plural } = this.collection;
    const { objects } = await this.list(`${group}/namespaces/${encodeURIComponent(namespace)}/${plural}`, signal);
    const held = new Map([...this.objects].filter(([key]) => key.startsWith(`${namespace}/`)));
    if (isDeepStrictEqual(objects, held)) return true;
    this.watching?.abort();
    return false;
  }

  private async list(path: string, signal: AbortSignal): Promise<{ objects: Map<string, Kept>; version: string }> {
    const objects = new Map<string, Kept>();
    const keep = (object: Raw): void => {
      const kept = this.collection.reduce(object);
      if (kept) objects.set(keyOf(object), kept);
    };
    return { objects, version: await this.api.list(path, keep, signal) };
  }

  private async fill(path: string, signal: AbortSignal): Promise<string> {
    const { objects, version } = await this.list(path, signal);
    this.objects = objects;
    this.version = version;
    this.isFilled = true;
    this.onChange();
    return version;
  }

  private async follow(path: string, version: string, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const watching = new AbortController();
    this.watching = watching;
    try {
      const events = await this.api.watch<Raw>(path, version, watching.signal);
      this.failure = undefined;
      // A server that ends each watch at once is then not asked again without a pause.
      this.failures = 1;
      for await (const { type, object } of events) {
        this.version = object.metadata?.resourceVersion;
        if (type !== "BOOKMARK")
          this.put(keyOf(object), type === "DELETED" ? undefined : this.collection.reduce(object));
      }
    } catch (error) {
      if (!watching.signal.aborted) throw error;
    } finally {
      if (watching.signal.aborted) this.version = undefined;
      this.watching = undefined;
    }
  }

  /** Most changes to an object are to parts that are not kept, and nobody hears of those. */
  private put(key: string, kept: Kept | undefined): void {
    if (isDeepStrictEqual(kept, this.objects.get(key))) return;
    if (kept) this.objects.set(key, kept);
    else this.objects.delete(key);
    this.onChange();
  }

  /** After any failure it lists again, since the server may have come back from a backup, with older versions. */
  private noteFailure(error: unknown): void {
    this.version = undefined;
    this.failures++;
    // The server has only forgotten the version from which the watch was to start.
    if (hasStatus(error, 410)) return;
    this.failure = { cause: messageOf(error), since: this.failure?.since ?? this.clock.now() };
  }
}
