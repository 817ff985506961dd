import * as z from "zod";

/** `provisioner` is for the controller's own worker, and for a superuser on a model's path. */
export type Access = "anyone" | "logged-in" | "user" | "provisioner" | "agent";

export interface Method<A extends Access, Params extends z.ZodType, Result> {
  readonly access: A;
  readonly params: Params;
  /** Carries the type only. */
  readonly result?: Result;
}

export function method<A extends Access, Shape extends z.ZodRawShape>(
  access: A,
  shape: Shape,
): { returns<Result = Record<string, never>>(): Method<A, z.ZodObject<Shape>, Result> } {
  return { returns: () => ({ access, params: z.object(shape) }) };
}
