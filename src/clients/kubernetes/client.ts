import type { DeleteOptions, Status } from "kubernetes-types/meta/v1.js";
import { decodeJson } from "../../interfaces/encoding.ts";
import type { Host, HttpRequest } from "../../sdk/index.ts";
import { Discovery } from "./discovery.ts";
import { hasStatus, KubernetesError } from "./errors.ts";
import type { AnyObject, Metadata, ObjectName } from "./objects.ts";

export { hasStatus, KubernetesError } from "./errors.ts";
export { collectionOf, pathOf } from "./paths.ts";

/** The name under which Kubernetes records the fields that Keelson has applied. */
export const fieldManager = "keelson";

/** How to reach an API server, and who to be there. `identity` is a key with its certificate. */
export interface Access {
  readonly server: string;
  readonly ca: string;
  readonly identity?: string;
  readonly token?: string;
  /** A Unix socket that leads to the server. */
  readonly socket?: string;
}

/** The few calls that the charms make. They go through `Host`, so that a fake one can answer them. */
export class Kubernetes {
  private readonly discovery = new Discovery((path) => this.get(path));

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

  /** Lists objects without their content, which for some kinds is large or secret. */
  async listMetadata(path: string): Promise<Metadata[]> {
    const accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
    const { items }: { items: AnyObject[] | null } = JSON.parse(
      await this.send("GET", path, undefined, undefined, { accept }),
    );
    return (items ?? []).map(({ metadata }) => metadata);
  }

  create<T>(path: string, object: object): Promise<T> {
    return this.call("POST", path, object);
  }

  patch<T>(path: string, patch: object): Promise<T> {
    return this.call("PATCH", path, patch, "application/merge-patch+json");
  }

  /** The path of an object of any kind that the server has. */
  locate(object: ObjectName): Promise<string> {
    return this.discovery.locate(object);
  }

  /** The same, or nothing if the server has no such kind. */
  find(object: ObjectName): Promise<string | undefined> {
    return this.discovery.find(object);
  }

  /** This is a server-side apply, which stores nothing when nothing differs. */
  async apply<T>(manifest: AnyObject): Promise<T> {
    return this.applyAt(await this.locate(manifest), manifest);
  }

  applyAt<T>(path: string, manifest: AnyObject): Promise<T> {
    const options = `fieldManager=${fieldManager}&force=true`;
    return this.call("PATCH", `${path}?${options}`, manifest, "application/apply-patch+yaml");
  }

  async delete(path: string, options?: DeleteOptions): Promise<void> {
    await this.unlessMissing(this.call("DELETE", path, options));
  }

  async dropFinalizer(path: string, ...names: string[]): Promise<void> {
    const patch = { metadata: { "$deleteFromPrimitiveList/finalizers": names } };
    await this.unlessMissing(this.call("PATCH", path, patch, "application/strategic-merge-patch+json"));
  }

  /** Reads an answer that is not JSON, such as a log. */
  text(path: string): Promise<string> {
    return this.send("GET", path);
  }

  /** Runs the charm again when anything in this collection changes. */
  watch(path: string): void {
    this.host.watch(this.requestFor(`${path}${path.includes("?") ? "&" : "?"}watch=true&resourceVersion=0`));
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

  private async send(
    method: string,
    path: string,
    object?: object,
    type = "application/json",
    more: Readonly<Record<string, string>> = {},
  ): Promise<string> {
    const content = object && JSON.stringify(object);
    // Node.js gives the body of a DELETE no length by itself, and the server would then not read it.
    const headers = content ? { "content-type": type, "content-length": `${Buffer.byteLength(content)}` } : undefined;
    const { status, body } = await this.host.request({
      method,
      body: content,
      ...this.requestFor(path, { ...headers, ...more }),
    });
    if (status >= 200 && status < 300) return body;
    const failure = decodeJson(body) as Status | undefined;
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
