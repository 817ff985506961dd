/** Brings one stack to where it should be. It looks before every step, so that after a crash no step is taken twice. */
import { formatDuration } from "../../../basics/duration.ts";
import { KeelsonError } from "../../../basics/errors.ts";
import { type Clock, pause } from "../../../system/clock.ts";
import type { ClusterHandle } from "../../provider.ts";
import type { Heat, Stack, StackRequest, StackResource, StackSummary } from "../heat.ts";

/** How long the cloud's API may fail without a break before the step in hand is given up. */
const apiPatience = 30_000;
/** How long past its own timeout Heat may keep a stack in progress. */
const grace = 300_000;

/** What the drivers of one cluster's stacks share. */
export interface Surroundings {
  readonly cluster: Pick<ClusterHandle, "signal" | "record">;
  readonly clock: Clock;
  /** How long Heat may take over one change. */
  readonly timeout: number;
  heat(): Pick<Heat, "show" | "events" | "resources" | "update">;
  create(name: string, request: StackRequest): Promise<void>;
  delete(stack: StackSummary): Promise<void>;
  /** Ends at the same moment for all who wait, so that one listing serves them. */
  rest(): Promise<void>;
  report(stack: string, status?: string, subjects?: readonly string[]): void;
}

export interface StackTarget<Found extends StackSummary> {
  /** The name under which it would be made. */
  readonly name: string;
  /** What to call it in progress and events. A stack with no label is reported resource by resource, which costs more calls. */
  readonly label?: string;
  find(): Promise<Found | undefined>;
  beforeDeletion?(stack: Found): Promise<void>;
}

const inWords = (status: string): string => status.toLowerCase().replaceAll("_", " ");
export const isBusy = ({ stack_status }: StackSummary): boolean => stack_status.endsWith("_IN_PROGRESS");
export const isComplete = ({ stack_status }: StackSummary): boolean =>
  /^(CREATE|UPDATE|CHECK|RESUME)_COMPLETE$/.test(stack_status);

/** The reasons of the innermost resources that failed, and not of those that were only called off. */
export function failureOf(stack: StackSummary, resources: readonly StackResource[]): KeelsonError {
  const failed = resources.filter(
    ({ resource_status, resource_status_reason }) =>
      resource_status.endsWith("_FAILED") && !/aborted|cancelled/i.test(resource_status_reason),
  );
  const innermost = failed.filter(
    ({ resource_name, parent_resource }) =>
      parent_resource || !failed.some((other) => other.parent_resource === resource_name),
  );
  const reasons = innermost
    .slice(0, 3)
    .map(({ resource_name, parent_resource, resource_type, resource_status_reason }) => {
      const reason = resource_status_reason
        .replace(/^\w+: resources\.[\w.-]+: /, "")
        .replace(/\s+/g, " ")
        .trim();
      return `${[parent_resource, resource_name].filter(Boolean).join(" ")} (${resource_type}): ${reason}`;
    });
  const headline = `the stack ${stack.stack_name} failed`;
  return new KeelsonError(
    "refused",
    reasons.length > 0 ? `${headline} at ${reasons.join("; ")}` : `${headline}: ${stack.stack_status_reason}`,
  );
}

export class StackDriver<Found extends StackSummary = StackSummary> {
  private readonly seen = new Set<string>();
  private readonly underWay = new Set<string>();
  /** How often a stack in progress has been read. While this grows, the cloud's API is not failing without a break. */
  private answers = 0;

  constructor(
    private readonly target: StackTarget<Found>,
    private readonly around: Surroundings,
  ) {}

  /** Makes or updates the stack, and returns it with its outputs once it is complete as the latest request has it. */
  apply(latest: () => Promise<StackRequest>): Promise<Stack> {
    // A stack that had failed before this call is tried once more. One that fails during it is reported.
    let tried: unknown;
    return this.persist(async () => {
      const stack = await this.findInFull();
      if (stack && isBusy(stack)) {
        tried = stack.parameters.revision;
        return void (await this.follow(stack));
      }
      const request = await latest();
      const { revision } = request.parameters;
      const isCurrent = stack?.parameters.revision === revision;
      if (stack && isCurrent && isComplete(stack)) return this.around.heat().show(stack, true);
      if (stack && isCurrent && tried === revision) throw await this.failureOf(stack);
      await (stack ? this.update(stack, request) : this.create(request));
      tried = revision;
    });
  }

  /**
   * Returns the stack with its outputs, and makes it if there is none. It is never updated: one that could not be made,
   * or that `isObsolete`, is deleted and made again.
   */
  build(request: () => Promise<StackRequest>, isObsolete: (stack: Found) => boolean = () => false): Promise<Stack> {
    let tried = false;
    return this.persist(async () => {
      const stack = await this.target.find();
      if (!stack) {
        await this.create(await request());
        tried = true;
      } else if (isBusy(stack)) {
        tried = stack.stack_status === "CREATE_IN_PROGRESS";
        await this.follow(stack);
      } else if (isObsolete(stack) || stack.stack_status === "DELETE_FAILED") await this.remove();
      else if (stack.stack_status !== "CREATE_FAILED") return this.around.heat().show(stack, true);
      else if (tried) throw await this.failureOf(stack);
      else await this.remove();
    });
  }

  /** Waits until Heat is doing nothing to the stack, and returns it if it still exists. */
  async awaitIdle(): Promise<Found | undefined> {
    const { stack } = await this.persist(async () => {
      const found = await this.target.find();
      return found && isBusy(found) ? void (await this.follow(found)) : { stack: found };
    });
    return stack;
  }

  /** A second DELETE would cancel the first, and can leave a stack that no DELETE clears. */
  async remove(): Promise<void> {
    let tried = false;
    await this.persist(async () => {
      const stack = await this.target.find();
      if (!stack) return true;
      if (stack.stack_status === "DELETE_IN_PROGRESS") {
        tried = true;
        return void (await this.follow(stack));
      }
      if (tried && stack.stack_status === "DELETE_FAILED") throw await this.failureOf(stack);
      await this.target.beforeDeletion?.(stack);
      await this.skipEvents(stack);
      await this.around.delete(stack);
      tried = true;
      await this.around.cluster.record(`asked Heat to delete the stack ${stack.stack_name}`);
      await this.awaitUptake(async () => (await this.target.find())?.stack_status !== stack.stack_status);
    });
  }

  private async create(request: StackRequest): Promise<void> {
    await this.around.create(this.target.name, request);
    await this.around.cluster.record(`asked Heat to create the stack ${this.target.name}`);
    await this.awaitUptake(async () => (await this.target.find()) !== undefined);
  }

  private async update(before: Stack, request: StackRequest): Promise<void> {
    await this.skipEvents(before);
    await this.around.heat().update(before, request);
    await this.around.cluster.record(`asked Heat to update the stack ${before.stack_name}`);
    await this.awaitUptake(async () => {
      const now = await this.findInFull();
      return now?.stack_status !== before.stack_status || now.parameters.revision !== before.parameters.revision;
    });
  }

  private async findInFull(): Promise<Stack | undefined> {
    const found = await this.target.find();
    return found && this.around.heat().show(found);
  }

  private async failureOf(stack: StackSummary): Promise<KeelsonError> {
    return failureOf(stack, await this.around.heat().resources(stack, 2));
  }

  /** Repeats `step` until it has a result. After a failed call it waits first, as that may yet have taken effect. */
  async persist<T>(step: () => Promise<T | undefined>): Promise<T> {
    const { cluster, clock } = this.around;
    try {
      for (let failingSince: number | undefined; ; ) {
        cluster.signal.throwIfAborted();
        const started = clock.now();
        const heard = this.answers;
        try {
          const result = await step();
          if (result !== undefined) return result;
          failingSince = undefined;
        } catch (error) {
          if (!(error instanceof KeelsonError && error.code === "unavailable")) throw error;
          failingSince = this.answers > heard ? clock.now() : (failingSince ?? started);
          const lasted = clock.now() - failingSince;
          if (lasted >= apiPatience)
            throw new KeelsonError(
              "refused",
              `${error.message}, and has been failing for ${formatDuration(lasted)}`,
              error.hint,
            );
          this.around.report(this.target.name, `waiting for the cloud's API: ${error.message}`);
          await pause(clock, 3000, cluster.signal);
        }
      }
    } finally {
      this.around.report(this.target.name);
    }
  }

  /** Heat may answer before its engine has marked the stack, and the old state must not pass for the outcome. */
  private async awaitUptake(hasMoved: () => Promise<boolean>): Promise<void> {
    for (let looks = 0; looks < 5 && !(await hasMoved()); looks++) await this.around.rest();
  }

  private async follow(first: StackSummary): Promise<void> {
    const { cluster, clock, timeout } = this.around;
    const { name, label } = this.target;
    const started = clock.now();
    let stack: StackSummary | undefined = first;
    for (; stack?.id === first.id && isBusy(stack); stack = await this.target.find()) {
      this.answers++;
      await this.relayEvents(stack);
      const status = inWords(stack.stack_status);
      if (label) this.around.report(name, `stack ${status}`, [label]);
      else this.around.report(name, `stack ${name} ${status}`, [...this.underWay]);
      const waited = clock.now() - started;
      if (waited > timeout + grace)
        throw new KeelsonError(
          "refused",
          `the stack ${first.stack_name} is still ${stack.stack_status} after ${formatDuration(waited)}`,
          "Ask the cloud's operator.",
        );
      await this.around.rest();
      cluster.signal.throwIfAborted();
    }
    await this.relayEvents(first);
    if (label) await cluster.record(`Heat: ${label} ${inWords(stack?.stack_status ?? "DELETE_COMPLETE")}`);
  }

  private async skipEvents(stack: StackSummary): Promise<void> {
    if (!this.target.label) for (const { id } of await this.around.heat().events(stack)) this.seen.add(id);
  }

  private async relayEvents(stack: StackSummary): Promise<void> {
    if (this.target.label) return;
    for (const { id, resource_name: resource, resource_status: status } of await this.around.heat().events(stack)) {
      if (this.seen.has(id) || resource === stack.stack_name) continue;
      this.seen.add(id);
      if (status.endsWith("_IN_PROGRESS")) this.underWay.add(resource);
      else {
        this.underWay.delete(resource);
        if (status !== "UPDATE_COMPLETE") await this.around.cluster.record(`Heat: ${resource} ${inWords(status)}`);
      }
    }
  }
}
