/** What the control plane's units share over their peer relation. It outlives any leader, and only they can read it. */
import { type DrainAnswer, decodeDrainAnswer } from "../../../interfaces/drain.ts";
import { type Departure, departuresOf } from "../../../interfaces/kube-control/provider.ts";
import type { Tokens } from "../../../interfaces/kube-control/terms.ts";
import { type Data, type Member, memoize, type Relation } from "../../../sdk/index.ts";
import { type ClusterKeys, keysIn, newKeys, type Signer, signerIn } from "./keys/cluster-keys.ts";

/** One worker's tokens. The retiring ones stay valid until the worker has changed over. */
export interface Grant {
  readonly nodeName: string;
  readonly current: Tokens;
  readonly retiring?: Tokens;
}

/** The token of one unit of a user's charm. */
export interface ClientGrant extends Pick<Tokens, "serial" | "epoch"> {
  readonly username: string;
  readonly group: string;
  readonly token: string;
}

export const tablesIn = memoize((data: Data): Pick<Ledger, "grants" | "clients" | "subnets"> => {
  const entries = Object.entries(data);
  const under = (prefix: string): [string, string][] =>
    entries.filter(([key]) => key.startsWith(prefix)).map(([key, value]) => [key.slice(prefix.length), value]);
  return {
    grants: new Map(under("grant/").map(([unit, json]) => [unit, JSON.parse(json) as Grant])),
    clients: new Map(under("client/").map(([unit, json]) => [unit, JSON.parse(json) as ClientGrant])),
    subnets: new Map(under("subnet/")),
  };
});

export class Ledger {
  /** The other control-plane units that have joined and not yet ended. */
  readonly peers: readonly Member[];
  readonly departures: readonly Departure[];
  /** By unit. */
  readonly grants: ReadonlyMap<string, Grant>;
  readonly clients: ReadonlyMap<string, ClientGrant>;
  /** By node name. */
  readonly subnets: ReadonlyMap<string, string>;
  /** Rises with every change to the grants. */
  readonly serial: number;

  constructor(
    readonly relation: Relation,
    readonly name: string,
  ) {
    this.peers = relation.members.filter(({ life }) => life !== "dead");
    this.departures = departuresOf(relation);
    ({ grants: this.grants, clients: this.clients, subnets: this.subnets } = tablesIn(relation.ownApplicationData));
    this.serial = Number(relation.ownApplicationData["token-serial"] ?? 0);
  }

  get keys(): ClusterKeys | undefined {
    return keysIn(this.relation.ownApplicationData);
  }

  createKeys(): void {
    this.relation.publishApplication(newKeys());
  }

  signer(serial: number): Signer | undefined {
    return signerIn(this.relation.ownApplicationData, serial);
  }

  setGrant(unit: string, grant: Grant | undefined): void {
    this.setTokens(`grant/${unit}`, grant);
  }

  setClient(unit: string, grant: ClientGrant | undefined): void {
    this.setTokens(`client/${unit}`, grant);
  }

  private setTokens(key: string, grant: object | undefined): void {
    this.relation.publishApplication({ [key]: grant && JSON.stringify(grant), "token-serial": `${this.serial + 1}` });
  }

  setSubnet(nodeName: string, subnet: string | undefined): void {
    this.relation.publishApplication({ [`subnet/${nodeName}`]: subnet });
  }

  /** Whether every other control plane that could be serving has the hashes as of `serial`. */
  hasSpread(serial: number): boolean {
    return this.peers.every(({ lost, data }) => lost || Number(data["token-serial"] ?? 0) >= serial);
  }

  ordersFor(unit: string, key: string): string | undefined {
    return this.relation.ownApplicationData[`${key}/${unit}`];
  }

  order(unit: string, key: string, text: string | undefined): void {
    this.relation.publishApplication({ [`${key}/${unit}`]: text });
  }

  drainAnswerFor(unit: string): DrainAnswer | undefined {
    return decodeDrainAnswer(this.relation.ownApplicationData[`drain/${unit}`]);
  }

  answerDrain(unit: string, answer: DrainAnswer | undefined): void {
    this.relation.publishApplication({ [`drain/${unit}`]: answer && JSON.stringify(answer) });
  }
}
