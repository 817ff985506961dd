/** Lists and watches Kubernetes' collections. Unlike a charm's client, it reads what a watch delivers. */
import type { IncomingMessage } from "node:http";
import { Agent, get } from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { createSecureContext } from "node:tls";
import type { ListMeta, ObjectMeta, Status } from "kubernetes-types/meta/v1.js";
import type { Access } from "../../../clients/kubernetes/client.ts";
import { KubernetesError } from "../../../clients/kubernetes/errors.ts";
import { decodeJson } from "../../../interfaces/encoding.ts";

export interface ApiObject {
  readonly metadata?: ObjectMeta;
}

export interface WatchEvent<T> {
  readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  readonly object: T;
}

export interface Api {
  /** Gives each object as it is now, never from a cache that may be behind. Returns the collection's version. */
  list<T extends ApiObject>(path: string, onObject: (object: T) => void, signal: AbortSignal): Promise<string>;
  /** Resolves once the server has accepted the watch. Its events end when the server ends it. */
  watch<T extends ApiObject>(path: string, version: string, signal: AbortSignal): Promise<AsyncIterable<WatchEvent<T>>>;
}

/** Only this many whole objects are in memory at once. */
const pageSize = 500;
const listSilence = 15_000;
/** The server ends each watch after this many seconds, so a longer silence means that the connection is dead. */
const watchSeconds = 120;

function refusal(code: number, body: string): KubernetesError {
  return new KubernetesError(code, ((decodeJson(body) as Status | undefined)?.message ?? body).slice(0, 500));
}

async function* eventsOf<T>(response: IncomingMessage): AsyncGenerator<WatchEvent<T>> {
  try {
    for await (const line of createInterface({ input: response })) {
      const event = JSON.parse(line) as WatchEvent<T> | { type: "ERROR"; object: Status };
      if (event.type === "ERROR") throw new KubernetesError(event.object.code ?? 500, event.object.message ?? "");
      yield event;
    }
  } finally {
    response.destroy();
  }
}

export class HttpsApi implements Api {
  private connections?: { readonly of: string; readonly agent: Agent };

  constructor(private readonly access: () => Access) {}

  async list<T extends ApiObject>(path: string, onObject: (object: T) => void, signal: AbortSignal): Promise<string> {
    for (let next = ""; ; ) {
      const response = await this.open(`${path}?limit=${pageSize}&continue=${next}`, listSilence, signal);
      const { items, metadata } = JSON.parse(await text(response)) as { items: T[] | null; metadata: ListMeta };
      for (const item of items ?? []) onObject(item);
      if (!metadata.continue) return metadata.resourceVersion ?? "";
      next = encodeURIComponent(metadata.continue);
    }
  }

  async watch<T extends ApiObject>(
    path: string,
    version: string,
    signal: AbortSignal,
  ): Promise<AsyncIterable<WatchEvent<T>>> {
    const query = `watch=true&allowWatchBookmarks=true&timeoutSeconds=${watchSeconds}&resourceVersion=${version}`;
    return eventsOf(await this.open(`${path}?${query}`, watchSeconds * 1000 + listSilence, signal));
  }

  private agentFor({ ca, identity }: Access): Agent {
    const of = `${ca}${identity}`;
    if (this.connections?.of !== of) {
      const secureContext = createSecureContext({ ca, cert: identity, key: identity });
      this.connections = { of, agent: new Agent({ secureContext, keepAlive: true, timeout: 5000 }) };
    }
    return this.connections.agent;
  }

  private async open(path: string, timeout: number, signal: AbortSignal): Promise<IncomingMessage> {
    const access = this.access();
    const headers = access.token ? { authorization: `Bearer ${access.token}` } : {};
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = get(access.server + path, { agent: this.agentFor(access), headers, signal }, resolve);
      request.on("error", reject).setTimeout(timeout, () => request.destroy(new Error("it has fallen silent")));
    });
    if (response.statusCode !== 200) throw refusal(response.statusCode ?? 0, await text(response));
    return response;
  }
}
