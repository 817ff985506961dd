/** How an add-on takes part in the passes of the node charms, so that it needs no application of its own. */
import type { Access, Kubernetes } from "../../../clients/kubernetes/client.ts";
import type { OrderChannel } from "../../../interfaces/node-orders.ts";
import type { Charm, Config, Context, Data, Holding, Status } from "../../../sdk/index.ts";

export interface DutyContext extends Pick<Context, "afresh" | "cluster" | "host" | "log" | "memory"> {
  readonly config: Config;
}

/** A node, as a duty of the leader's sees it. */
export interface DutyNode {
  readonly nodeName: string;
  /** The node's own relation data. A worker is not trusted, so this must be decoded with care. */
  readonly report: Data;
  /** These are the orders that it was last given. */
  readonly orders: string | undefined;
  order(text: string | undefined): void;
}

/** The leader, as a duty on a node sees it. */
export interface DutyLeader extends Pick<OrderChannel, "lastReport" | "report"> {
  readonly orders: string | undefined;
}

export interface DutyServiceInputs {
  /** Returns the service's own credentials. Those of a worker end when its other tokens do. */
  access(): Promise<Access>;
  /** Takes those credentials off the machine, once the service has gone. */
  dropAccess(): Promise<void>;
  /** The pod network in force is that of a user's charm. */
  readonly hasForeignNetwork: boolean;
}

/** A service that a duty runs on every node. */
export interface DutyService {
  /** In Kubernetes it is `dutyUser` of this, in `dutyGroup` of this. It has no rights but those that its duty binds. */
  readonly identity: string;
  /** Starts it, or removes it. A new node's kubelet waits until this has stopped throwing `NotReady`. */
  keep(context: DutyContext, inputs: DutyServiceInputs): Promise<void>;
  /** It is asked once the node is Ready. While it returns a status, the node's unit has that. */
  status(context: DutyContext): Promise<Status | undefined>;
}

export interface Duty {
  /** The key of its orders in relation data. */
  readonly key: string;
  /** It completes the status "waiting for the API server, to tend ...". */
  readonly subject: string;
  /** Options that it adds to both node charms. */
  readonly options?: Charm["options"];
  /** Runs in each pass of the control plane's leader. While it returns a status, the cluster is not ready. */
  onLeader?(context: DutyContext, api: Kubernetes, nodes: readonly DutyNode[]): Promise<Status | undefined>;
  /** Runs in each node's pass, ahead of the kubelet. Returns what it keeps there, or nothing while it cannot tell. */
  onNode?(context: DutyContext, leader: DutyLeader): Promise<Holding[] | undefined>;
  readonly service?: DutyService;
  /** Returns what would be lost with each node, for a plan that drains or destroys. It changes nothing. */
  survey?(api: Kubernetes, cluster: string): Promise<Holding[]>;
}

export const dutyGroup = (identity: string): string => `keelson:${identity}`;
export const dutyUser = (identity: string, nodeName: string): string => `${dutyGroup(identity)}:${nodeName}`;
export const identitiesOf = (duties: readonly Duty[]): string[] =>
  duties.flatMap(({ service }) => service?.identity ?? []);

export function optionsOfDuties(duties: readonly Duty[]): Record<never, never> {
  return Object.fromEntries(duties.flatMap(({ options = {} }) => Object.entries(options)));
}

/** If any duty cannot tell what it holds, the node's earlier list stands, so that a plan never lists too little. */
export async function runNodeDuties(
  context: DutyContext & Pick<Context, "holds">,
  duties: readonly Duty[],
  channel: OrderChannel,
): Promise<void> {
  const holdings: (Holding[] | undefined)[] = [];
  for (const duty of duties) {
    if (!duty.onNode) continue;
    const leader: DutyLeader = {
      orders: channel.ordersUnder(duty.key),
      lastReport: () => channel.lastReport(),
      report: (changes) => channel.report(changes),
    };
    holdings.push(await duty.onNode(context, leader));
  }
  if (holdings.every((held) => held !== undefined)) context.holds(holdings.flat());
}
