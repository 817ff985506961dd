/** Serves the dashboard's files, and trades its one-time link for a cookie. The files are the same for everyone, and hold no data. */

import { readFile } from "node:fs/promises";
import type { IncomingMessage, ServerResponse } from "node:http";
import { extname, join } from "node:path";
import { errnoOf } from "../../basics/errors.ts";
import { dashboardLifetime } from "../../controller/identity/users.ts";
import type { Services } from "../../controller/services.ts";
import type { Daemon } from "../facades/handlers.ts";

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

export const isForDashboard = ({ url = "" }: IncomingMessage): boolean => /^\/dashboard([/?]|$)/.test(url);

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

async function answer(
  { users }: Services,
  daemon: Daemon,
  { url = "", method }: IncomingMessage,
  response: ServerResponse,
): Promise<unknown> {
  const [, file = "index.html"] = /^\/dashboard\/((?:assets\/)?\w[\w-]*\.\w+)$/.exec(url) ?? [];
  const [, ticket] = /^\/dashboard\/login\?ticket=(\w+)$/.exec(url) ?? [];
  if (method !== "GET") return response.writeHead(405, headers).end();
  if (url === "/dashboard/" || file !== "index.html") {
    const content = await readFile(join(daemon.dashboard ?? "", file));
    return response
      .writeHead(200, { ...headers, "content-type": types[extname(file)] ?? "application/octet-stream" })
      .end(content);
  }
  if (!ticket) return response.writeHead(303, { ...headers, location: "/dashboard/" }).end();
  const token = users.tickets.offer(ticket);
  if (!token)
    return response
      .writeHead(401, { ...headers, "content-type": "text/plain" })
      .end("This link has been used, or has expired. Run `keelson dashboard` for another.\n");
  const attributes = `Path=/; Secure; HttpOnly; SameSite=Strict; Max-Age=${dashboardLifetime / 1000}`;
  const cookie = `${cookieName(daemon)}=${token}; ${attributes}`;
  return response.writeHead(303, { ...headers, location: "/dashboard/", "set-cookie": cookie }).end();
}

export function serveDashboard(
  controller: Services,
  daemon: Daemon,
  request: IncomingMessage,
  response: ServerResponse,
): void {
  answer(controller, daemon, request, response).catch((error: unknown) =>
    response.writeHead(errnoOf(error) === "ENOENT" ? 404 : 500, headers).end(),
  );
}
