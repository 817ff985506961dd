/** The ConfigMap that lists what is in a set of manifests, so that any leader can prune it, and tell drift from a change. */
import type { ConfigMap } from "kubernetes-types/core/v1.js";
import { decodeJson } from "../../interfaces/encoding.ts";
import type { Kubernetes } from "./client.ts";
import type { ObjectName, Stored } from "./objects.ts";
import { groupOf, pathOf } from "./paths.ts";

export interface Entry extends ObjectName {
  /** The digest of the manifest that was last applied. An object that is only about to be made has none. */
  readonly digest?: string;
}

/** An object is the same one in every version of its group. */
export function keyOf(object: ObjectName): string {
  const { name, namespace = "default" } = object.metadata;
  return JSON.stringify([groupOf(object), object.kind, namespace, name]);
}

export function entryFor({ apiVersion, kind, metadata: { name, namespace } }: ObjectName, digest?: string): Entry {
  return { apiVersion, kind, metadata: { name, namespace }, digest };
}

function isEntry(value: Partial<Entry> | null): value is Entry {
  return [value?.apiVersion, value?.kind, value?.metadata?.name].every((field) => typeof field === "string");
}

const nameFor = (set: string) =>
  ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: `keelson-applied-${set}`, namespace: "kube-system" },
  }) as const;

export class SetRecord {
  private constructor(
    private readonly api: Kubernetes,
    private readonly set: string,
    private stored: Stored<ConfigMap> | undefined,
  ) {}

  static async read(api: Kubernetes, set: string): Promise<SetRecord> {
    return new SetRecord(api, set, await api.get<Stored<ConfigMap>>(pathOf(nameFor(set))));
  }

  /** A record that someone has spoilt lists nothing, so nothing is pruned on its word. */
  get entries(): Entry[] {
    const listed = decodeJson(this.stored?.data?.objects);
    return Array.isArray(listed) ? listed.filter(isEntry) : [];
  }

  /** Whether a release that recorded only digests wrote the record. The next write replaces those with a list. */
  get predatesPruning(): boolean {
    return this.stored?.data?.manifests !== undefined && this.stored.data.objects === undefined;
  }

  /** A write fails with 409 if another leader has written since this one read, so neither drops the other's entries. */
  async write(entries: readonly Entry[]): Promise<void> {
    const name = nameFor(this.set);
    const objects = JSON.stringify(entries);
    const resourceVersion = this.stored?.metadata.resourceVersion;
    if (entries.length === 0) {
      if (this.stored) await this.api.delete(pathOf(name), { preconditions: { resourceVersion } });
      this.stored = undefined;
    } else if (objects !== this.stored?.data?.objects) {
      const record = { ...name, metadata: { ...name.metadata, resourceVersion }, data: { objects } };
      this.stored = await this.api.apply<Stored<ConfigMap>>(record);
    }
  }
}
