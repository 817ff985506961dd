/** The control plane's side of `kube-control`. */
import type { Config, Data, Endpoint, Member, Relation } from "../../sdk/index.ts";
import { type DrainAnswer, decodeDrainAnswer } from "../drain.ts";
import { isTrue, publishAll } from "../encoding.ts";
import { decodeResolvers, type Resolvers } from "../kube-resolvers.ts";
import type { OrderRecipient } from "../node-orders.ts";
import { type Dns, nodeGroup, nodeUser, type Tokens } from "./terms.ts";

/** A worker, as the control plane sees it. */
export class Worker implements OrderRecipient {
  readonly unit: string;
  readonly nodeName: string;
  readonly address: string;
  readonly life: Member["life"];
  readonly isLost: boolean;
  readonly application: string;
  /** Its application's `labels`, `taints`, `cloud` and `max-unavailable`, from the stored config. */
  readonly config: Config;
  readonly gpu: boolean;
  readonly drainRequest: string | undefined;
  /** The serial of the tokens that it runs with. */
  readonly serialInUse: number;

  constructor(
    private readonly relation: Relation,
    private readonly member: Member,
  ) {
    this.unit = member.name;
    this.nodeName = member.nodeName;
    this.address = member.address;
    this.life = member.life;
    this.isLost = !!member.lost;
    this.application = relation.application;
    this.config = relation.config;
    this.gpu = isTrue(member.data.gpu);
    this.drainRequest = member.data.drain;
    this.serialInUse = Number(member.data["token-serial"] ?? -1);
  }

  /** Nothing until both halves are there. */
  get request(): { user: string; group: string } | undefined {
    const { kubelet_user: user, auth_group: group } = this.member.data;
    return user && group ? { user, group } : undefined;
  }

  /** A worker may be its own node, by the controller's record, and nothing else. */
  get requestIsAllowed(): boolean {
    return this.request?.user === nodeUser(this.nodeName) && this.request.group === nodeGroup;
  }

  /** It runs with tokens, and yet its proxy checks the API servers with none, as that of an earlier Keelson does. */
  get checksAnonymously(): boolean {
    return this.serialInUse >= 0 && !isTrue(this.member.data["checks-with-token"]);
  }

  get answered(): boolean {
    const sent = this.relation.sentTo(this.unit);
    return this.requestIsAllowed ? "kubelet_token" in sent : "refusal" in sent;
  }

  grant({ kubelet, proxy, client, serial, epoch }: Tokens): void {
    const tokens = { kubelet_token: kubelet, proxy_token: proxy, client_token: client };
    this.relation.address(this.unit, {
      ...tokens,
      "token-serial": `${serial}`,
      "token-epoch": `${epoch}`,
      refusal: "",
    });
  }

  refuse(): void {
    const refusal = `${this.unit} may ask only for ${nodeUser(this.nodeName)} in ${nodeGroup}`;
    this.relation.address(this.unit, { kubelet_token: "", proxy_token: "", client_token: "", refusal });
  }

  /** Nothing until its kubelet runs. */
  get resolvers(): Resolvers | undefined {
    return decodeResolvers(this.member.data);
  }

  get report(): Data {
    return this.member.data;
  }

  ordersUnder(key: string): string | undefined {
    return this.relation.sentTo(this.unit)[key];
  }

  order(key: string, text: string | undefined): void {
    this.relation.address(this.unit, { [key]: text });
  }

  drainAnswer(): DrainAnswer | undefined {
    return decodeDrainAnswer(this.relation.sentTo(this.unit).drain);
  }

  answerDrain(answer: DrainAnswer | undefined): void {
    this.relation.address(this.unit, { drain: answer && JSON.stringify(answer) });
  }
}

export interface Departure {
  readonly unit: string;
  readonly nodeName: string;
  acknowledge(): void;
}

export function departuresOf(relation: Relation): Departure[] {
  return relation.departed.map(({ name, nodeName }) => ({
    unit: name,
    nodeName,
    acknowledge: () => relation.acknowledge(name),
  }));
}

export class KubeControlProvider {
  readonly name: string;
  readonly workers: readonly Worker[];
  readonly departures: readonly Departure[];

  constructor(private readonly endpoint: Endpoint) {
    this.name = endpoint.name;
    this.workers = endpoint.relations.flatMap((relation) =>
      relation.members.map((member) => new Worker(relation, member)),
    );
    this.departures = endpoint.relations.flatMap(departuresOf);
  }

  get connected(): boolean {
    return this.workers.length > 0;
  }

  /** How many workers there are to be, joined or not. */
  get planned(): number {
    return this.endpoint.relations.flatMap(({ goal }) => Object.values(goal)).filter((life) => life === "alive").length;
  }

  get gpuAvailable(): boolean {
    return this.workers.some((worker) => worker.gpu);
  }

  /** The complete requests that have no answer. Only the leader answers, so the others see none. */
  get pending(): Worker[] {
    return this.endpoint.leads ? this.workers.filter((worker) => worker.request && !worker.answered) : [];
  }

  sendDns({ address, domain, port }: Dns): void {
    publishAll(this.endpoint, { "sdn-ip": address, domain, port: `${port}` });
  }

  sendApiEndpoint(url: string): void {
    publishAll(this.endpoint, { "api-endpoints": JSON.stringify([url]) });
  }

  /** The version that all of this unit's control-plane services have reached. */
  sendVersion(version: string): void {
    publishAll(this.endpoint, { version });
  }
}
