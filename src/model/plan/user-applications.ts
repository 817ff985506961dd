/** The user's own applications and relations, as an addition to what the engine has made. */

import { KeelsonError } from "../../basics/errors.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import { engineTraits } from "../../engines/traits.ts";
import { providerTraits } from "../../providers/traits.ts";
import { controlGroupOf, groupsWithRole } from "../../spec/rules.ts";
import type { Spec } from "../../spec/spec.ts";
import { type CharmMeta, valuesOf } from "../charm-meta/charm-meta.ts";
import { storageWanted } from "../charm-meta/storage.ts";
import type { RelationEnd } from "../state/entities.ts";
import type { State } from "../state/state.ts";
import { maxOperatedName, operatedAt } from "../views/placement.ts";
import { relationKey, type Topology } from "./topology.ts";

type Declared = CharmMeta["endpoints"][string];
type Planned = Topology["relations"][number];

/** A user may name this endpoint. A built-in charm may serve it under another name, apart from the nodes' own. */
export interface ResolvedEndpoint extends Declared {
  readonly application: string;
  readonly name: string;
  readonly servedAs?: string;
}

/** Every principal has it, so that any subordinate can attach. */
const info = (application: string): ResolvedEndpoint => ({
  application,
  name: "juju-info",
  interface: "juju-info",
  role: "provider",
});
const spelled = ({ application, name }: ResolvedEndpoint): string => `${application}:${name}`;
const fits = (a: ResolvedEndpoint, b: ResolvedEndpoint): boolean =>
  a.application !== b.application &&
  a.interface === b.interface &&
  [a.role, b.role].sort().join() === "provider,requirer";

/** An application with no `to` runs on this group. */
export const defaultGroupOf = (spec: Spec): string => groupsWithRole(spec, "worker")[0]?.[0] ?? controlGroupOf(spec);

/** This knows which endpoints can be related in one cluster. */
export class EndpointResolver {
  private readonly sockets: ResolvedEndpoint[];
  private readonly subordinates = new Set<string>();

  constructor(
    private readonly state: State,
    private readonly spec: Spec,
    offered: readonly ResolvedEndpoint[],
  ) {
    this.sockets = [...offered, ...Object.keys(spec.nodeGroups).map(info)];
    for (const application of Object.keys(spec.applications ?? {})) {
      const { endpoints, subordinate, platform } = this.metaOf(application);
      this.sockets.push(...Object.entries(endpoints).map(([name, each]) => ({ ...each, application, name })));
      if (subordinate) this.subordinates.add(application);
      else if (!platform && !Object.hasOwn(endpoints, "juju-info")) this.sockets.push(info(application));
    }
  }

  /** Returns the one pair of endpoints that two names, as `app` or `app:endpoint`, can mean. The provider is first. */
  match(first: string, second: string): [ResolvedEndpoint, ResolvedEndpoint] {
    const pairs = (left: ResolvedEndpoint[], right: ResolvedEndpoint[]): [ResolvedEndpoint, ResolvedEndpoint][] =>
      left.flatMap((a) =>
        right
          .filter((b) => fits(a, b))
          .map((b): [ResolvedEndpoint, ResolvedEndpoint] => (a.role === "provider" ? [a, b] : [b, a])),
      );
    const listed = (found: [ResolvedEndpoint, ResolvedEndpoint][]): string =>
      found.map((pair) => pair.map(spelled).join(" ")).join("; ");
    const all = pairs(this.named(first), this.named(second));
    const explicit = all.filter(([provider]) => provider.name !== "juju-info");
    const [only, another] = explicit.length > 0 ? explicit : all;
    if (another)
      throw new KeelsonError("invalid", `${first} and ${second} match in several ways`, `Name one: ${listed(all)}.`);
    if (only) return only;
    const whole = (name: string): ResolvedEndpoint[] => this.named(name.split(":")[0] ?? "");
    const between = pairs(whole(first), whole(second));
    const elsewhere = pairs(this.named(first), this.sockets);
    const others = between.length > 0 ? between : [...elsewhere, ...pairs(this.named(second), this.sockets)];
    const hint = others.length > 0 ? `These would: ${listed(others)}.` : "Nothing in the cluster matches either.";
    throw new KeelsonError("invalid", `${first} and ${second} do not match`, hint);
  }

  /** The pair is written as `[app:endpoint, app:endpoint]`. */
  spell(first: string, second: string): string[] {
    return this.match(first, second).map(spelled);
  }

  /** Spells the one relation in the spec that two names can mean, however many other pairs of endpoints would match. */
  existing(first: string, second: string): string[] {
    const [left, right] = [this.named(first), this.named(second)];
    const found = (this.spec.relations ?? [])
      .map(([a = "", b = ""]) => this.match(a, b))
      .filter(([a, b]) => (left.includes(a) && right.includes(b)) || (left.includes(b) && right.includes(a)))
      .map((pair) => pair.map(spelled).join(" "));
    const pairs = [...new Set(found)];
    if (pairs.length > 1)
      throw new KeelsonError(
        "invalid",
        `${first} and ${second} are related in several ways`,
        `Name one: ${pairs.join("; ")}.`,
      );
    if (!pairs[0]) throw new KeelsonError("not-found", `${first} and ${second} are not related`);
    return pairs[0].split(" ");
  }

  expand(): Pick<Topology, "applications" | "relations"> {
    const pairs = (this.spec.relations ?? []).map(([first = "", second = ""]) => this.match(first, second));
    const peers = this.sockets.filter(({ role }) => role === "peer").map((socket) => [socket]);
    const relations = new Map([...peers, ...pairs].map((ends) => [relationKey(this.relate(ends)), ends]));
    for (const socket of this.sockets) {
      const count = [...relations.values()].filter((ends) => ends.includes(socket)).length;
      if (count > (socket.limit ?? count))
        throw new KeelsonError("refused", `${spelled(socket)} takes ${socket.limit} at most, not ${count} relations`);
    }
    return {
      applications: Object.keys(this.spec.applications ?? {}).map((name) => this.place(name)),
      relations: [...relations.values()].map((ends) => this.relate(ends)),
    };
  }

  private metaOf(application: string): CharmMeta {
    const charm = this.state.get("charm", application);
    if (!charm) throw new KeelsonError("invalid", `no charm has been uploaded for ${application}`);
    return charm.meta;
  }

  private named(text: string): ResolvedEndpoint[] {
    const [application = "", endpoint] = text.split(":");
    const own = this.sockets.filter((socket) => socket.application === application);
    if (own.length === 0 && !this.subordinates.has(application)) {
      const hint = suggestion(application, [...new Set(this.sockets.map((socket) => socket.application))]);
      throw new KeelsonError("invalid", `${quote(application)} is no application that can be related`, hint);
    }
    const found = own.filter(({ name }) => endpoint === undefined || name === endpoint);
    if (found.length > 0 || endpoint === undefined) return found;
    const names = own.map(({ name }) => name);
    throw new KeelsonError("invalid", `${application} has no endpoint ${quote(endpoint)}`, suggestion(endpoint, names));
  }

  private relate(sockets: readonly ResolvedEndpoint[]): Planned {
    const isLocal = sockets.length > 1 && sockets.some(({ scope }) => scope);
    if (isLocal && !sockets.some(({ application }) => this.subordinates.has(application)))
      throw new KeelsonError("invalid", `${sockets.map(spelled).join(" and ")} need one side to be a subordinate`);
    if (isLocal && sockets.some(({ application }) => this.state.get("charm", application)?.meta.platform))
      throw new KeelsonError("invalid", `${sockets.map(spelled).join(" and ")} need both sides to be on machines`);
    const ends = sockets.map(
      ({ application, name, servedAs = name, role }): RelationEnd => ({
        application,
        endpoint: servedAs,
        role,
        shares: [],
        cleansUp: false,
      }),
    );
    return { interface: sockets[0]?.interface ?? "", scope: isLocal ? "container" : "global", ends };
  }

  private place(name: string): Topology["applications"][number] {
    const { spec } = this;
    const meta = this.metaOf(name);
    const { to, scale, machines, options = {}, storage, storagePool } = spec.applications?.[name] ?? {};
    const config = valuesOf(meta.options, options, name, "option");
    const wanted = { config, storage: storageWanted(name, meta, storage) };
    const common = { name, charm: meta.name, guest: true, ...wanted, certificates: {} };
    if (meta.platform) {
      this.refuseOperator(name, meta, to);
      return { ...common, operated: true, scale: scale ?? 1 };
    }
    if (!providerTraits(spec.provider.type).hasMachines)
      throw new KeelsonError("refused", `${name} is a machine charm, and ${spec.name} has no machines`);
    if (storagePool) throw new KeelsonError("invalid", `${name} is a machine charm, so it has no \`storagePool\``);
    if (meta.subordinate && (to || scale))
      throw new KeelsonError("invalid", `${name} is a subordinate, so it has no \`to\` or \`scale\``, "Relate it.");
    const group = meta.subordinate ? undefined : (to ?? defaultGroupOf(spec));
    const count = spec.nodeGroups[group ?? ""]?.count ?? 0;
    // A group may shrink under an application, but more units than machines is never asked for.
    if (scale && scale > count && scale !== this.state.get("application", name)?.scale)
      throw new KeelsonError("refused", `${name} has at most one unit on each machine, and ${group} has ${count}`);
    return { ...common, group, scale, machines };
  }

  private refuseOperator(name: string, meta: CharmMeta, to: string | undefined): void {
    const { engine } = this.spec;
    if (!engineTraits(engine).runsOperators)
      throw new KeelsonError("refused", `${name} is a Kubernetes charm, and this cluster runs ${engine}`);
    if (to || meta.subordinate)
      throw new KeelsonError("invalid", `${name} runs in pods, so it has no \`to\` and cannot be a subordinate`);
    if (name.length > maxOperatedName || operatedAt(name) || operatedAt(`-${name}`) === "") {
      const hint = `Use up to ${maxOperatedName} characters, and do not end with "operator".`;
      throw new KeelsonError("invalid", `${name} cannot name a Kubernetes application`, hint);
    }
  }
}
