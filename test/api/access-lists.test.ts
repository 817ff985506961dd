/** The list of users that a cluster's control plane is given. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { machineView } from "../../src/model/views/visibility.ts";
import { eventually } from "../support/site.ts";
import { assembleTeam, call, cluster, password } from "./team.ts";

let team;
beforeAll(async () => {
  team = await assembleTeam();
});
afterAll(() => team.close());

const unitsOnControl = () => machineView(team.controller.clusters.find(cluster), "control-0").units;
const list = () => unitsOnControl()["control/0"].users;

async function subjectFor(connection) {
  const { response } = await call(connection, "Clusters.Credentials", { cluster, command: "kubeconfig" });
  return JSON.parse(Buffer.from(/_([^.]*)/.exec(response.proof)[1], "base64url").toString()).subject;
}

test("it has the owner, the superusers and this cluster's users, and no other charm is told", async () => {
  await eventually(() =>
    expect(list()).toEqual({
      "keelson:user:admin": "admin",
      "keelson:user:the-superuser": "admin",
      "keelson:user:the-admin": "admin",
      "keelson:user:the-writer": "write",
      "keelson:user:the-reader": "read",
    }),
  );
  expect(Object.values(unitsOnControl()).filter(({ users }) => users)).toHaveLength(1);
});

test("a token has its holder's name", async () => {
  expect(await subjectFor(await team.connectAs("admin"))).toBe("keelson:user:the-admin");
});

test("a user's change that never reached the cluster, as after a crash, is made up for", async () => {
  await team.controller.users.setGrant("the-writer", team.uuid, undefined);
  await eventually(() => expect(list()).not.toHaveProperty(["keelson:user:the-writer"]), 30_000);
});

test("each user who takes a removed one's name is someone else to the cluster", async () => {
  const superuser = await team.connectAs("superuser");
  for (const generation of [2, 3]) {
    await call(superuser, "Users.Remove", { user: "the-admin" });
    await call(superuser, "Users.Add", { user: "the-admin", password, superuser: true });
    const name = `keelson:user:the-admin:${generation}`;
    expect(await subjectFor(await team.open(undefined, "user-the-admin", password))).toBe(name);
    expect(Object.keys(list()).filter((each) => each.includes("the-admin"))).toEqual([name]);
  }
});
