/** Finds an object's path by asking the API server what its kind is called, and whether it lives in a namespace. */
import type { APIGroup, APIResourceList } from "kubernetes-types/meta/v1.js";
import { KubernetesError } from "./errors.ts";
import type { ObjectKind, ObjectName } from "./objects.ts";
import { builtInResource, groupOf, groupPath, objectPath, type Resource } from "./paths.ts";

/** What the server has said, by `apiVersion` and then by kind. */
export type DiscoveryCache = Map<string, ReadonlyMap<string, Resource>>;

/** Returns nothing if the server answers 404, and throws for any other failure. */
type Read = <T>(path: string) => Promise<T | undefined>;

const unreadable = (path: string): KubernetesError =>
  new KubernetesError(502, `the answer to ${path} is not a discovery document`);

export class Discovery {
  /** The questions that are under way, so that objects of one group which are applied side by side ask only once. */
  private readonly asking = new Map<string, Promise<ReadonlyMap<string, Resource>>>();

  constructor(
    private readonly read: Read,
    readonly cache: DiscoveryCache = new Map(),
  ) {}

  /** Returns nothing if the server says that it has no such kind. */
  async find(object: ObjectName): Promise<string | undefined> {
    const resource = await this.resourceOf(object);
    return resource && objectPath(resource, object);
  }

  async locate(object: ObjectName): Promise<string> {
    const path = await this.find(object);
    if (!path) throw new KubernetesError(404, `the API server has no kind ${object.kind} in ${object.apiVersion}`);
    return path;
  }

  /**
   * An object outlives the version that it was written in, so this looks in every version of its group, and trusts no
   * cache. It returns nothing only if the server says that the kind has gone, and with it all of its objects.
   */
  async findInAnyVersion(object: ObjectName): Promise<string | undefined> {
    const builtIn = builtInResource(object);
    if (builtIn) return objectPath(builtIn, object);
    for (const apiVersion of await this.versionsOf(object)) {
      const resource = (await this.ask(apiVersion)).get(object.kind);
      if (resource) return objectPath(resource, { ...object, apiVersion });
    }
  }

  /** A kind that was not there before is asked for again, since its definition may just have been applied. */
  private async resourceOf(kind: ObjectKind): Promise<Resource | undefined> {
    const known = builtInResource(kind) ?? this.cache.get(kind.apiVersion)?.get(kind.kind);
    return known ?? (await this.ask(kind.apiVersion)).get(kind.kind);
  }

  private async versionsOf(kind: ObjectKind): Promise<string[]> {
    if (!groupOf(kind)) return [kind.apiVersion];
    const path = `/apis/${groupOf(kind)}`;
    const group = await this.read<APIGroup>(path);
    if (group && !Array.isArray(group.versions)) throw unreadable(path);
    return group?.versions.map(({ groupVersion }) => groupVersion) ?? [];
  }

  private ask(apiVersion: string): Promise<ReadonlyMap<string, Resource>> {
    const answer = this.asking.get(apiVersion) ?? this.fetch(apiVersion).finally(() => this.asking.delete(apiVersion));
    this.asking.set(apiVersion, answer);
    return answer;
  }

  private async fetch(apiVersion: string): Promise<ReadonlyMap<string, Resource>> {
    const path = groupPath(apiVersion);
    const list = await this.read<APIResourceList>(path);
    if (list && !Array.isArray(list.resources)) throw unreadable(path);
    const resources = new Map<string, Resource>();
    for (const { name, kind, namespaced } of list?.resources ?? []) {
      const isSubresource = name.includes("/");
      if (!isSubresource) resources.set(kind, { plural: name, namespaced });
    }
    this.cache.set(apiVersion, resources);
    return resources;
  }
}
