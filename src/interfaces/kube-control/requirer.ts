/** A worker's side of `kube-control`. */
import { type Data, type Endpoint, lowestVersion, type Member } from "../../sdk/index.ts";
import { type DrainAnswer, type DrainChannel, decodeDrainAnswer } from "../drain.ts";
import { decodeJson, encodeBoolean, membersOf, publishAll } from "../encoding.ts";
import { encodeResolvers, type SeenResolvers } from "../kube-resolvers.ts";
import type { OrderChannel } from "../node-orders.ts";
import { type Dns, nodeGroup, nodeUser, type Tokens } from "./terms.ts";

export class KubeControlRequirer implements DrainChannel, OrderChannel {
  readonly name: string;
  private readonly members: readonly Member[];
  private readonly received: Readonly<Record<string, string>>;

  constructor(private readonly endpoint: Endpoint) {
    this.name = endpoint.name;
    this.members = membersOf(endpoint).filter(({ life }) => life !== "dead");
    this.received = endpoint.relations[0]?.received ?? {};
  }

  get connected(): boolean {
    return this.members.length > 0;
  }

  requestCredentials(nodeName: string): void {
    publishAll(this.endpoint, { kubelet_user: nodeUser(nodeName), auth_group: nodeGroup });
  }

  reportGpu(present: boolean): void {
    publishAll(this.endpoint, { gpu: encodeBoolean(present) });
  }

  reportResolvers(seen: SeenResolvers): void {
    for (const relation of this.endpoint.relations) relation.publish(encodeResolvers(seen, relation.ownData));
  }

  /** Lets the API servers refuse anonymous requests. */
  reportCheckWithToken(): void {
    publishAll(this.endpoint, { "checks-with-token": encodeBoolean(true) });
  }

  /** Lets the control plane revoke the set before this one. */
  reportInUse({ serial }: Tokens): void {
    publishAll(this.endpoint, { "token-serial": `${serial}` });
  }

  credentials(): Tokens | undefined {
    const { kubelet_token: kubelet, proxy_token: proxy, client_token: client, ...rest } = this.received;
    if (!kubelet || !proxy || !client) return;
    return {
      kubelet,
      proxy,
      client,
      serial: Number(rest["token-serial"] ?? 0),
      epoch: Number(rest["token-epoch"] ?? 0),
    };
  }

  refusal(): string | undefined {
    return this.received.refusal;
  }

  /** From one control-plane unit, so that values from two cannot mix. */
  dns(): Dns | undefined {
    for (const { data } of this.members) {
      const address = data["sdn-ip"] ?? data["private-address"];
      if (address && data.domain && data.port) return { address, domain: data.domain, port: Number(data.port) };
    }
  }

  apiEndpoints(): string[] {
    const urls = this.members.flatMap(({ data }) => decodeJson(data["api-endpoints"]));
    return [...new Set(urls.filter((url) => typeof url === "string"))].sort();
  }

  /** Some API server has been ready. Credentials may come a little sooner. */
  get isServing(): boolean {
    return this.members.some(({ data }) => data.version);
  }

  /** `wanted`, or less while any control plane is still behind it. */
  allowedVersion(wanted: string): string {
    return lowestVersion(wanted, ...this.members.map(({ data }) => data.version));
  }

  ordersUnder(key: string): string | undefined {
    return this.received[key];
  }

  lastReport(): Data {
    return this.endpoint.relations[0]?.ownData ?? {};
  }

  report(changes: Data): void {
    publishAll(this.endpoint, changes);
  }

  requestDrain(purpose: string | undefined): void {
    publishAll(this.endpoint, { drain: purpose });
  }

  drainAnswer(): DrainAnswer | undefined {
    return decodeDrainAnswer(this.received.drain);
  }
}
