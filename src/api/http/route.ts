/** What an HTTP route declares, and what the dispatcher gives it. */
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Caller } from "../../controller/identity/logins.ts";
import type { Services } from "../../controller/services.ts";
import type { ByteReader } from "../../system/byte-reader.ts";
import type { Daemon } from "../facades/handlers.ts";

/** One request, with the means to answer it. */
export interface Exchange {
  readonly controller: Services;
  readonly daemon: Daemon;
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly body: ByteReader;
  /** What each `*` of the route's path stands for, still percent-encoded. */
  readonly segments: readonly string[];
}

/**
 * One way of logging in. It returns nothing if the request has no credentials of its kind, and rejects if they are
 * wrong. `model` is the UUID of the cluster that the path names, if it names one.
 */
export type LoginMethod = (exchange: Exchange, model?: string) => Promise<Caller> | undefined;

/**
 * Who may use a route. It throws to refuse the request. Otherwise it returns what it found while it checked, such as the
 * user and the cluster, and the handler is given that.
 */
export type Access<Granted> = (exchange: Exchange, logIn: (model?: string) => Promise<Caller>) => Promise<Granted>;

export interface Endpoint<Granted = unknown> {
  readonly access: Access<Granted>;
  handle(exchange: Exchange, granted: Granted): Promise<void>;
}

export interface Route<Granted = unknown> extends Endpoint<Granted> {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Each `*` stands for one segment. */
  readonly path: string;
}

/** The routes that one kind of client uses. They share their ways of logging in, and the shape of their errors. */
export interface Api {
  /** Whether a URL is this API's to answer, with a route or without one. */
  owns(url: string): boolean;
  /** Rewrites a path before it is matched. */
  normalize?(path: string): string;
  /** Throws if no route could answer the request, whoever sent it. */
  check?(request: IncomingMessage): void;
  /** The first of these that finds its credentials in the request decides. */
  readonly logins: readonly LoginMethod[];
  readonly routes: readonly Route[];
  /** Answers a request that matches no route. */
  readonly fallback: Endpoint;
  fail(exchange: Exchange, error: unknown): Promise<void> | void;
}

export const pathOf = ({ url = "" }: IncomingMessage): string => url.replace(/\?.*/s, "");

export const queryOf = ({ url = "" }: IncomingMessage): URLSearchParams =>
  new URLSearchParams(/\?(.*)/s.exec(url)?.[1]);

/** Returns the segments that the pattern's stars stand for, or nothing if the path does not match. */
export function matchPath(pattern: string, path: string): string[] | undefined {
  const wanted = pattern.split("/");
  const given = path.split("/");
  const matches =
    given.length === wanted.length &&
    given.every((segment, index) => (wanted[index] === "*" ? segment !== "" : segment === wanted[index]));
  return matches ? given.filter((_, index) => wanted[index] === "*") : undefined;
}
