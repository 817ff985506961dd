import { decodeJson } from "../../interfaces/encoding.ts";
import type { Host, HttpRequest, HttpResponse } from "../../sdk/index.ts";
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

const patience = 10_000;
/** A manager with no quorum holds a call for 20 s, which is longer than a pass or a survey can wait. */
const quorumPatience = 4000;

/** How to reach a daemon. */
export type Daemon = Pick<HttpRequest, "url" | "socket" | "tls">;

export const daemonAt = (socket: string): Daemon => ({ url: "http://docker", socket });

function refuseFailure({ status, body }: HttpResponse): void {
  if (status >= 200 && status < 300) return;
  const failure = decodeJson(body) as { readonly message?: unknown } | null | undefined;
  const message = String(failure?.message ?? body);
  throw new DockerError(status, message.replace(/^rpc error: code = \w+ desc = /, "").slice(0, 500));
}

/** The few calls that the charms make, each in the daemon's own version of the API. All since 20.10 answer them alike. */
export class Docker {
  private root?: Promise<string>;

  constructor(
    private readonly host: Host,
    private readonly daemon: Daemon,
  ) {}

  async call<T>(method: "GET" | "POST" | "DELETE", path: string, body?: object, timeout = patience): Promise<T> {
    const content = body && { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
    const response = await this.host.request({
      ...this.daemon,
      url: (await this.rootUrl(timeout)) + path,
      method,
      timeout,
      ...content,
    });
    refuseFailure(response);
    return decodeJson(response.body) as T;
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
  async watch(by: Readonly<Record<string, readonly string[]>>): Promise<void> {
    this.host.watch({ ...this.daemon, url: `${await this.rootUrl(patience)}/events${filters(by)}` });
  }

  /** Docker has deprecated paths with no version. No one version will do, since 29 refuses the newest that 20.10 has. */
  private rootUrl(timeout: number): Promise<string> {
    const ask = async (): Promise<string> => {
      const response = await this.host.request({ ...this.daemon, url: `${this.daemon.url}/_ping`, timeout });
      refuseFailure(response);
      const version = response.headers?.["api-version"] ?? "";
      return /^\d+\.\d+$/.test(version) ? `${this.daemon.url}/v${version}` : this.daemon.url;
    };
    this.root ??= ask().catch((error: unknown) => {
      this.root = undefined;
      throw error;
    });
    return this.root;
  }
}

export const filters = (by: Readonly<Record<string, readonly string[]>>): string =>
  `?filters=${encodeURIComponent(JSON.stringify(by))}`;
