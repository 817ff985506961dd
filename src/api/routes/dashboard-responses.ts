/** The headers and the cookie that the dashboard's routes share. */
import type { IncomingMessage } from "node:http";
import type { Daemon } from "../facades/handlers.ts";
import type { Exchange } from "../http/route.ts";

export const frontPage = "/dashboard/";

export const headers = {
  "content-security-policy":
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
};

/** A browser shares cookies among a host's ports, so each controller has a name of its own. */
export const cookieName = ({ uuid }: Daemon): string => `__Host-keelson-${uuid.slice(0, 8)}`;

export function cookieIn({ headers: { cookie = "" } }: IncomingMessage, name: string): string | undefined {
  return cookie
    .split("; ")
    .find((each) => each.startsWith(`${name}=`))
    ?.split("=")[1];
}

/** A browser sends the cookie from any page of the same site, which includes other ports. Only `Origin` tells them apart. */
export function tokenInCookie(daemon: Daemon, request: IncomingMessage): string | undefined {
  const { origin, host } = request.headers;
  return origin === `https://${host}` ? cookieIn(request, cookieName(daemon)) : undefined;
}

export function sessionCookie(daemon: Daemon, token: string, lifetime: number): string {
  return `${cookieName(daemon)}=${token}; Path=/; Secure; HttpOnly; SameSite=Strict; Max-Age=${lifetime / 1000}`;
}

export function redirect({ response }: Exchange, location: string, cookies: string[] = []): void {
  response.writeHead(303, { ...headers, location, "set-cookie": cookies }).end();
}

export function sendText({ response }: Exchange, status: number, text: string): void {
  response.writeHead(status, { ...headers, "content-type": "text/plain; charset=utf-8" }).end(`${text}\n`);
}
