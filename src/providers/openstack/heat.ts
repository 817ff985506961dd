/** The calls that Keelson makes to Heat. */

import * as z from "zod";
import { KeelsonError } from "../../basics/errors.ts";
import { type Call, CloudRefusal, type Keystone } from "./keystone.ts";

const text = z
  .string()
  .nullish()
  .transform((value) => value ?? "");
const summarySchema = z.object({
  id: z.string(),
  stack_name: z.string(),
  stack_status: z.string(),
  stack_status_reason: text,
  /** This is the id of the stack that it is nested in, if it is. */
  parent: text,
  tags: z
    .array(z.string())
    .nullish()
    .transform((tags) => tags ?? []),
});
const stackSchema = summarySchema.extend({
  parameters: z.record(z.string(), z.unknown()).default({}),
  outputs: z.array(z.object({ output_key: z.string(), output_value: z.unknown(), output_error: text })).optional(),
});
const progress = { resource_name: z.string(), resource_status: z.string(), resource_status_reason: text };
const resourceSchema = z.object({
  ...progress,
  resource_type: z.string(),
  parent_resource: text,
  physical_resource_id: text,
});
const eventSchema = z.object({ ...progress, id: z.string() });
const templateSchema = z.looseObject({ parameters: z.record(z.string(), z.unknown()) });

export type StackSummary = z.output<typeof summarySchema>;
export type Stack = z.output<typeof stackSchema>;
export type StackResource = z.output<typeof resourceSchema>;
export type StackEvent = z.output<typeof eventSchema>;

/** The body of a creation, a preview or an update. */
export interface StackRequest {
  readonly template: object;
  readonly files?: Readonly<Record<string, string>>;
  readonly environment_files?: readonly string[];
  readonly parameters: Readonly<Record<string, unknown>>;
  readonly timeout_mins: number;
  readonly tags?: string;
}

const pathOf = ({ stack_name, id }: StackSummary): string => `/stacks/${stack_name}/${id}`;

export class Heat {
  constructor(
    private readonly keystone: Keystone,
    private readonly signal: AbortSignal,
  ) {}

  list(filter: { tags: string }): Promise<StackSummary[]> {
    return this.listWhere(Object.entries(filter));
  }

  /** The stacks that are nested directly in these. */
  async listWithin(parents: readonly StackSummary[]): Promise<StackSummary[]> {
    if (parents.length === 0) return [];
    return this.listWhere([["show_nested", "true"], ...parents.map(({ id }): [string, string] => ["owner_id", id])]);
  }

  /** Returns nothing once the stack has been deleted. Outputs take Heat long to work out, so they come only if asked for. */
  async show(summary: StackSummary, withOutputs = false): Promise<Stack | undefined> {
    const found = await this.read(
      `${pathOf(summary)}?resolve_outputs=${withOutputs}`,
      z.object({ stack: stackSchema }),
    );
    return found?.stack.stack_status === "DELETE_COMPLETE" ? undefined : found?.stack;
  }

  /** The stack's latest events, oldest first, without those of its nested stacks. */
  async events(stack: StackSummary): Promise<StackEvent[]> {
    const found = await this.read(
      `${pathOf(stack)}/events?sort_dir=desc&limit=100`,
      z.object({ events: z.array(eventSchema) }),
    );
    return found?.events.reverse() ?? [];
  }

  /** `depth` is how many levels of nested stacks to include. */
  async resources(stack: StackSummary, depth = 0): Promise<StackResource[]> {
    const schema = z.object({ resources: z.array(resourceSchema) });
    return (await this.read(`${pathOf(stack)}/resources?nested_depth=${depth}`, schema))?.resources ?? [];
  }

  async template(stack: StackSummary): Promise<z.output<typeof templateSchema>> {
    const template = await this.read(`${pathOf(stack)}/template`, templateSchema);
    if (!template) throw new KeelsonError("unavailable", `Heat has no template for the stack ${stack.stack_name}`);
    return template;
  }

  async preview(name: string, request: StackRequest): Promise<void> {
    await this.call("POST", "/stacks/preview", { ...request, stack_name: name }, [], true);
  }

  /** It is no error if the stack exists: an earlier try has made it. */
  async create(name: string, request: StackRequest): Promise<void> {
    await this.call("POST", "/stacks", { ...request, stack_name: name, disable_rollback: true }, [409]);
  }

  async update(stack: StackSummary, request: StackRequest): Promise<void> {
    await this.call("PUT", pathOf(stack), { ...request, disable_rollback: true }, [409]);
  }

  async delete(stack: StackSummary): Promise<void> {
    await this.call("DELETE", pathOf(stack), undefined, [404, 409]);
  }

  private async listWhere(filters: [string, string][]): Promise<StackSummary[]> {
    const found = await this.read(
      `/stacks?${new URLSearchParams(filters)}`,
      z.object({ stacks: z.array(summarySchema) }),
    );
    return found?.stacks.filter(({ stack_status }) => stack_status !== "DELETE_COMPLETE") ?? [];
  }

  private async read<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> {
    // A list is never missing, so a 404 for one must not pass for "no stack".
    const body = await this.call("GET", path, undefined, path.startsWith("/stacks?") ? [] : [404], true);
    if (body === undefined) return;
    const { data } = schema.safeParse(body);
    if (!data) throw new KeelsonError("unavailable", `Heat's answer to GET ${path.split("?")[0]} makes no sense`);
    return data;
  }

  private async call(
    method: Call["method"],
    path: string,
    body: object | undefined,
    harmless: readonly number[],
    repeatable = false,
  ): Promise<unknown> {
    const { keystone, signal } = this;
    const endpoint = await keystone.endpoint("orchestration", signal);
    if (!endpoint) {
      const { region, interface: kind } = keystone.login;
      const message = `the cloud's catalog has no ${kind} endpoint for Heat${region ? ` in the region ${region}` : ""}`;
      throw new KeelsonError("refused", message, "Check the region and the interface. Keelson needs Heat.");
    }
    const answer = await keystone.call("Heat", { method, url: endpoint.url + path, body, repeatable }, signal);
    if (answer.status < 300) return answer.body ?? null;
    if (harmless.includes(answer.status)) return;
    if (answer.status === 403 && method !== "GET" && "credential" in keystone.login.identity) {
      const message =
        "Heat refused the application credential: a stack needs a trust, and Keystone gives none to such a login";
      throw new KeelsonError("refused", message, "Log in with a password.");
    }
    throw new CloudRefusal("Heat", answer);
  }
}
