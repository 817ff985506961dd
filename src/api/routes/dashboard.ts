/**
 * Serves the dashboard's files, and trades its one-time link for a cookie. The files hold no data, so anyone may have
 * them. The page gets its data over RPC, where the cookie logs it in.
 */

import { readFile } from "node:fs/promises";
import { extname, join } from "node:path";
import { errnoOf } from "../../basics/errors.ts";
import { dashboardLifetime } from "../../controller/identity/tokens.ts";
import { anyone } from "../http/access.ts";
import type { Api, Exchange } from "../http/route.ts";
import { frontPage, headers, redirect, sendText, sessionCookie } from "./dashboard-responses.ts";
import { dashboardSsoRoutes } from "./sso.ts";

const types: Readonly<Record<string, string>> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
};

/** The pattern admits only plain names, so none leads out of the dashboard's directory. The page has just one URL. */
function fileAt(url: string): string | undefined {
  if (url === frontPage) return "index.html";
  const file = /^\/dashboard\/((?:assets\/)?\w[\w-]*\.\w+)$/.exec(url)?.[1];
  return file === "index.html" ? undefined : file;
}

async function sendFile(exchange: Exchange): Promise<void> {
  const { daemon, request, response } = exchange;
  const file = fileAt(request.url ?? "");
  if (!file) return redirect(exchange, frontPage);
  const content = await readFile(join(daemon.dashboard ?? "", file));
  const type = types[extname(file)] ?? "application/octet-stream";
  response.writeHead(200, { ...headers, "content-type": type }).end(content);
}

async function redeemTicket(exchange: Exchange): Promise<void> {
  const { controller, daemon, request } = exchange;
  const ticket = /^\/dashboard\/login\?ticket=(\w+)$/.exec(request.url ?? "")?.[1];
  if (!ticket) return redirect(exchange, frontPage);
  const token = controller.users.tickets.offer(ticket);
  if (token) redirect(exchange, frontPage, [sessionCookie(daemon, token, dashboardLifetime)]);
  else sendText(exchange, 401, "This link has been used, or has expired. Run `keelson dashboard` for another.");
}

export const dashboardApi: Api = {
  owns: (url) => /^\/dashboard([/?]|$)/.test(url),
  logins: [],
  routes: [
    { method: "GET", path: "/dashboard/login", access: anyone, handle: redeemTicket },
    ...dashboardSsoRoutes,
    { method: "GET", path: "/dashboard/", access: anyone, handle: sendFile },
    { method: "GET", path: "/dashboard/*", access: anyone, handle: sendFile },
    { method: "GET", path: "/dashboard/assets/*", access: anyone, handle: sendFile },
  ],
  fallback: {
    access: anyone,
    async handle(exchange) {
      if (exchange.request.method === "GET") redirect(exchange, frontPage);
      else exchange.response.writeHead(405, headers).end();
    },
  },
  fail({ response }, error) {
    response.writeHead(errnoOf(error) === "ENOENT" ? 404 : 500, headers).end();
  },
};
