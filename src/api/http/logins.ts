/** The ways in which a request can say who sent it. Each API lists those that it takes. */
import type { Caller } from "../../controller/identity/logins.ts";
import { holderOf } from "../../controller/identity/tokens.ts";
import { owner } from "../../model/state/access-list.ts";
import type { Exchange, LoginMethod } from "./route.ts";

export const sourceOf = ({ request }: Pick<Exchange, "request">): string => request.socket.remoteAddress ?? "";

function basicCredentials({ request }: Pick<Exchange, "request">): { name: string; password: string } | undefined {
  const encoded = /^Basic (.*)$/i.exec(request.headers.authorization ?? "")?.[1];
  if (!encoded) return;
  const [name = "", ...password] = Buffer.from(encoded, "base64").toString().split(":");
  return { name, password: password.join(":") };
}

/**
 * Basic authentication with the tag and the password that `Admin.Login` takes, so agents can use it too. A request
 * with no credentials is refused in the same words as one with wrong ones.
 */
export function tagAndPassword(exchange: Pick<Exchange, "controller" | "request">, model?: string): Promise<Caller> {
  const { name: tag = "", password = "" } = basicCredentials(exchange) ?? {};
  return exchange.controller.logins.authenticate(tag, password, model, sourceOf(exchange));
}

/** Basic authentication with a user's bare name, as OpenStack's clients send it. */
export const nameAndPassword: LoginMethod = (exchange, model) => {
  const given = basicCredentials(exchange);
  if (!given) return;
  return exchange.controller.logins.authenticate(`user-${given.name}`, given.password, model, sourceOf(exchange));
};

/** OpenStack's header for a token. It holds the token of a login to Keelson, or else the owner's password. */
export const tokenHeader: LoginMethod = (exchange, model) => {
  const token = String(exchange.request.headers["x-auth-token"] ?? "");
  if (!token) return;
  return exchange.controller.logins.authenticate(`user-${holderOf(token) ?? owner}`, token, model, sourceOf(exchange));
};
