/** The controller's logins through a real provider, with a clock that can skip ahead. */
import { once } from "node:events";
import { request } from "node:https";
import { text } from "node:stream/consumers";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { asSuperuser } from "../../src/controller/edits/request.ts";
import { SingleSignOn } from "../../src/controller/identity/sso/single-sign-on.ts";
import { Users } from "../../src/controller/identity/users.ts";
import { clientSecret, IdentityProvider } from "../support/identity-provider.ts";
import { eventually } from "../support/site.ts";
import { serve } from "./served.ts";
import { call } from "./team.ts";

const minute = 60_000;
const provider = new IdentityProvider();
const timers = new Set();
let skipped = 0;
const clock = {
  now: () => Date.now() + skipped,
  after(milliseconds, callback) {
    const cancel = () => timers.delete(timer) && clearTimeout(timer.handle);
    const fire = () => {
      cancel();
      callback();
    };
    const timer = { at: clock.now() + milliseconds, fire, handle: setTimeout(fire, milliseconds) };
    timers.add(timer);
    return cancel;
  },
};

function skip(milliseconds) {
  skipped += milliseconds;
  for (const timer of [...timers]) if (timer.at <= clock.now()) timer.fire();
}

/** The controller looks at its logins every 20 s, and may be busy with the last look just now. */
function soon(check) {
  return eventually(async () => {
    try {
      await check();
    } catch (error) {
      for (const timer of [...timers]) if (timer.at <= clock.now() + 20_000) timer.fire();
      throw error;
    }
  }, 20_000);
}

let served;
let owner;
let uuid;

async function ask(connection, method, params) {
  const { error, response } = await call(connection, method, params);
  if (error) throw new Error(error);
  return response;
}

async function http(path, { body, ...options } = {}) {
  const outgoing = request(new URL(path, served.url), { ca: served.ca, agent: false, ...options });
  const [response] = await once(outgoing.end(body && JSON.stringify(body)), "response");
  return { status: response.statusCode, headers: response.headers, text: await text(response) };
}

const begin = async () => JSON.parse((await http("/sso/login")).text);
const finish = async (attempt, query) =>
  JSON.parse((await http("/sso/login", { method: "PUT", body: { attempt, query } })).text);

async function logIn(account) {
  const { url, attempt } = await begin();
  return finish(attempt, (await provider.signIn(url, account)).search);
}

const connect = ({ name, token }) => served.open(undefined, `user-${name}`, token);
const works = async (login) => (await connect(login)).login.error === undefined;
const accessOf = async (login) => (await ask(await connect(login), "Users.Me")).access;
const clusterList = () => served.controller.users.accessListOf(uuid);
const trail = async () =>
  (await ask(owner, "Users.Trail")).events.map(({ actor, subject, message }) => `${actor} ${subject}: ${message}`);
const settings = (more = {}) => ({
  issuer: provider.issuer,
  ca: provider.ca,
  clientId: "keelson",
  clientSecret,
  usernameClaim: "email",
  superusers: ["root"],
  ...more,
});

beforeAll(async () => {
  served = await serve("1.0.0", clock);
  await provider.open("127.0.0.1", [served.url]);
  const spec = { name: "ours", provider: "ssh", nodeGroups: { control: { role: "control-plane", hosts: ["one"] } } };
  await served.controller.clusters.apply(spec, { actor: "test", levelOn: asSuperuser, confirmed: true });
  ({ uuid } = served.controller.clusters.find("ours").cluster);
  // No agent will come, and a change of access waits for them only while the controller is new.
  skip(10 * minute);
  owner = await served.open();
  await ask(owner, "Sso.Set", settings());
  await ask(owner, "Sso.Grant", { cluster: "ours", group: "staff", level: "read" });
  await ask(owner, "Sso.Grant", { cluster: "ours", group: "developers", level: "write" });
});
afterEach(() => Object.assign(provider, { isDown: false, hidesDetails: false }));
afterAll(() => Promise.all([served.close(), provider.close()]));

describe("who gets in", () => {
  test("a user has the highest level of their groups, and the trail names them", async () => {
    provider.add("ann", ["staff", "developers", "choir"]);
    const ann = await logIn("ann");
    expect(await ask(await connect(ann), "Users.Me")).toEqual({
      name: "oidc/ann@example.com",
      superuser: false,
      access: { ours: "write" },
    });
    expect(clusterList()).toMatchObject({ "keelson:user:oidc/ann@example.com": "write" });
    expect((await http("/metrics", { auth: `user-${ann.name}:${ann.token}` })).status).toBe(200);
    expect(await trail()).toEqual(
      expect.arrayContaining([
        'user-admin sso: gave the group "developers" write access to ours',
        expect.stringMatching(
          /^user-oidc\/ann@example.com .*logged in to the command through the provider from 127.0.0.1/,
        ),
      ]),
    );
    const shown = JSON.stringify([await ask(owner, "Sso.Get"), await ask(owner, "Users.List"), await trail()]);
    expect(shown).not.toContain("sesame");
  });

  test("a provider's user is never the local user of that name, and has no password or grants of their own", async () => {
    await ask(owner, "Users.Add", { user: "bob", password: "long enough", superuser: true });
    for (const email of ["admin", "bob", "bob@local"]) {
      provider.add(`as-${email}`, "staff", { email });
      const login = await logIn(`as-${email}`);
      expect(await ask(await connect(login), "Users.Me")).toMatchObject({
        name: expect.stringMatching(/^oidc\//),
        superuser: false,
      });
      expect(await works({ name: email, token: login.token })).toBe(false);
    }
    await expect(ask(owner, "Users.SetPassword", { user: "oidc/bob", password: "long enough" })).rejects.toThrow(
      "is the provider's user",
    );
    await expect(ask(owner, "Users.Grant", { user: "oidc/bob", cluster: "ours", level: "admin" })).rejects.toThrow(
      "is the provider's user",
    );
    await expect(ask(owner, "Users.Add", { user: "oidc/cy", password: "long enough" })).rejects.toThrow(
      "cannot name a user",
    );
  });

  test("it refuses an account with no access, an address that is not verified, and a name that another account has had", async () => {
    provider.add("guest", ["choir"]);
    provider.add("forger", ["root"], { email_verified: false });
    provider.add("first", ["staff"], { email: "desk@example.com" });
    provider.add("second", ["staff"], { email: "desk@example.com" });
    const first = await logIn("first");
    expect((await logIn("guest")).error).toBe("no group of oidc/guest@example.com has access here");
    expect((await logIn("forger")).error).toContain("has not verified");
    expect((await logIn("second")).error).toContain("another account");
    expect((await logIn("nobody")).error).toContain("refused the login: access_denied");
    expect(JSON.stringify(await ask(owner, "Users.List"))).not.toMatch(/guest|forger/);

    await ask(owner, "Users.Remove", { user: first.name });
    expect([await works(await logIn("second")), await works(first)]).toEqual([true, false]);
    expect(Object.keys(clusterList()).filter((name) => name.includes("desk"))).toEqual([
      "keelson:user:oidc/desk@example.com:2",
    ]);
  });

  test("an answer counts once, for the attempt that asked, and within ten minutes", async () => {
    const [mine, theirs, late] = [await begin(), await begin(), await begin()];
    const query = new URL(mine.url).searchParams;
    expect([query.get("code_challenge_method"), query.has("nonce"), query.has("state")]).toEqual(["S256", true, true]);
    const answer = await provider.signIn(mine.url, "ann");
    expect((await finish(theirs.attempt, answer.search)).error).toContain('"state"');
    const forged = new URLSearchParams(answer.search);
    forged.set("state", new URL(theirs.url).searchParams.get("state"));
    expect((await finish(theirs.attempt, `${forged}`)).error).toContain("invalid_grant");
    expect((await finish("made up", answer.search)).error).toContain("begun elsewhere");

    const other = new URL(theirs.url);
    other.searchParams.set("nonce", "another");
    expect((await finish(theirs.attempt, (await provider.signIn(other, "ann")).search)).error).toContain('"nonce"');

    provider.add("once", ["staff"]);
    const once = await begin();
    const { search } = await provider.signIn(once.url, "once");
    expect((await finish(once.attempt, search)).token).toBeDefined();
    expect((await finish(once.attempt, search)).error).toContain("invalid_grant");
    skip(10 * minute);
    expect((await finish(late.attempt, (await provider.signIn(late.url, "ann")).search)).error).toContain(
      "ten minutes",
    );
  });

  test("the dashboard takes an answer only from the browser that asked", async () => {
    const { headers } = await http("/dashboard/sso");
    const answer = await provider.signIn(headers.location, "ann");
    const strange = await http(answer);
    expect(strange).toMatchObject({ status: 401, headers: { "content-type": "text/plain; charset=utf-8" } });
    const cookie = headers["set-cookie"][0].split(";")[0];
    expect((await finish(cookie.split("=")[1], answer.search)).error).toContain("begun elsewhere");
    const own = await http(answer, { headers: { cookie } });
    expect(own).toMatchObject({ status: 303, headers: { location: "/dashboard/" } });
    expect(own.headers["set-cookie"][0]).toMatch(
      /=keelson_oidc\/ann@example.com_\w+; .*HttpOnly; SameSite=Strict; Max-Age=43200$/,
    );
  });
});

describe("when access ends", () => {
  test("a group's grant ends at once, with the connections that used it", async () => {
    await ask(owner, "Sso.Grant", { cluster: "ours", group: "visitors", level: "admin" });
    provider.add("vic", ["visitors"]);
    const vic = await logIn("vic");
    const connection = await connect(vic);
    await ask(connection, "Clusters.Events", { cluster: "ours" });
    const closed = once(connection.socket, "close");
    await expect(ask(owner, "Sso.Grant", { cluster: "ours", group: "visitor" })).rejects.toThrow("has no grant");
    await ask(owner, "Sso.Grant", { cluster: "ours", group: "visitors" });
    await closed;
    expect(await accessOf(vic)).toEqual({});
    expect(JSON.stringify(served.controller.clusters.find("ours").get("access", ""))).not.toContain("vic@");
  });

  test("what the provider takes away ends after five minutes, with all that came from the login", async () => {
    provider.add("dee", ["root", "staff"]);
    const dee = await logIn("dee");
    const connection = await connect(dee);
    const child = { name: dee.name, ...(await ask(connection, "Users.Token")) };
    await ask(connection, "Users.List");
    const closed = once(connection.socket, "close");
    provider.add("dee", ["staff"]);
    skip(5 * minute);
    await soon(async () => expect(await accessOf(child)).toEqual({ ours: "read" }));
    await closed;

    provider.accounts.delete("dee");
    skip(5 * minute);
    await soon(async () => expect(await works(dee)).toBe(false));
    expect(await works(child)).toBe(false);
    expect(JSON.stringify(clusterList())).not.toContain("dee@");
    expect((await trail()).join("\n")).toMatch(/dee@example.com: lost a login, since .*invalid_grant/);
  });

  test("with the provider down, local users go on, and its own lapse after an hour until it is back", async () => {
    provider.add("eve", ["staff"]);
    const eve = await logIn("eve");
    const idle = await connect(eve);
    const closed = once(idle.socket, "close");
    provider.isDown = true;
    skip(55 * minute);
    await soon(async () => expect((await ask(owner, "Sso.Get")).problem).toContain("cannot use the provider"));
    expect(await works(eve)).toBe(true);
    skip(5 * minute);
    expect([await works(eve), await works({ name: "bob", token: "long enough" })]).toEqual([false, true]);
    expect(JSON.stringify(clusterList())).not.toContain("oidc/");
    await soon(() => expect(idle.socket.readyState).not.toBe(idle.socket.OPEN));
    await closed;

    // The refresh token is spent by a check that then fails, and the login must outlive that.
    Object.assign(provider, { isDown: false, hidesDetails: true });
    const held = () => served.controller.users.provided().find(({ name }) => name === eve.name).provided.logins[0];
    const { refreshToken } = held();
    await soon(() => expect(held().refreshToken).not.toBe(refreshToken));
    expect(await works(eve)).toBe(false);
    provider.hidesDetails = false;
    await soon(async () => expect(await works(eve)).toBe(true));
    await soon(async () => expect((await ask(owner, "Sso.Get")).problem).toBeUndefined());
  });

  test("a login with no refresh token lasts an hour, and a logout ends the user's place in the cluster", async () => {
    await ask(owner, "Sso.Set", settings({ scopes: ["email", "groups"] }));
    provider.add("fay", ["staff"]);
    const brief = await logIn("fay");
    skip(59 * minute);
    expect(await works(brief)).toBe(true);
    skip(minute);
    expect(await works(brief)).toBe(false);
    await ask(owner, "Sso.Set", settings());

    const fay = await logIn("fay");
    expect(JSON.stringify(clusterList())).toContain("fay@");
    await ask(await connect(fay), "Users.Logout");
    expect(JSON.stringify(clusterList())).not.toContain("fay@");
    const logins = () => served.controller.users.provided().find(({ name }) => name === fay.name).provided.logins;
    await soon(() => expect(logins()).toEqual([]));
  });
});

describe("the settings", () => {
  test("are refused unless the provider answers under them, and are kept in the store with its logins", async () => {
    const set = (more) => ask(owner, "Sso.Set", settings(more));
    await expect(set({ ca: undefined })).rejects.toThrow(/cannot use the provider .*certificate/);
    await expect(set({ ca: "none" })).rejects.toThrow("holds no PEM certificate");
    await expect(set({ issuer: provider.issuer.replace("https", "http") })).rejects.toThrow("must be https");
    await expect(set({ issuer: `${provider.issuer}/realm` })).rejects.toThrow("404");
    await expect(set({ issuer: `${provider.issuer}/` })).rejects.toThrow(`the provider is ${provider.issuer}`);

    const ann = await logIn("ann");
    const { deps } = served.controller;
    const users = new Users(deps);
    const restarted = new SingleSignOn(deps, users);
    await restarted.ready;
    expect(restarted.settings).toMatchObject({ issuer: provider.issuer, clientSecret, groupsClaim: "groups" });
    expect([users.tokens.holds(ann.name, ann.token), users.levelOf(ann.name, uuid)]).toEqual([true, "write"]);
  });

  test("go with the provider's users and its groups' grants", async () => {
    const ann = await logIn("ann");
    await ask(owner, "Sso.Remove");
    expect(await works(ann)).toBe(false);
    expect((await ask(owner, "Users.List")).users.map(({ name }) => name)).toEqual(["admin", "bob"]);
    await ask(owner, "Sso.Set", settings({ superusers: [] }));
    expect((await logIn("ann")).error).toContain("no group");
  });
});
