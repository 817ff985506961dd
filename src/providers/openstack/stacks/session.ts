/** One cluster's way to its cloud. However many stacks are being worked on, it keeps the calls few. */
import { KeelsonError } from "../../../basics/errors.ts";
import { type Clock, pause } from "../../../system/clock.ts";
import { Limit, Mutex, SharedTasks } from "../../../system/concurrency.ts";
import type { ClusterHandle } from "../../provider.ts";
import { type CloudFacts, timeoutMinutesOf } from "../blueprint.ts";
import { Heat, type StackRequest } from "../heat.ts";
import { Keystone } from "../keystone.ts";
import { foundationOf, loginOf, recall, unansweredKey } from "../provider-state.ts";
import { type HeldStack, purposeOf, purposeWithin, tagOf } from "./names.ts";
import { StackProgress } from "./progress.ts";
import { StackDriver, type StackTarget } from "./stack-driver.ts";

/** Heat checks a whole template before it answers, and gives up on a request that has queued for a minute. */
const changesAtOnce = 4;
/** A request to create a stack may still take effect this long after it was sent. */
const longestUptake = 90_000;

export async function placeOf(keystone: Keystone, signal: AbortSignal): Promise<string> {
  return `project ${(await keystone.project(signal)).id} in ${(await keystone.endpoint("orchestration", signal))?.region}`;
}

export async function cloudOf(
  keystone: Keystone,
  signal: AbortSignal,
  controllerUrl: string,
  publicKey: string,
): Promise<CloudFacts> {
  const { ca = "", verify } = keystone.login;
  const hasOctavia = (await keystone.endpoint("load-balancer", signal)) !== undefined;
  return {
    controllerUrl,
    publicKey,
    hasOctavia,
    ca,
    verifyCa: verify,
    authUrl: (await keystone.endpoint("identity", signal))?.url ?? keystone.url,
  };
}

export class Session {
  private login?: Keystone;
  private nextListing?: Promise<HeldStack[]>;
  private readonly listing = new Mutex();
  private readonly resting = new SharedTasks<void>();
  private readonly changing = new Limit(changesAtOnce);
  private readonly revising = new Mutex();
  private readonly progress = new StackProgress();
  /** How long the last listing took. A Heat that is slow to answer is asked less often. */
  private listingTime = 0;

  constructor(
    private readonly controllerUrl: string,
    readonly clock: Clock,
  ) {}

  keystone(cluster: ClusterHandle): Keystone {
    const login = loginOf(cluster);
    if (!login) throw new KeelsonError("refused", "the cluster has no cloud credentials", "Run `keelson set-cloud`.");
    if (!this.login || JSON.stringify(this.login.login) !== JSON.stringify(login))
      this.login = new Keystone(login, this.clock);
    return this.login;
  }

  heat(cluster: ClusterHandle): Heat {
    return new Heat(this.keystone(cluster), cluster.signal);
  }

  facts(cluster: ClusterHandle): Promise<CloudFacts> {
    return cloudOf(this.keystone(cluster), cluster.signal, this.controllerUrl, foundationOf(cluster)?.publicKey ?? "");
  }

  /** All of the cluster's stacks, from a listing that begins after this call. Callers that come together share it. */
  stacks(cluster: ClusterHandle): Promise<HeldStack[]> {
    this.nextListing ??= this.listing.run(() => {
      this.nextListing = undefined;
      return this.list(cluster);
    });
    return this.nextListing;
  }

  /** Like `stacks`, but it bears with a failing API for as long as a driver does. */
  awaitStacks(cluster: ClusterHandle): Promise<HeldStack[]> {
    return this.driverOf(cluster, "").persist(() => this.stacks(cluster));
  }

  rest(cluster: ClusterHandle): Promise<void> {
    const time = Math.min(5000, Math.max(1000, 2 * this.listingTime));
    return this.resting.run("", () => pause(this.clock, time, cluster.signal));
  }

  /** A driver for the stack that `pick` finds among the cluster's. */
  driver<Found extends HeldStack>(
    cluster: ClusterHandle,
    target: Omit<StackTarget<Found>, "find">,
    pick: (stacks: readonly HeldStack[]) => Found | undefined,
  ): StackDriver<Found> {
    return new StackDriver(
      { ...target, find: async () => pick(await this.stacks(cluster)) },
      {
        cluster,
        clock: this.clock,
        timeout: timeoutMinutesOf(cluster.spec) * 60_000,
        heat: () => this.heat(cluster),
        create: (name, request) => this.changing.run(() => this.create(cluster, name, request)),
        delete: (stack) => this.changing.run(() => this.heat(cluster).delete(stack)),
        rest: () => this.rest(cluster),
        report: (...line) => this.progress.show(cluster, ...line),
      },
    );
  }

  driverOf(cluster: ClusterHandle, name: string, label?: string): StackDriver<HeldStack> {
    return this.driver(cluster, { name, label }, (stacks) => stacks.find(({ stack_name }) => stack_name === name));
  }

  /** Changes something that is remembered, which other tasks may be changing too. */
  revise<T>(cluster: ClusterHandle, key: string, change: (value: T | undefined) => T | undefined): Promise<void> {
    return this.revising.run(async () => {
      const revised = change(recall<T>(cluster, key));
      const text = revised === undefined ? undefined : JSON.stringify(revised);
      if (text !== cluster.recall(key)) await cluster.remember(key, text);
    });
  }

  /**
   * Waits until each stack whose creation went unanswered has appeared, or no longer can. Otherwise one could appear after
   * its machine or its cluster had gone, and stay for ever.
   */
  async awaitUnanswered(cluster: ClusterHandle, isConcerned: (name: string) => boolean): Promise<void> {
    const unanswered = Object.entries(recall<Record<string, number>>(cluster, unansweredKey) ?? {});
    for (const [name, askedAt] of unanswered.filter(([each]) => isConcerned(each))) {
      const deadline = Math.min(askedAt, this.clock.now()) + longestUptake;
      const hasAppeared = async (): Promise<boolean> =>
        (await this.stacks(cluster)).some(({ stack_name }) => stack_name === name);
      try {
        while (this.clock.now() < deadline && !(await hasAppeared())) {
          this.progress.show(cluster, name, "waiting to see whether Heat took a request for", [name]);
          await this.rest(cluster);
          cluster.signal.throwIfAborted();
        }
      } finally {
        this.progress.show(cluster, name);
      }
      await this.noteUnanswered(cluster, name, undefined);
    }
  }

  private async create(cluster: ClusterHandle, name: string, request: StackRequest): Promise<void> {
    cluster.signal.throwIfAborted();
    await this.noteUnanswered(cluster, name, this.clock.now());
    try {
      await this.heat(cluster).create(name, request);
    } catch (error) {
      if (error instanceof KeelsonError && error.code === "refused")
        await this.noteUnanswered(cluster, name, undefined);
      throw error;
    }
    await this.noteUnanswered(cluster, name, undefined);
  }

  private noteUnanswered(cluster: ClusterHandle, name: string, askedAt: number | undefined): Promise<void> {
    return this.revise<Record<string, number>>(cluster, unansweredKey, ({ [name]: _, ...others } = {}) => {
      if (askedAt !== undefined) return { ...others, [name]: askedAt };
      return Object.keys(others).length > 0 ? others : undefined;
    });
  }

  private async list(cluster: ClusterHandle): Promise<HeldStack[]> {
    const heat = this.heat(cluster);
    const started = this.clock.now();
    const topLevel = (await heat.list({ tags: tagOf(cluster.uuid) })).flatMap((stack) => {
      const purpose = purposeOf(cluster, stack);
      return purpose ? [{ ...stack, ...purpose }] : [];
    });
    const combined = topLevel.filter(({ kind }) => kind === "combined");
    const nested = (await heat.listWithin(combined)).flatMap((stack) => {
      const parent = combined.find(({ id }) => id === stack.parent);
      return parent ? [{ ...stack, ...purposeWithin(parent, stack) }] : [];
    });
    this.listingTime = this.clock.now() - started;
    return [...topLevel, ...nested];
  }
}
