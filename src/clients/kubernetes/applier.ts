/** Makes a cluster hold one named set of manifests: it applies them, undoes drift, and prunes what has left the set. */
import { allDone, Limit, type Log, sha256 } from "../../sdk/index.ts";
import { hasStatus, type Kubernetes, KubernetesError } from "./client.ts";
import { Discovery, type DiscoveryCache } from "./discovery.ts";
import type { AnyObject, ObjectName } from "./objects.ts";
import { holdsData, isKeelsons, setOf, withKeepAnnotation, withSetLabel } from "./ownership.ts";
import { stageOf, stages } from "./set-order.ts";
import { type Entry, entryFor, keyOf, SetRecord } from "./set-record.ts";

export interface PruneOptions {
  /** The objects that hold data and that a user has agreed to lose, by the names that `Outcome.kept` gave them. */
  readonly erase?: readonly string[];
  /** What the set held under a release whose record listed no objects. */
  readonly formerly?: readonly ObjectName[];
}

/** What one run knows, and the next can use to ask less. */
export interface Outcome {
  /** The objects that have left the set and stay because they hold data, as in `PersistentVolumeClaim shop/data`. */
  readonly kept: readonly string[];
  readonly warnings: readonly string[];
  /** Each object's content when it was last known to be right, by the digest of its manifest. */
  readonly contents: ReadonlyMap<string, string>;
  readonly discovered: DiscoveryCache;
}

interface Member {
  /** The manifest already has the set's label. */
  readonly manifest: AnyObject;
  readonly digest: string;
  /** The object as it was before this run. */
  readonly found: AnyObject | undefined;
}

/** Each further request needs a connection of its own, and a handshake costs more than a request. */
const mostRequests = 4;

export const digestOf = (value: object): string => sha256(JSON.stringify(value)).slice(0, 16);

export function nameOf({ kind, metadata: { namespace, name } }: ObjectName): string {
  return `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
}

/** Digests an object without the parts that change by themselves, among them the annotations of Kubernetes' controllers. */
function contentOf(object: AnyObject, manifest: AnyObject): string {
  const { uid, labels, annotations } = object.metadata;
  const ownAnnotations = Object.keys(manifest.metadata.annotations ?? {}).map((key) => annotations?.[key]);
  return digestOf({ ...object, metadata: { uid, labels, ownAnnotations }, status: undefined });
}

/** Two manifests of one object would undo each other for ever. */
function refuseDuplicates(set: string, manifests: readonly AnyObject[]): void {
  const seen = new Set<string>();
  for (const manifest of manifests) {
    if (seen.has(keyOf(manifest)))
      throw new KubernetesError(422, `${nameOf(manifest)} is in the manifests of ${set} twice. Take one out.`);
    seen.add(keyOf(manifest));
  }
}

/** One run over one set. It may be cut short at any request, and the next run, on any leader, finishes its work. */
export class Applier {
  private readonly discovery: Discovery;
  private readonly requests = new Limit(mostRequests);
  private readonly warnings: string[] = [];
  private readonly contents = new Map<string, string>();
  /** The uids of the set's objects. An object can have two names, as when its manifest names a namespace that it ignores. */
  private readonly uids = new Set<string | undefined>();

  constructor(
    private readonly api: Kubernetes,
    private readonly log: Pick<Log, "event">,
    private readonly set: string,
    private readonly last?: Outcome,
  ) {
    this.discovery = new Discovery((path) => api.get(path), last?.discovered);
  }

  async run(manifests: readonly AnyObject[], { erase = [], formerly = [] }: PruneOptions = {}): Promise<Outcome> {
    refuseDuplicates(this.set, manifests);
    const [record, members] = await allDone([
      this.requests.run(() => SetRecord.read(this.api, this.set)),
      this.sideBySide(manifests, (manifest) => this.read(withSetLabel(manifest, this.set))),
    ]);
    const recorded = record.predatesPruning ? formerly.map((object) => entryFor(object)) : record.entries;
    const recordedKeys = new Set(recorded.map(keyOf));
    const added = manifests.filter((manifest) => !recordedKeys.has(keyOf(manifest)));
    // An object is recorded before it is made, so that no crash can leave one that nobody would prune.
    if (added.length > 0) await record.write([...recorded, ...added.map((manifest) => entryFor(manifest))]);

    await this.applyInStages(members, new Set(recorded.map(({ digest }) => digest)));

    const wantedKeys = new Set(manifests.map(keyOf));
    const departed = recorded.filter((entry) => !wantedKeys.has(keyOf(entry)));
    const applied = members.map(({ manifest, digest }) => entryFor(manifest, digest));
    const kept = await this.pruneInStages(departed, erase);
    await record.write([...applied, ...kept.map((entry) => entryFor(entry))]);
    return {
      kept: kept.map(nameOf),
      warnings: this.warnings,
      contents: this.contents,
      discovered: this.discovery.cache,
    };
  }

  private sideBySide<T, R>(items: readonly T[], task: (item: T) => Promise<R>): Promise<R[]> {
    return allDone(items.map((item) => this.requests.run(() => task(item))));
  }

  /** A kind that the server lacks has no objects yet. Its definition may be in this very set. */
  private async read(manifest: AnyObject): Promise<Member> {
    const path = await this.discovery.find(manifest);
    const found = path ? await this.api.get<AnyObject>(path) : undefined;
    return { manifest, digest: digestOf(manifest), found };
  }

  /** An object that is refused holds up only the later stages that make or need pods, which would start without it. */
  private async applyInStages(members: readonly Member[], appliedBefore: ReadonlySet<unknown>): Promise<void> {
    const failures: unknown[] = [];
    for (const stage of stages) {
      if (failures.length > 0 && stage !== "support") break;
      const due = members.filter(({ manifest }) => stageOf(manifest) === stage);
      const results = await Promise.allSettled(
        due.map((member) => this.requests.run(() => this.apply(member, appliedBefore.has(member.digest)))),
      );
      // Events are in the order of the manifests, whichever request came back first.
      for (const result of results) {
        if (result.status === "rejected") failures.push(result.reason);
        else if (result.value) this.log.event(result.value);
      }
    }
    if (failures.length > 0) throw failures[0];
  }

  /** Returns the event to record, if it undid drift. Any difference from a manifest that was applied before is drift. */
  private async apply({ manifest, digest, found }: Member, wasApplied: boolean): Promise<string | undefined> {
    const before = found && contentOf(found, manifest);
    const otherSet = found && setOf(found) !== this.set ? setOf(found) : undefined;
    if (found) this.uids.add(found.metadata.uid);
    if (wasApplied && otherSet) {
      // If each set took it back, a settled cluster would never stop writing.
      this.warnings.push(
        `${nameOf(manifest)} is in the manifests of both ${this.set} and ${otherSet}. Take it out of one.`,
      );
      return;
    }
    if (before && before === this.last?.contents.get(digest)) {
      this.contents.set(digest, before);
      return;
    }
    const stored = await this.put(found && !isKeelsons(found) ? withKeepAnnotation(manifest) : manifest);
    const after = contentOf(stored, manifest);
    this.uids.add(stored.metadata.uid);
    this.contents.set(digest, after);
    if (wasApplied && before !== after)
      return `put back ${nameOf(manifest)}, which had been ${found ? "changed" : "deleted"}`;
  }

  /** A binding's role cannot be changed, so one that names another role is replaced. */
  private async put(manifest: AnyObject): Promise<AnyObject> {
    const path = await this.discovery.locate(manifest);
    try {
      return await this.api.applyAt(path, manifest);
    } catch (error) {
      if (!hasStatus(error, 422) || !error.message.includes("cannot change roleRef")) throw error;
      await this.api.delete(path);
      return this.api.applyAt(path, manifest);
    }
  }

  /** Returns the entries that stay because they hold data. */
  private async pruneInStages(departed: readonly Entry[], erase: readonly string[]): Promise<Entry[]> {
    const kept = new Set<Entry>();
    for (const stage of stages.toReversed()) {
      const due = departed.filter((entry) => stageOf(entry) === stage);
      await this.sideBySide(due, async (entry) => {
        const path = await this.discovery.findInAnyVersion(entry);
        const found = path && (await this.api.get<AnyObject>(path));
        if (!found || !this.mayPrune(found)) return;
        if (holdsData(entry, found) && !erase.includes(nameOf(entry))) {
          kept.add(entry);
          return;
        }
        // The uid spares an object that someone made under this name a moment ago. A Job would leave its pods by default.
        await this.api.delete(path, { preconditions: { uid: found.metadata.uid }, propagationPolicy: "Background" });
      });
    }
    return departed.filter((entry) => kept.has(entry));
  }

  /** An object that another set has taken over is that set's to prune. */
  private mayPrune(found: AnyObject): boolean {
    if (this.uids.has(found.metadata.uid) || found.metadata.deletionTimestamp) return false;
    return isKeelsons(found) && (setOf(found) ?? this.set) === this.set;
  }
}
