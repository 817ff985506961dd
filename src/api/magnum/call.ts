/** What every route of Magnum's API is given, and what it may answer. */
import type * as z from "zod";
import { KeelsonError } from "../../basics/errors.ts";
import type { Services } from "../../controller/services.ts";
import type { Tenant } from "../../controller/tenants/tenants.ts";
import type { Route } from "../http/route.ts";

/** A superuser of the controller's, or a tenant. */
export interface MagnumCaller {
  /** The superuser's name, or the tenant's id in Keystone. */
  readonly id: string;
  readonly actor: string;
  /** A superuser has none. */
  readonly project: string | null;
  /** A superuser or an admin of the cloud may publish templates, set quotas, and manage every tenant's things. */
  readonly isAdmin: boolean;
  readonly tenant?: Tenant;
}

export interface MagnumCall {
  readonly controller: Services;
  readonly caller: MagnumCaller;
  /** The controller's URL as the client reached it, with no `/v1`. */
  readonly origin: string;
  readonly path: string;
  readonly query: URLSearchParams;
  /** The minor of the microversion. */
  readonly version: number;
  readonly body: unknown;
}

export interface Reply {
  readonly status: number;
  readonly body?: unknown;
}

export interface MagnumRoute extends Omit<Route<MagnumCaller>, "handle"> {
  /** The first microversion that has the route. */
  readonly since?: number;
  /** `segments` are what the stars of the path stand for, decoded. */
  handle(call: MagnumCall, ...segments: string[]): Promise<Reply>;
}

/** An error whose HTTP status no `ErrorCode` stands for. */
export class HttpError extends KeelsonError {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super("invalid", message);
  }
}

export const invalid = (message: string): KeelsonError => new KeelsonError("invalid", message);
export const forbidden = (message: string): KeelsonError => new HttpError(403, message);

export function parseBody<T>(schema: z.ZodType<T>, body: unknown): T {
  const { data, error } = schema.safeParse(body);
  if (!error) return data;
  const problems = error.issues
    .slice(0, 10)
    .map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": "));
  throw invalid(problems.join(" "));
}

export function linksTo({ origin }: MagnumCall, path: string): object[] {
  return [
    { href: `${origin}/v1/${path}`, rel: "self" },
    { href: `${origin}/${path}`, rel: "bookmark" },
  ];
}

export const timeOf = (time: number | undefined): string | null =>
  time === undefined ? null : new Date(time).toISOString().replace("Z", "000+00:00");

/** Finds an item by its uuid, or else by a name that only one item has. */
export function pick<T extends { uuid: string; name: string | null }>(
  kind: string,
  items: readonly T[],
  key: string,
): T {
  const [first, second] = items.some(({ uuid }) => uuid === key)
    ? items.filter(({ uuid }) => uuid === key)
    : items.filter(({ name }) => name === key);
  if (second) throw new HttpError(409, `Several ${kind}s are named ${key}. Use the uuid.`);
  if (!first) throw new KeelsonError("not-found", `The ${kind} ${key} could not be found.`);
  return first;
}
