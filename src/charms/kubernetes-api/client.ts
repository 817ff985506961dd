import { decodeJson } from "../../interfaces/encoding.ts";
import type { Host, HttpRequest } from "../../sdk/index.ts";
import type { Manifest } from "./objects.ts";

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

export type ObjectKind = Pick<Manifest, "apiVersion" | "kind">;

export function collectionOf({ apiVersion, kind }: ObjectKind, namespace?: string): string {
  const scope = namespace ? `/namespaces/${namespace}` : "";
  const plural = `${kind.toLowerCase().replace(/s$/, "se").replace(/y$/, "ie")}s`;
  return `${apiVersion === "v1" ? "/api" : "/apis"}/${apiVersion}${scope}/${plural}`;
}

export const pathOf = (manifest: Manifest): string =>
  `${collectionOf(manifest, manifest.metadata.namespace)}/${manifest.metadata.name}`;

/** The few calls that the charms make. They go through `Host`, so that a fake one can answer them. */
export class Kubernetes {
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

  /** Server-side apply, which stores nothing when nothing differs. */
  apply<T>(manifest: Manifest): Promise<T> {
    return this.call(
      "PATCH",
      `${pathOf(manifest)}?fieldManager=keelson&force=true`,
      manifest,
      "application/apply-patch+yaml",
    );
  }

  async delete(path: string): Promise<void> {
    await this.unlessMissing(this.call("DELETE", path));
  }

  async dropFinalizer(path: string, name: string): Promise<void> {
    const patch = { metadata: { "$deleteFromPrimitiveList/finalizers": [name] } };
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
