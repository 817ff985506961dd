/** `kube-control`: the control plane provides it, and each worker requires it. */

import {
  type Config,
  type Data,
  type Endpoint,
  type EndpointDefinition,
  lowestVersion,
  type Member,
  type Relation,
} from "../sdk/index.ts";
import { type DrainAnswer, type DrainChannel, decodeDrainAnswer } from "./drain.ts";
import { decodeJson, encodeBoolean, isTrue, membersOf, publishAll } from "./encoding.ts";
import { decodeResolvers, encodeResolvers, type Resolvers, type SeenResolvers } from "./kube-resolvers.ts";
import type { OrderChannel, OrderRecipient } from "./node-orders.ts";

export interface Dns {
  readonly address: string;
  readonly domain: string;
  readonly port: number;
}

export interface Tokens {
  readonly kubelet: string;
  readonly proxy: string;
  readonly client: string;
  /** Tells one set from the next. */
  readonly serial: number;
  /** The rotation that made them. */
  readonly epoch: number;
}

export const nodeGroup = "system:nodes";
export const nodeUser = (nodeName: string): string => `system:node:${nodeName}`;

/** A worker, as the control plane sees it. */
export class Worker implements OrderRecipient {
  readonly unit: string;
  readonly nodeName: string;
  readonly address: string;
  readonly life: Member["life"];
  readonly application: string;
  /** Its application's `labels`, `taints` and `cloud`, from the stored config. */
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

/** Each state in the present spelling and in the older one. */
function spell(name: string, connected: boolean, states: Readonly<Record<string, boolean>>): string[] {
  const raised = Object.keys(states).filter((state) => states[state]);
  return [
    ...(connected ? [`endpoint.${name}.joined`, `${name}.connected`] : []),
    ...raised.flatMap((state) => [`endpoint.${name}.${state}`, `${name}.${state}`]),
  ];
}

const provider: EndpointDefinition<KubeControlProvider> = {
  interface: "kube-control",
  role: "provider",
  cleansUp: true,
  bind: (endpoint) => new KubeControlProvider(endpoint),
  flags: (control) =>
    spell(control.name, control.connected, {
      "gpu.available": control.gpuAvailable,
      "auth.requested": control.pending.length > 0,
      departed: control.departures.length > 0,
    }),
};

const requirer: EndpointDefinition<KubeControlRequirer> = {
  interface: "kube-control",
  role: "requirer",
  shares: ["labels", "taints", "cloud"],
  bind: (endpoint) => new KubeControlRequirer(endpoint),
  flags: (control) =>
    spell(control.name, control.connected, {
      "dns.available": control.dns() !== undefined,
      "auth.available": control.connected && control.credentials() !== undefined,
    }),
};

export const kubeControl = { provider, requirer };
