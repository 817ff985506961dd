/** Who may see and revoke which credentials, and what the control plane is told of them. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { machineView } from "../../src/model/views/visibility.ts";
import { assembleTeam, call, cluster } from "./team.ts";

let team;
const as = {};
beforeAll(async () => {
  team = await assembleTeam();
  for (const who of ["reader", "admin"]) {
    const connection = await team.connectAs(who);
    as[who] = (method, params = {}) => call(connection, method, { cluster, ...params });
  }
});
afterAll(() => team.close());

const issue = (who, more = {}) => as[who]("Clusters.Credentials", { command: "kubeconfig", ...more });
const listed = async (who) => (await as[who]("Credentials.List")).response.credentials;
const endedInView = () =>
  machineView(team.controller.clusters.find(cluster), "control-0").units["control/0"].endedCredentials;

test("each is listed with its user and its times, to that user and to admins, and the control plane is not told", async () => {
  await issue("reader", { label: "laptop", lifetime: 60_000 });
  await issue("admin");
  const [first, second] = await listed("admin");
  expect(first).toMatchObject({ id: 1, user: "the-reader", kind: "token", label: "laptop", revocable: true });
  const lifetimes = [first, second].map(({ issuedAt, expiresAt }) => Date.parse(expiresAt) - Date.parse(issuedAt));
  expect(lifetimes).toEqual([60_000, 8 * 3_600_000]);
  expect(await listed("reader")).toEqual([first]);
  expect(endedInView()).toBeUndefined();
});

test.each([
  [{ lifetime: 9 * 3_600_000 }, "lasts 8 h at most"],
  [{ label: "two\nlines" }, "printable characters"],
  [{ command: "docker-env" }, "is a kubernetes cluster"],
  [{ publicKey: "key" }, "kubeconfig none"],
])("%j is refused, and lists nothing", async (params, complaint) => {
  expect((await issue("reader", params)).error).toContain(complaint);
  expect(await listed("admin")).toHaveLength(2);
});

test("a reader can revoke only their own, and a request with another's revokes none", async () => {
  expect((await as.reader("Credentials.Revoke", { ids: [1, 2] })).error).toContain("credential 2 not found");
  expect(await listed("admin")).toHaveLength(2);
  const { response } = await as.reader("Credentials.Revoke", { ids: [1] });
  expect(response).toMatchObject({ revoked: [{ id: 1 }], lagging: [{ machine: "control-0" }] });
  expect(endedInView()).toEqual({ ranges: [[1, 1]], revocations: 1 });
});

test("a change of users keeps the list", async () => {
  await as.admin("Users.Grant", { user: "the-writer", level: "read" });
  expect([(await listed("admin")).length, endedInView().ranges]).toEqual([1, [[1, 1]]]);
});
