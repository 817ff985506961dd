/** What `login`, the dashboard and Juju's clients hold in place of a password. */
import { randomBytes } from "node:crypto";
import { KeelsonError } from "../../basics/errors.ts";

export const dashboardLifetime = 12 * 3_600_000;
export const commandLifetime = 30 * 86_400_000;

/** A token as the store keeps it. This format must stay compatible. */
export interface Token {
  readonly hash: string;
  readonly expires: number;
  /** The hash of the token that it was obtained with, unless that was a password. It never outlasts that one. */
  readonly parent?: string;
}

export const mostTokens = 100;

export const newToken = (name: string): string => `keelson_${name}_${randomBytes(24).toString("hex")}`;

/** A token says whose it is, for the clients that send no name. */
export const holderOf = (token: string): string | undefined => /^keelson_(.+)_[0-9a-f]{48}$/.exec(token)?.[1];

/** Adds a token, cut to its parent's life. A full list loses the oldest token that no other depends on. */
export function withToken(tokens: readonly Token[], token: Token, now: number): Token[] {
  const live = tokens.filter(({ expires }) => expires > now);
  const parent = live.find(({ hash }) => hash === token.parent);
  if (token.parent && !parent) throw new KeelsonError("unauthorized", "not logged in");
  const added = { ...token, expires: Math.min(token.expires, parent?.expires ?? token.expires) };
  if (live.length < mostTokens) return [...live, added];
  const parents = new Set([...live, added].map((each) => each.parent));
  const spare = live.find(({ hash }) => !parents.has(hash));
  if (!spare)
    throw new KeelsonError("refused", "too many tokens have been made from one another", "Run `keelson login` again.");
  return [...live.filter((each) => each !== spare), added];
}

/** Removes a token and all that descend from it. A token always comes after its parent in the list. */
export function withoutToken(tokens: readonly Token[], hash: string): Token[] {
  const ended = new Set([hash]);
  for (const token of tokens) if (token.parent && ended.has(token.parent)) ended.add(token.hash);
  return tokens.filter((token) => !ended.has(token.hash));
}
