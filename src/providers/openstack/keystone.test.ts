/** Against a small server on loopback. The real Keystone and Heat are in test/openstack. */
import { once } from "node:events";
import { createServer } from "node:http";
import { afterEach, beforeEach, expect, test } from "vitest";
import { Heat } from "./heat.ts";
import { complaintIn, Keystone } from "./keystone.ts";

let [server, calls, answers, now, keystone, heat] = [];

beforeEach(async () => {
  [calls, answers, now] = [[], [], 0];
  server = createServer((request, response) => {
    calls.push(`${request.method} ${request.url.split("?")[0]} ${request.headers["x-auth-token"] ?? ""}`.trim());
    if (request.url !== "/v3/auth/tokens")
      return response.writeHead(answers.shift() ?? 200, { location: "/elsewhere" }).end('{"stacks": []}');
    const catalog = [
      { type: "orchestration", endpoints: [{ interface: "public", url: `http://${request.headers.host}/heat` }] },
    ];
    const token = {
      issued_at: "2001-01-01T00:00:00Z",
      expires_at: "2001-01-01T01:00:00Z",
      project: { id: "p", name: "p" },
      catalog,
    };
    response.writeHead(201, { "x-subject-token": `token${calls.length}` }).end(JSON.stringify({ token }));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const login = {
    authUrl: `http://127.0.0.1:${server.address().port}/`,
    identity: { credential: {} },
    interface: "public",
    verify: true,
  };
  const clock = { now: () => now, after: (_, callback) => void setImmediate(callback) ?? (() => undefined) };
  keystone = new Keystone(login, clock);
  heat = new Heat(keystone, new AbortController().signal);
});
afterEach(() => server.close().closeAllConnections());

test("a token is kept, renewed before its end whatever the cloud's clock says, and replaced when it is refused", async () => {
  await Promise.all([heat.list({ name: "a" }), heat.list({ name: "b" })]);
  now = 56 * 60_000;
  await heat.list({ name: "a" });
  answers = [401];
  await heat.list({ name: "a" });
  expect(calls.map((call) => call.replace(/POST.*/, "login").replace("GET /heat/stacks ", ""))).toEqual([
    "login",
    "token1",
    "token1",
    "login",
    "token4",
    "token4",
    "login",
    "token7",
  ]);
});

test("each change is sent with a new token, which changes at the same time share", async () => {
  const change = { method: "DELETE", url: `${keystone.login.authUrl}heat`, repeatable: false };
  const remove = () => keystone.call("Heat", change, new AbortController().signal);
  await heat.list({ name: "a" });
  await heat.delete({ stack_name: "a", id: "1" });
  await Promise.all([remove(), remove(), remove()]);
  await heat.list({ name: "a" });
  expect(calls.map((call) => call.replace(/POST.*/, "login").replace(/ \S+ /, " "))).toEqual([
    ...["login", "GET token1"],
    ...["login", "DELETE token3"],
    ...["login", "DELETE token5", "DELETE token5", "DELETE token5", "GET token5"],
  ]);
});

test.each([
  [{ explanation: "Bad request", error: { message: "No room.\nTraceback (most recent call last)" } }],
  [{ explanation: "No room", error: { type: "Forbidden", message: null } }],
  [{ NeutronError: { type: "OverQuota", message: "No room." } }],
  [{ forbidden: { code: 403, message: "No room" } }],
  [{ faultcode: "Client", faultstring: "No room" }],
])("the complaint is found in %j", (body) => expect(complaintIn(body)).toBe("No room"));

test("a read is tried again after a 500, and a change is not", async () => {
  answers = [500, 503, 429];
  expect(await heat.list({ name: "a" })).toEqual([]);
  answers = [500];
  await expect(heat.delete({ stack_name: "a", id: "1" })).rejects.toMatchObject({ code: "unavailable" });
  expect(calls.filter((call) => call.startsWith("DELETE"))).toHaveLength(1);
});

test("a redirect is not followed, and a 404 for the list does not pass for no stack", async () => {
  answers = [302, 404];
  await expect(heat.list({ name: "a" })).rejects.toThrow("302");
  await expect(heat.list({ name: "a" })).rejects.toThrow("404");
  expect(calls.join()).not.toContain("elsewhere");
});
