/** Brings one stack to where it should be. It looks before every step, so that after a crash no step is taken twice. */
import { formatDuration } from "../../basics/duration.ts";
import { KeelsonError } from "../../basics/errors.ts";
import { type Clock, pause } from "../../system/clock.ts";
import type { ClusterHandle } from "../provider.ts";
import type { Blueprint } from "./blueprint.ts";
import type { Heat, Stack, StackResource, StackSummary } from "./heat.ts";
import type { Server } from "./held-servers.ts";

/** How long the cloud's API may fail without a break before the step in hand is given up. */
export const apiPatience = 30_000;
/** How long past its own timeout Heat may keep a stack in progress. */
const grace = 300_000;

/** `culprits` are the stack's own resources that failed, which for a server is its machine. */
export class StackFailure extends KeelsonError {
  constructor(
    message: string,
    readonly culprits: readonly string[],
  ) {
    super("refused", message);
  }
}

const inWords = (status: string): string => status.toLowerCase().replaceAll("_", " ");
const isBusy = ({ stack_status }: StackSummary): boolean => stack_status.endsWith("_IN_PROGRESS");

/** The reasons of the innermost resources that failed, and not of those that were only called off. */
export function failureOf(stack: StackSummary, resources: readonly StackResource[]): StackFailure {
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
  const culprits = innermost.map(({ resource_name, parent_resource }) => parent_resource || resource_name);
  return new StackFailure(
    reasons.length > 0 ? `${headline} at ${reasons.join("; ")}` : `${headline}: ${stack.stack_status_reason}`,
    culprits,
  );
}

export class StackDriver {
  private readonly task: string;
  private readonly seen = new Set<string>();
  private readonly underWay = new Map<string, string>();
  /** How often a stack in progress has been read. While this grows, the cloud's API is not failing without a break. */
  private answers = 0;

  constructor(
    private readonly name: string,
    private readonly heat: () => Heat,
    private readonly cluster: Pick<ClusterHandle, "signal" | "report" | "record">,
    private readonly clock: Clock,
  ) {
    this.task = `stack ${name}`;
  }

  /** Returns the stack, with its outputs, once it is complete as the latest blueprint has it. */
  apply(blueprint: (stack: Stack | undefined) => Promise<Blueprint>): Promise<Stack> {
    // A stack that had failed before this call is tried once more. One that fails during it is reported.
    let tried: string | undefined;
    return this.persist(async () => {
      const stack = await this.find();
      const { request, revision } = await blueprint(stack);
      if (stack && isBusy(stack)) {
        tried = String(stack.parameters.revision);
        return void (await this.follow(stack, request.timeout_mins * 60_000));
      }
      const isCurrent = stack?.parameters.revision === revision;
      if (stack && isCurrent && /^(CREATE|UPDATE|CHECK|RESUME)_COMPLETE$/.test(stack.stack_status))
        return this.heat().show(stack, true);
      if (stack && isCurrent && tried === revision) throw failureOf(stack, await this.heat().resources(stack));
      if (stack) await this.skipEvents(stack);
      await (stack ? this.heat().update(stack, request) : this.heat().create(this.name, request));
      tried = revision;
      await this.cluster.record(`asked Heat to ${stack ? "update" : "create"} the stack ${this.name}`);
      await this.awaitUptake(stack, revision);
    });
  }

  servers(): Promise<Server[]> {
    return this.persist(async () => {
      const stack = await this.find();
      return stack ? this.heat().servers(stack) : [];
    });
  }

  /** A second DELETE would cancel the first, and can leave a stack that no DELETE clears. */
  async remove(): Promise<void> {
    let tried = false;
    await this.persist(async () => {
      const stack = await this.find();
      if (!stack) return true;
      if (stack.stack_status === "DELETE_IN_PROGRESS") {
        tried = true;
        return void (await this.follow(stack, 3_600_000));
      }
      if (tried && stack.stack_status === "DELETE_FAILED") throw failureOf(stack, await this.heat().resources(stack));
      await this.skipEvents(stack);
      await this.heat().delete(stack);
      tried = true;
      await this.cluster.record(`asked Heat to delete the stack ${this.name}`);
      await this.awaitUptake(stack);
    });
  }

  private async find(): Promise<Stack | undefined> {
    const found = (await this.heat().list({ name: this.name })).find(({ stack_name }) => stack_name === this.name);
    return found && this.heat().show(found);
  }

  /** Repeats `step` until it has a result. After a failed call it waits first, as that may yet have taken effect. */
  private async persist<T>(step: () => Promise<T | undefined>): Promise<T> {
    const { cluster, clock } = this;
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
          cluster.report(this.task, `waiting for the cloud's API: ${error.message}`);
          await pause(clock, 3000, cluster.signal);
        }
      }
    } finally {
      cluster.report(this.task, "");
    }
  }

  /** Heat may answer before its engine has marked the stack, and the old state must not pass for the outcome. */
  private async awaitUptake(before: Stack | undefined, revision?: string): Promise<void> {
    for (let looks = 0; looks < 10; looks++) {
      const now = await this.find();
      const moved =
        now &&
        (now.stack_status !== before?.stack_status ||
          (revision && before.parameters.revision !== revision && now.parameters.revision === revision));
      if (moved || (before && !now)) return;
      await pause(this.clock, 500, this.cluster.signal);
    }
  }

  private async skipEvents(stack: Stack): Promise<void> {
    for (const { id } of await this.heat().events(stack)) this.seen.add(id);
  }

  private async follow(first: Stack, timeout: number): Promise<void> {
    const { cluster, clock } = this;
    const started = clock.now();
    for (let stack: Stack | undefined = first; stack && isBusy(stack); stack = await this.heat().show(first)) {
      this.answers++;
      await this.relayEvents(stack);
      const waited = clock.now() - started;
      if (waited > timeout + grace)
        throw new KeelsonError(
          "refused",
          `the stack ${this.name} is still ${stack.stack_status} after ${formatDuration(waited)}`,
          "Ask the cloud's operator.",
        );
      await pause(clock, waited < 60_000 ? 1000 : 3000, cluster.signal);
      cluster.signal.throwIfAborted();
    }
    await this.relayEvents(first);
  }

  private async relayEvents(stack: Stack): Promise<void> {
    for (const { id, resource_name: resource, resource_status: status } of await this.heat().events(stack)) {
      if (this.seen.has(id) || resource === this.name) continue;
      this.seen.add(id);
      if (status.endsWith("_IN_PROGRESS")) this.underWay.set(resource, inWords(status));
      else {
        this.underWay.delete(resource);
        if (status !== "UPDATE_COMPLETE") await this.cluster.record(`Heat: ${resource} ${inWords(status)}`);
      }
    }
    const names = [...this.underWay.keys()];
    const what = `${names.slice(0, 6).join(", ")}${names.length > 6 ? ` and ${names.length - 6} more` : ""}`;
    this.cluster.report(this.task, `stack ${this.name} ${inWords(stack.stack_status)}${what ? `: ${what}` : ""}`);
  }
}
