/** To a user with no access to it, a cluster is a name like any that is not in use. */
import { once } from "node:events";
import { request } from "node:https";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { methods } from "../../src/rpc/methods.ts";
import { assembleTeam, call, cluster, specOf } from "./team.ts";

/** It is a letter away from the real one, so that a suggestion would give that away. */
const unknown = "ourz";

let team;
beforeAll(async () => {
  team = await assembleTeam();
});
afterAll(() => team.close());

async function expectAlike(ask, what) {
  const forUnknown = JSON.stringify(await ask(unknown));
  expect(forUnknown, what).not.toContain(cluster);
  expect(JSON.stringify(await ask(cluster)), what).toBe(forUnknown.replaceAll(unknown, cluster));
}

test("in every method that names one", async () => {
  const stranger = await team.connectAs("stranger");
  const words = ["application", "unit", "machine", "user", "group", "first", "second", "action", "publicKey"];
  const filler = { ...Object.fromEntries(words.map((key) => [key, "x"])), count: 1, set: {}, on: true, command: ["x"] };
  const named = Object.keys(methods).filter((name) => /^(Clusters|Applications|Machines)\.|^Users\.Grant$/.test(name));
  for (const method of named.filter((name) => !/\.(List|Overview)$/.test(name))) {
    for (const after of method === "Clusters.Status" ? [undefined, ""] : [undefined]) {
      await expectAlike(async (name) => {
        const params = { ...filler, cluster: name, spec: specOf(name), after };
        return { ...(await call(stranger, method, params)), "request-id": 0 };
      }, method);
    }
  }
});

test.each([
  ["GET", "backup"],
  ["PUT", "images"],
])("in the route to %s its %s", async (method, part) => {
  await expectAlike(async (name) => {
    const options = { method, ca: team.ca, agent: false, auth: team.logins.stranger.join(":") };
    const [response] = await once(request(`${team.url}/clusters/${name}/${part}`, options).end(), "response");
    return [response.statusCode, await text(response)];
  });
});

test("on its own path", async () => {
  const { login } = await team.connectAs("stranger", team.uuid);
  expect(login.error).toBe("invalid entity name or password");
  expect((await team.connectAs("stranger", crypto.randomUUID())).login).toEqual(login);
});

test("a misspelling of one's own is still corrected", async () => {
  const reply = await call(await team.connectAs("reader"), "Clusters.Status", { cluster: unknown });
  expect(reply["error-info"].hint).toBe(`Did you mean "${cluster}"?`);
});
