import { decodeJson } from "../../interfaces/encoding.ts";
import type { Certificate, Host } from "../../sdk/index.ts";

export const clientUrl = (address: string): string => `https://${address}:2379`;
export const peerUrl = (address: string): string => `https://${address}:2380`;

export interface EtcdMember {
  /** 64 bits, so it is a string. */
  readonly ID: string;
  /** Empty until the member has started. */
  readonly name?: string;
  readonly peerURLs: readonly string[];
  readonly isLearner?: boolean;
}

export class EtcdError extends Error {}

export const isAt = (member: EtcdMember, address: string): boolean => member.peerURLs.includes(peerUrl(address));

/** etcd's JSON gateway, through the first of some members that answers. */
export class Etcd {
  constructor(
    private readonly host: Host,
    private readonly tls: Certificate,
    private readonly addresses: readonly string[],
  ) {}

  async members(): Promise<EtcdMember[]> {
    return (await this.call<{ members?: EtcdMember[] }>("list", {})).members ?? [];
  }

  async addLearner(address: string): Promise<EtcdMember[]> {
    return (await this.call<{ members: EtcdMember[] }>("add", { peerURLs: [peerUrl(address)], isLearner: true }))
      .members;
  }

  async promote({ ID }: EtcdMember): Promise<void> {
    await this.call("promote", { ID });
  }

  async remove({ ID }: EtcdMember): Promise<void> {
    await this.call("remove", { ID });
  }

  /** True only with a quorum behind that member. */
  async isHealthy(url: string): Promise<boolean> {
    return (await this.host.request({ url: `${url}/health`, tls: this.tls, timeout: 3000 })).status === 200;
  }

  private async call<T>(verb: string, message: object): Promise<T> {
    let reason = "no other member is known";
    for (const address of this.addresses) {
      const url = `${clientUrl(address)}/v3/cluster/member/${verb}`;
      const { status, body } = await this.host.request({
        url,
        method: "POST",
        body: JSON.stringify(message),
        tls: this.tls,
        timeout: 8000,
      });
      if (status === 200) return JSON.parse(body) as T;
      reason = (decodeJson(body) as { message?: string } | undefined)?.message ?? body;
    }
    throw new EtcdError(reason);
  }
}
