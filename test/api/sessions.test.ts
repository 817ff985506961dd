/** How logins begin and end. */
import { once } from "node:events";
import { get } from "node:https";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import WebSocket from "ws";
import { assembleTeam, call, cluster, password } from "./team.ts";

const hour = 3_600_000;
const refusal = "invalid entity name or password";

let team;
beforeAll(async () => {
  team = await assembleTeam();
});
afterAll(() => team.close());

/** Fetches a dashboard's link as a browser does. Returns the token in the cookie, or else the status. */
async function fetchLink(ticket) {
  const [response] = await once(get(`${team.url}/dashboard/login?ticket=${ticket}`, { ca: team.ca }), "response");
  response.resume();
  return /=(keelson_[^;]+)/.exec(response.headers["set-cookie"] ?? "")?.[1] ?? response.statusCode;
}

const signIn = (token, user = "the-admin") => team.open(undefined, `user-${user}`, token);
const ticketFrom = async (connection) => (await call(connection, "Users.Ticket")).response.ticket;
const tokenFrom = async (connection) => (await call(connection, "Users.Token")).response.token;
const isOpen = async (connection) => (await call(connection, "Pinger.Ping")).error === undefined;

test("fetching the dashboard's link does not use it up, and signing in does", async () => {
  const ticket = await ticketFrom(await team.connectAs("admin"));
  const abandoned = await fetchLink(ticket);
  const retried = await fetchLink(ticket);
  const tabs = await Promise.all([signIn(retried), signIn(retried)]);
  expect(tabs.map(({ login }) => login.error)).toEqual([undefined, undefined]);
  expect(await fetchLink(ticket)).toBe(401);
  expect((await signIn(abandoned)).login.error).toBe(refusal);
});

test.each(["the-admin", "admin"])("nothing that %s obtains with a token outlasts that token", async (user) => {
  let token = await team.controller.users.tokens.issue(user, hour);
  const chain = [];
  for (let turn = 0; turn < 3; turn++) {
    const session = await fetchLink(await ticketFrom(await signIn(token, user)));
    token = await tokenFrom(await signIn(session, user));
    chain.push(session, token);
  }
  expect((await signIn(token, user)).login.error).toBeUndefined();
  const { clock } = team.controller.deps;
  const later = vi.spyOn(clock, "now").mockImplementation(() => Date.now() + hour);
  try {
    for (const each of chain) expect((await signIn(each, user)).login.error).toBe(refusal);
  } finally {
    later.mockRestore();
  }
});

test("signing out ends that session's other connections and all that came of it, and no other login", async () => {
  const token = await team.controller.users.tokens.issue("the-admin", hour);
  const tab = await signIn(token);
  const otherTab = await signIn(token);
  const derived = await tokenFrom(tab);
  const client = await signIn(derived);
  const ticket = await ticketFrom(client);
  const elsewhere = await team.connectAs("admin");
  const closed = [tab, otherTab, client].map(({ socket }) => once(socket, "close"));

  expect(await call(tab, "Users.Logout")).not.toHaveProperty("error");
  await Promise.all(closed);
  for (const each of [token, derived]) expect((await signIn(each)).login.error).toBe(refusal);
  expect(await fetchLink(ticket)).toBe(401);
  expect(await isOpen(elsewhere)).toBe(true);
});

test("a flood of logins from one address does not keep a user at another out", async () => {
  async function tryLogin(localAddress, user, credentials) {
    const socket = new WebSocket(team.addressOf(), { ca: team.ca, localAddress });
    await once(socket, "open");
    const params = { "auth-tag": `user-${user}`, credentials };
    const send = async () => {
      socket.send(JSON.stringify({ "request-id": 1, type: "Admin", version: 3, request: "Login", params }));
      const [reply] = await once(socket, "message");
      socket.close();
      return JSON.parse(reply).error;
    };
    return send;
  }
  const guesses = await Promise.all(
    Array.from({ length: 110 }, (_, index) => tryLogin("127.0.0.2", `n${index}`, "guess")),
  );
  const genuine = await tryLogin("127.0.0.3", "the-writer", password);
  const flood = guesses.map((send) => send());
  expect(await Promise.race(flood)).toContain("too many");
  expect(await genuine()).toBeUndefined();
  await Promise.all(flood);
});

test("a cluster's admin can neither cut what a user does elsewhere, nor learn the names of others", async () => {
  const admin = await team.connectAs("admin");
  const stranger = await team.connectAs("stranger");
  await call(stranger, "Clusters.Status", { cluster: "theirs", after: "" });
  for (const level of [undefined, "read", undefined])
    expect(await call(admin, "Users.Grant", { cluster, user: "the-stranger", level })).not.toHaveProperty("error");
  expect(await isOpen(stranger)).toBe(true);

  const reply = await call(admin, "Users.Grant", { cluster, user: "none", level: "read" });
  expect(reply["error-info"].hint).toBe("Choose from: the-admin, the-reader, the-writer.");
});

test("a change of access names the control plane's machines that have not heard of it", async () => {
  const reply = await call(await team.connectAs("admin"), "Users.Grant", {
    cluster,
    user: "the-reader",
    level: "read",
  });
  expect(reply.response.lagging).toEqual([{ cluster, machine: "control-0" }]);
});

test("an open connection stops working when its user is revoked or removed, a waiting call too", async () => {
  const reader = await team.connectAs("reader");
  const writer = await team.connectAs("writer");
  const superuser = await team.connectAs("superuser");
  const { stamp } = (await call(reader, "Clusters.Status", { cluster, after: "" })).response;
  void call(reader, "Clusters.Status", { cluster, after: stamp });
  const ended = [reader, writer].map(({ socket }) => once(socket, "close"));
  await call(superuser, "Users.Grant", { cluster, user: "the-reader" });
  await call(superuser, "Users.Remove", { user: "the-writer" });
  await Promise.all(ended);
  const again = await team.open(undefined, ...team.logins.reader);
  expect((await call(again, "Clusters.Status", { cluster })).error).toBe('cluster "ours" not found');
  expect((await team.open(undefined, ...team.logins.writer)).login.error).toBe(refusal);
});

test("an admin who gives up their own access is answered before the connection ends", async () => {
  const admin = await team.connectAs("admin");
  const closed = once(admin.socket, "close");
  expect(await call(admin, "Users.Grant", { cluster, user: "the-admin" })).not.toHaveProperty("error");
  await closed;
});
