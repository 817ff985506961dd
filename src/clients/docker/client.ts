import { decodeJson } from "../../interfaces/encoding.ts";
import type { Host, HttpRequest } from "../../sdk/index.ts";
import type { Membership, Swarm, SwarmNode } from "./objects.ts";

export class DockerError extends Error {
  constructor(
    /** The HTTP status is 0 when no answer came. */
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** A manager with no quorum holds a call for 20 s, which is longer than a pass or a survey can wait. */
const quorumPatience = 4000;

/** How to reach a daemon. */
export type Daemon = Pick<HttpRequest, "url" | "socket" | "tls">;

export const daemonAt = (socket: string): Daemon => ({ url: "http://docker", socket });

/** The few calls that the charms make. With no version in the path, every daemon since 20.10 answers them alike. */
export class Docker {
  constructor(
    private readonly host: Host,
    private readonly daemon: Daemon,
  ) {}

  async call<T>(method: "GET" | "POST" | "DELETE", path: string, body?: object, timeout = 10_000): Promise<T> {
    const content = body && { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
    const response = await this.host.request({
      ...this.daemon,
      url: this.daemon.url + path,
      method,
      timeout,
      ...content,
    });
    const answer = decodeJson(response.body);
    if (response.status >= 200 && response.status < 300) return answer as T;
    const failure = answer as { readonly message?: unknown } | null | undefined;
    const message = String(failure?.message ?? response.body);
    throw new DockerError(response.status, message.replace(/^rpc error: code = \w+ desc = /, "").slice(0, 500));
  }

  async membership(): Promise<Membership> {
    return (await this.call<{ Swarm: Membership }>("GET", "/info")).Swarm;
  }

  nodes(): Promise<SwarmNode[]> {
    return this.call("GET", "/nodes", undefined, quorumPatience);
  }

  swarm(): Promise<Swarm> {
    return this.call("GET", "/swarm", undefined, quorumPatience);
  }

  /** Fails if the node has changed since it was read, so that nobody's edit is lost. */
  async updateNode({ ID, Version, Spec }: SwarmNode, changes: Partial<SwarmNode["Spec"]>): Promise<void> {
    await this.call("POST", `/nodes/${ID}/update?version=${Version.Index}`, { ...Spec, ...changes });
  }

  /** Runs the charm again at each event that passes these filters. */
  watch(by: Readonly<Record<string, readonly string[]>>): void {
    this.host.watch({ ...this.daemon, url: `${this.daemon.url}/events${filters(by)}` });
  }
}

export const filters = (by: Readonly<Record<string, readonly string[]>>): string =>
  `?filters=${encodeURIComponent(JSON.stringify(by))}`;
