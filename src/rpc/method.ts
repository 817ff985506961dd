import * as z from "zod";
import type { Level } from "../model/access/access.ts";

/**
 * Who may call a method. `user` is any user, and the handler narrows that. A level is needed on the `cluster` of its
 * parameters, or with `onModel` on the cluster of the connection's path.
 */
export type Access = "anyone" | "logged-in" | "agent" | "user" | Level;

export interface Method<A extends Access, Params extends z.ZodType, Result> {
  readonly access: A;
  readonly onModel?: boolean;
  readonly params: Params;
  /** This is never set. It only carries the result's type. */
  readonly result?: Result;
}

interface Declaring<A extends Access, Shape extends z.ZodRawShape> {
  returns<Result = Record<string, never>>(): Method<A, z.ZodObject<Shape>, Result>;
}

export function method<A extends Access, Shape extends z.ZodRawShape>(access: A, shape: Shape): Declaring<A, Shape> {
  return { returns: () => ({ access, params: z.object(shape) }) };
}

/** Juju's clients name no cluster in a call. */
export function modelMethod<A extends Level, Shape extends z.ZodRawShape>(
  access: A,
  shape: Shape,
): Declaring<A, Shape> {
  return { returns: () => ({ access, onModel: true, params: z.object(shape) }) };
}

/** Go and Python send null for what is empty. */
export const orElse = <T>(schema: z.ZodType<T>, empty: T): z.ZodType<T> =>
  z.preprocess((input) => input ?? empty, schema);

/** The schemas that many methods' parameters share. */
export const name = z.string().min(1).max(256);
export const line = z.string().max(4096);
export const data = z.record(name, z.string());
