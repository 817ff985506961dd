import { decodeJson } from "../../interfaces/encoding.ts";
import type { Host, HttpRequest } from "../../sdk/index.ts";
import type { Manifest } from "./objects.ts";
import { builtInPlural, collectionPath, groupPath, type ObjectKind, pathOf } from "./paths.ts";

export { collectionOf, type ObjectKind, pathOf } from "./paths.ts";

/** How to reach an API server, and who to be there. `identity` is a key with its certificate. */
export interface Access {
  readonly server: string;
  readonly ca: string;
  readonly identity?: string;
  readonly token?: string;
  /** A Unix socket that leads to the server. */
  readonly socket?: string;
}

export class KubernetesError extends Error {
  constructor(
    /** 0 when no answer came. */
    readonly status: number,
    message: string,
  ) {
    super(message);
  }

  /** Whether the same call could succeed later. Refusals are included, since roles arrive just after a start. */
  get canHeal(): boolean {
    return ![400, 405, 413, 415, 422].includes(this.status);
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): error is KubernetesError =>
  error instanceof KubernetesError && statuses.includes(error.status);

/** One entry of a group's discovery document. */
interface Resource {
  /** The plural, or `plural/subresource`. */
  readonly name: string;
  readonly kind: string;
  readonly namespaced: boolean;
}

/** The few calls that the charms make. They go through `Host`, so that a fake one can answer them. */
export class Kubernetes {
  /** What discovery has said, by `apiVersion`. */
  private readonly resources = new Map<string, readonly Resource[]>();

  constructor(
    private readonly host: Pick<Host, "request" | "watch">,
    private readonly access: Access,
  ) {}

  get<T>(path: string): Promise<T | undefined> {
    return this.unlessMissing(this.call<T>("GET", path));
  }

  async list<T>(path: string): Promise<T[]> {
    return (await this.call<{ items: T[] | null }>("GET", path)).items ?? [];
  }

  create<T>(path: string, object: object): Promise<T> {
    return this.call("POST", path, object);
  }

  patch<T>(path: string, patch: object): Promise<T> {
    return this.call("PATCH", path, patch, "application/merge-patch+json");
  }

  /** The path of an object of any kind that the server has. */
  async locate(manifest: Manifest): Promise<string> {
    if (builtInPlural(manifest)) return pathOf(manifest);
    const { name: plural, namespaced } = await this.discover(manifest);
    const { name, namespace = "default" } = manifest.metadata;
    return `${collectionPath(manifest.apiVersion, plural, namespaced ? namespace : undefined)}/${name}`;
  }

  /** Server-side apply, which stores nothing when nothing differs. */
  async apply<T>(manifest: Manifest): Promise<T> {
    const path = `${await this.locate(manifest)}?fieldManager=keelson&force=true`;
    return this.call("PATCH", path, manifest, "application/apply-patch+yaml");
  }

  async delete(path: string): Promise<void> {
    await this.unlessMissing(this.call("DELETE", path));
  }

  async dropFinalizer(path: string, ...names: string[]): Promise<void> {
    const patch = { metadata: { "$deleteFromPrimitiveList/finalizers": names } };
    await this.unlessMissing(this.call("PATCH", path, patch, "application/strategic-merge-patch+json"));
  }

  /** For what is not JSON, such as a log. */
  text(path: string): Promise<string> {
    return this.send("GET", path);
  }

  /** Runs the charm again when anything in this collection changes. */
  watch(path: string): void {
    this.host.watch(this.requestFor(`${path}${path.includes("?") ? "&" : "?"}watch=true&resourceVersion=0`));
  }

  /** A kind that was not there before is asked for again, since its definition may just have been applied. */
  private async discover({ apiVersion, kind }: ObjectKind): Promise<Resource> {
    const isWanted = (resource: Resource): boolean => resource.kind === kind && !resource.name.includes("/");
    if (!this.resources.get(apiVersion)?.some(isWanted)) {
      const group = await this.get<{ resources?: Resource[] }>(groupPath(apiVersion));
      this.resources.set(apiVersion, group?.resources ?? []);
    }
    const resource = this.resources.get(apiVersion)?.find(isWanted);
    if (!resource) throw new KubernetesError(404, `the API server has no kind ${kind} in ${apiVersion}`);
    return resource;
  }

  private requestFor(path: string, headers: Readonly<Record<string, string>> = {}): HttpRequest {
    const { server, ca, identity, token, socket } = this.access;
    return {
      url: server + path,
      socket,
      tls: { ca, identity },
      headers: token ? { ...headers, authorization: `Bearer ${token}` } : headers,
    };
  }

  private async call<T>(method: string, path: string, object?: object, type?: string): Promise<T> {
    return JSON.parse(await this.send(method, path, object, type)) as T;
  }

  private async send(method: string, path: string, object?: object, type = "application/json"): Promise<string> {
    const request = this.requestFor(path, object ? { "content-type": type } : {});
    const { status, body } = await this.host.request({ ...request, method, body: object && JSON.stringify(object) });
    if (status >= 200 && status < 300) return body;
    const failure = decodeJson(body) as
      | { message?: string; details?: { causes?: { reason?: string; message?: string }[] } }
      | undefined;
    const budget = failure?.details?.causes?.find(({ reason }) => reason === "DisruptionBudget");
    throw new KubernetesError(status, (budget?.message ?? failure?.message ?? body).slice(0, 500));
  }

  private async unlessMissing<T>(call: Promise<T>): Promise<T | undefined> {
    try {
      return await call;
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
    }
  }
}
