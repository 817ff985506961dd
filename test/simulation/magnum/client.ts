import { Readable } from "node:stream";
import { serveRequest } from "../../../src/api/routes/dispatch.ts";

/** Sends one request to the simulated controller. Unless `more` has other headers, it is the owner's. */
export async function request(world, method, url, body, more = {}) {
  const login = {
    "x-auth-token": world.controller.logins.ownerPassword,
    "openstack-api-version": "container-infra latest",
  };
  const content = body === undefined ? [] : [Buffer.from(typeof body === "string" ? body : JSON.stringify(body))];
  const request = Object.assign(Readable.from(content), {
    method,
    url,
    headers: { host: "magnum", ...login, ...more },
    socket: { remoteAddress: "127.0.0.1" },
  });
  const reply = {};
  const response = {
    once: () => undefined,
    writeHead: (status, headers) => Object.assign(reply, { status, headers }),
    end: (text) => Object.assign(reply, { body: text && JSON.parse(text) }),
  };
  await world.clock.settle(serveRequest({ controller: world.controller, request, response }));
  return { ...reply, title: reply.body?.errors?.[0].title };
}
