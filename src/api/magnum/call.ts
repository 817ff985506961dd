/** What every route of Magnum's API is given, and what it may answer. */
import type * as z from "zod";
import { KeelsonError } from "../../basics/errors.ts";
import type { Services } from "../../controller/services.ts";
import { superuser, type User } from "../http/access.ts";
import type { Access, Route } from "../http/route.ts";

export interface MagnumCall {
  readonly controller: Services;
  readonly user: User;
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

/** Magnum's templates and its default cloud belong to no one cluster, so no cluster's grant is enough. */
export const superusers: Access<User> = superuser("Magnum's API");

export interface MagnumRoute extends Omit<Route<User>, "handle"> {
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
