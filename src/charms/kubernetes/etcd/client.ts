import { decodeJson } from "../../../interfaces/encoding.ts";
import type { EtcdVersions } from "../../../releases/etcd-facts.ts";
import type { Certificate, Host, HttpRequest } from "../../../sdk/index.ts";

export const clientUrl = (address: string): string => `https://${address}:2379`;
export const peerUrl = (address: string): string => `https://${address}:2380`;
export const loopback = "127.0.0.1";

/** etcd takes this many writes in one transaction. */
export const mostOperations = 128;

export interface EtcdMember {
  /** The gateway writes 64-bit numbers as strings. */
  readonly ID: string;
  /** The name is empty until the member has started. */
  readonly name?: string;
  readonly peerURLs: readonly string[];
  readonly isLearner?: boolean;
}

interface Header {
  readonly cluster_id?: string;
  readonly member_id?: string;
  readonly revision?: string;
}

export interface MemberStatus {
  readonly header?: Header;
  readonly dbSize?: string;
  readonly raftIndex?: string;
  /** etcd lists the alarms that are raised here, and also says when there is no leader. */
  readonly errors?: readonly string[];
}

export interface Alarm {
  readonly memberID: string;
  readonly alarm: "NOSPACE" | "CORRUPT";
}

/** What the member at one address says of itself. */
export interface Probe {
  readonly address: string;
  /** The member has just answered a read, which takes a quorum. */
  readonly serves: boolean;
  readonly clusterId?: string;
  readonly memberId?: string;
  readonly members: readonly EtcdMember[];
}

export class EtcdError extends Error {}

export const isAt = (member: EtcdMember, address: string): boolean => member.peerURLs.includes(peerUrl(address));

/**
 * A linearizable read, which succeeds only with a quorum behind that member. `/health` would also fail while the
 * quota's alarm is raised, when the member still votes and answers reads.
 */
export const healthCheck = (address: string, tls: Certificate): HttpRequest => ({
  url: `${clientUrl(address)}/v3/kv/range`,
  method: "POST",
  // With this header a member that has no leader refuses at once, and does not wait for one.
  headers: { "grpc-metadata-hasleader": "true" },
  body: JSON.stringify({ key: btoa("health"), count_only: true }),
  tls,
  timeout: 2500,
});

/** etcd's JSON gateway, through the first of some members that answers. */
export class Etcd {
  constructor(
    private readonly host: Host,
    private readonly tls: Certificate,
    private readonly addresses: readonly string[],
  ) {}

  /** The read comes first. If it succeeds, the member list that follows holds every change that was made before it. */
  static async probe(host: Host, tls: Certificate, address: string): Promise<Probe | undefined> {
    const read = await host.request(healthCheck(address, tls));
    if (read.status === 0) return;
    const url = `${clientUrl(address)}/v3/cluster/member/list`;
    const { status, body } = await host.request({ url, method: "POST", body: "{}", tls, timeout: 2000 });
    if (status !== 200) return;
    const { header, members = [] } = JSON.parse(body) as { header?: Header; members?: EtcdMember[] };
    return {
      address,
      serves: read.status === 200,
      clusterId: header?.cluster_id,
      memberId: header?.member_id,
      members,
    };
  }

  async addLearner(address: string): Promise<EtcdMember[]> {
    const message = { peerURLs: [peerUrl(address)], isLearner: true };
    return (await this.call<{ members: EtcdMember[] }>("cluster/member/add", message)).members;
  }

  async promote({ ID }: EtcdMember): Promise<void> {
    await this.call("cluster/member/promote", { ID });
  }

  async remove({ ID }: EtcdMember): Promise<void> {
    await this.call("cluster/member/remove", { ID });
  }

  status(): Promise<MemberStatus> {
    return this.call("maintenance/status", {});
  }

  versions(): Promise<EtcdVersions> {
    return this.ask("version", {});
  }

  /** Deletes a key that nobody writes. That adds an entry to the log, changes no revision, and needs no room. */
  async addEmptyEntry(): Promise<void> {
    await this.call("kv/deleterange", { key: btoa("/keelson/nothing") });
  }

  async get(key: string): Promise<string | undefined> {
    const { kvs } = await this.call<{ kvs?: { value?: string }[] }>("kv/range", { key: btoa(key), serializable: true });
    return kvs?.[0] && atob(kvs[0].value ?? "");
  }

  async put(key: string, value: string): Promise<void> {
    await this.call("kv/put", { key: btoa(key), value: btoa(value) });
  }

  /** Writes all of these, or none if any of the keys exists. */
  async createAll(entries: readonly (readonly [key: string, value: string])[]): Promise<void> {
    const puts = entries.map(([key, value]) => ({ key: btoa(key), value: Buffer.from(value).toString("base64") }));
    await this.call("kv/txn", {
      compare: puts.map(({ key }) => ({ key, target: "CREATE", result: "EQUAL", createRevision: 0 })),
      success: puts.map((requestPut) => ({ requestPut })),
    });
  }

  /** The keys must be ASCII. */
  async deletePrefix(prefix: string): Promise<void> {
    await this.call("kv/deleterange", { key: btoa(prefix), range_end: btoa(`${prefix}\x7f`) });
  }

  async alarms(): Promise<Alarm[]> {
    return (await this.call<{ alarms?: Alarm[] }>("maintenance/alarm", { action: "GET" })).alarms ?? [];
  }

  async disarm({ memberID, alarm }: Alarm): Promise<void> {
    await this.call("maintenance/alarm", { action: "DEACTIVATE", memberID, alarm });
  }

  /** Forgets every value that was replaced or deleted before this revision. */
  async compact(revision: string): Promise<void> {
    await this.call("kv/compaction", { revision, physical: true }, 120_000);
  }

  /** Rewrites one member's file without its free pages. The member answers nothing meanwhile. */
  async defragment(): Promise<void> {
    await this.call("maintenance/defragment", {}, 600_000);
  }

  private call<T>(path: string, message: object, timeout = 8000): Promise<T> {
    return this.ask(`v3/${path}`, { method: "POST", body: JSON.stringify(message), timeout });
  }

  private async ask<T>(path: string, request: Omit<HttpRequest, "url">): Promise<T> {
    let reason = "no member with a quorum behind it answers";
    for (const address of this.addresses) {
      const url = `${clientUrl(address)}/${path}`;
      const { status, body } = await this.host.request({ ...request, url, tls: this.tls });
      if (status === 200) return JSON.parse(body) as T;
      reason = (decodeJson(body) as { message?: string } | undefined)?.message ?? body;
    }
    throw new EtcdError(reason);
  }
}
