/** Follows the cluster's policies and this node's sandboxes, and keeps the node's rules in step with both. */
import { messageOf } from "../../../basics/errors.ts";
import { type Clock, pause } from "../../../system/clock.ts";
import { Notifier } from "../../../system/concurrency.ts";
import { compile } from "../compiler/compile.ts";
import { namespaceOf, nodeOf, podOf, policyOf } from "../compiler/objects.ts";
import type { Sandbox } from "../compiler/ruleset.ts";
import type { Trouble } from "../places.ts";
import type { Api, ApiObject } from "./api.ts";
import type { Firewall } from "./firewall.ts";
import { type Collection, type Failure, Informer } from "./informer.ts";
import type { Occupants } from "./sandboxes.ts";

export interface Surroundings {
  readonly nodeName: string;
  readonly api: Api;
  readonly clock: Clock;
  readonly firewall: Pick<Firewall, "load" | "repair">;
  occupants(): Occupants;
  log(message: string): void;
}

const repairInterval = 2000;
/** Everything is read again this often, in case a change to the runtime's records went unnoticed. */
const refreshInterval = 30_000;
/** Most new pods are confirmed within this time, and then one load does for them. */
const confirmationPatience = 200;
const confirmAgainAfter = 250;
/** Work that takes longer than this is followed by a rest, so a busy cluster cannot make it take a whole core. */
const briefWork = 200;
/** A failure that is younger than these is no trouble yet. An API server takes some seconds to restart. */
const tolerance = { api: 15_000, kernel: 3000 };

export class Enforcer {
  private readonly wakeUp = new Notifier();
  private readonly policies;
  private readonly pods;
  private readonly namespaces;
  private readonly nodes;
  /** The informers that have been started. */
  private readonly informers = new Set<Pick<Informer<ApiObject, unknown>, "isFilled" | "failure">>();
  /** The ids of the sandboxes that are confirmed, and of those that the server is being asked about. */
  private readonly confirmed: Set<string>;
  private readonly asking = new Set<string>();
  private readonly failures = new Map<"load" | "repair", Failure>();
  private isStale = true;
  private hasLoaded = false;

  constructor(private readonly surroundings: Surroundings) {
    const inform = <Raw extends ApiObject, Kept>(collection: Collection<Raw, Kept>): Informer<Raw, Kept> =>
      new Informer(surroundings.api, surroundings.clock, collection, () => this.notice());
    this.policies = inform({ group: "/apis/networking.k8s.io/v1", plural: "networkpolicies", reduce: policyOf });
    this.pods = inform({ group: "/api/v1", plural: "pods", reduce: podOf });
    this.namespaces = inform({ group: "/api/v1", plural: "namespaces", reduce: namespaceOf });
    this.nodes = inform({ group: "/api/v1", plural: "nodes", reduce: nodeOf });
    // The first list of policies is newer than these, and nothing is loaded before it. So they are never cut off.
    this.confirmed = new Set(surroundings.occupants().sandboxes.map(({ id }) => id));
  }

  /** Call this when something that the rules depend on may have changed. */
  notice(): void {
    this.isStale = true;
    this.wakeUp.notify();
  }

  get trouble(): Trouble | undefined {
    const now = this.surroundings.clock.now();
    for (const { cause, since } of this.failures.values()) {
      if (now - since > tolerance.kernel) return { with: "kernel", cause };
    }
    for (const { isFilled, failure } of this.informers) {
      if (failure && (!isFilled || now - failure.since > tolerance.api)) return { with: "api", cause: failure.cause };
    }
    return this.hasLoaded ? undefined : { with: "api", cause: "it has only just started" };
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock } = this.surroundings;
    // The distance counts, since the clock may be put back.
    const hasPassed = (interval: number, since: number): boolean => Math.abs(clock.now() - since) >= interval;
    let repairedAt = 0;
    let updatedAt = 0;
    this.follow(this.policies, signal);
    while (!signal.aborted) {
      const began = clock.now();
      if (this.isStale || this.failures.size > 0 || hasPassed(refreshInterval, updatedAt)) {
        updatedAt = began;
        await this.attempt("load", () => this.update(signal));
      }
      if (hasPassed(repairInterval, repairedAt)) {
        repairedAt = clock.now();
        await this.attempt("repair", () => this.repair());
      }
      const spent = clock.now() - began;
      if (spent > briefWork) await pause(clock, Math.min(spent - briefWork, repairInterval), signal);
      const untilRepair = Math.min(repairedAt + repairInterval - clock.now(), repairInterval);
      await this.wakeUp.wait(signal, { clock, milliseconds: Math.max(0, untilRepair) });
    }
  }

  private follow<Raw extends ApiObject, Kept>(informer: Informer<Raw, Kept>, signal: AbortSignal): void {
    if (this.informers.has(informer)) return;
    this.informers.add(informer);
    void informer.run(signal);
  }

  private async attempt(verb: "load" | "repair", work: () => Promise<void>): Promise<void> {
    const { clock, log } = this.surroundings;
    try {
      await work();
      this.failures.delete(verb);
    } catch (error) {
      const earlier = this.failures.get(verb);
      const cause = messageOf(error);
      if (cause !== earlier?.cause) log(`cannot ${verb} the rules: ${cause}`);
      this.failures.set(verb, { cause, since: earlier?.since ?? clock.now() });
    }
  }

  private async repair(): Promise<void> {
    const { firewall, log } = this.surroundings;
    if (await firewall.repair()) log("put back the rules, which had been removed");
  }

  /** The rules that are in force stay so until all that the next ones need has been read. */
  private async update(signal: AbortSignal): Promise<void> {
    const { nodeName, occupants, firewall, log } = this.surroundings;
    this.isStale = false;
    if (!this.policies.isFilled) return;
    const { sandboxes, probe } = occupants();
    await this.confirmNewcomers(sandboxes, signal);
    const policies = this.policies.items;
    // A cluster that has no policy pays for one idle watch.
    if (policies.length > 0) {
      this.follow(this.pods, signal);
      this.follow(this.namespaces, signal);
      this.follow(this.nodes, signal);
      if (![...this.informers].every(({ isFilled }) => isFilled)) return;
    }
    const cluster = { policies, pods: this.pods.items, namespaces: this.namespaces.items, nodes: this.nodes.items };
    await firewall.load(compile({ ...cluster, nodeName, sandboxes, probe, confirmed: this.confirmed }));
    if (!this.hasLoaded) log("the policies are in force");
    this.hasLoaded = true;
  }

  private async confirmNewcomers(sandboxes: readonly Sandbox[], signal: AbortSignal): Promise<void> {
    const present = new Set(sandboxes.map(({ id }) => id));
    for (const ids of [this.confirmed, this.asking]) {
      for (const id of ids) if (!present.has(id)) ids.delete(id);
    }
    const newcomers = sandboxes.filter(({ id }) => !this.confirmed.has(id) && !this.asking.has(id));
    if (newcomers.length === 0) return;
    const confirmations = Promise.all(newcomers.map((sandbox) => this.confirm(sandbox, signal)));
    await Promise.race([confirmations, pause(this.surroundings.clock, confirmationPatience, signal)]);
  }

  /** The kubelet may hear of a pod before this process hears of the policy that was made just ahead of it. */
  private async confirm({ id, pod }: Sandbox, signal: AbortSignal): Promise<void> {
    const { clock, log } = this.surroundings;
    const report = (error: unknown): void =>
      log(`pod ${pod.namespace}/${pod.name} has no network until the API server answers: ${messageOf(error)}`);
    this.asking.add(id);
    for (let failures = 0; this.asking.has(id) && !signal.aborted; ) {
      try {
        if (await this.policies.isCurrentIn(pod.namespace, signal)) {
          this.asking.delete(id);
          this.confirmed.add(id);
          return this.notice();
        }
      } catch (error) {
        if (failures++ === 0) report(error);
      }
      await pause(clock, Math.min(repairInterval, confirmAgainAfter * (failures + 1)), signal);
    }
  }
}
