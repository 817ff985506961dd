/**
 * Serves the dashboard's files, and trades its one-time link for a cookie. The files hold no data, so anyone may have
 * them. The page gets its data over RPC, where the cookie logs it in.
 */

import { readFile } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import { extname, join } from "node:path";
import { errnoOf } from "../../basics/errors.ts";
import { dashboardLifetime } from "../../controller/identity/users.ts";
import type { Daemon } from "../facades/handlers.ts";
import { anyone } from "../http/access.ts";
import type { Api, Exchange } from "../http/route.ts";

const frontPage = "/dashboard/";
const types: Readonly<Record<string, string>> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
};
const headers = {
  "content-security-policy":
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
};

/** A browser shares cookies among a host's ports, so each controller has a name of its own. */
const cookieName = ({ uuid }: Daemon): string => `__Host-keelson-${uuid.slice(0, 8)}`;

/** A browser sends the cookie from any page of the same site, which includes other ports. Only `Origin` tells them apart. */
export function tokenInCookie(
  daemon: Daemon,
  { headers: { origin, host, cookie = "" } }: IncomingMessage,
): string | undefined {
  if (origin !== `https://${host}`) return;
  return cookie
    .split("; ")
    .find((each) => each.startsWith(`${cookieName(daemon)}=`))
    ?.split("=")[1];
}

function redirectToFrontPage({ response }: Exchange, moreHeaders: Record<string, string> = {}): void {
  response.writeHead(303, { ...headers, location: frontPage, ...moreHeaders }).end();
}

/** The pattern admits only plain names, so none leads out of the dashboard's directory. The page has just one URL. */
function fileAt(url: string): string | undefined {
  if (url === frontPage) return "index.html";
  const file = /^\/dashboard\/((?:assets\/)?\w[\w-]*\.\w+)$/.exec(url)?.[1];
  return file === "index.html" ? undefined : file;
}

async function sendFile(exchange: Exchange): Promise<void> {
  const { daemon, request, response } = exchange;
  const file = fileAt(request.url ?? "");
  if (!file) return redirectToFrontPage(exchange);
  const content = await readFile(join(daemon.dashboard ?? "", file));
  const type = types[extname(file)] ?? "application/octet-stream";
  response.writeHead(200, { ...headers, "content-type": type }).end(content);
}

async function redeemTicket(exchange: Exchange): Promise<void> {
  const { controller, daemon, request, response } = exchange;
  const ticket = /^\/dashboard\/login\?ticket=(\w+)$/.exec(request.url ?? "")?.[1];
  if (!ticket) return redirectToFrontPage(exchange);
  const token = controller.users.tickets.offer(ticket);
  if (token) {
    const attributes = `Path=/; Secure; HttpOnly; SameSite=Strict; Max-Age=${dashboardLifetime / 1000}`;
    return redirectToFrontPage(exchange, { "set-cookie": `${cookieName(daemon)}=${token}; ${attributes}` });
  }
  response
    .writeHead(401, { ...headers, "content-type": "text/plain" })
    .end("This link has been used, or has expired. Run `keelson dashboard` for another.\n");
}

export const dashboardApi: Api = {
  owns: (url) => /^\/dashboard([/?]|$)/.test(url),
  logins: [],
  routes: [
    { method: "GET", path: "/dashboard/login", access: anyone, handle: redeemTicket },
    { method: "GET", path: "/dashboard/", access: anyone, handle: sendFile },
    { method: "GET", path: "/dashboard/*", access: anyone, handle: sendFile },
    { method: "GET", path: "/dashboard/assets/*", access: anyone, handle: sendFile },
  ],
  fallback: {
    access: anyone,
    async handle(exchange) {
      if (exchange.request.method === "GET") redirectToFrontPage(exchange);
      else exchange.response.writeHead(405, headers).end();
    },
  },
  fail({ response }, error) {
    response.writeHead(errnoOf(error) === "ENOENT" ? 404 : 500, headers).end();
  },
};
