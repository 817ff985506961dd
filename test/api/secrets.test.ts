/** What those who may only read are shown of a cluster's settings. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { parseSpec } from "../../src/spec/cluster-file.ts";
import { assembleTeam, call, cluster, specOf } from "./team.ts";

/** Every secret in it has the word `hush`. */
function secretive(era) {
  const config = { "api-extra-args": `oidc-client-id=hush-flag-${era}`, "max-pods": "50" };
  return specOf(cluster, {
    nodeGroups: { control: { role: "control-plane", hosts: [cluster], config } },
    applications: { app: { charm: "/app", options: { motto: `hush-option-${era}` } } },
    network: {
      proxy: { http: `http://me:hush-proxy-${era}@proxy.test`, https: `http://hush-token-${era}@proxy.test` },
    },
    operators: { imageRepository: { repository: "registry.test/ours", username: "me", password: `hush-login-${era}` } },
  });
}

let team;
let reader;

beforeAll(async () => {
  team = await assembleTeam();
  const admin = await team.connectAs("admin");
  for (const era of ["old", "new"])
    expect(await call(admin, "Clusters.Apply", { spec: secretive(era), confirmed: true })).not.toHaveProperty("error");
  reader = await team.connectAs("reader");
});
afterAll(() => team.close());

async function answer(connection, method, params, id) {
  const { error, response } = await call(connection, method, params, id);
  expect(error, method).toBeUndefined();
  return response;
}

async function wholeModel(connection) {
  const { "watcher-id": id } = await answer(connection, "Client.WatchAll");
  return answer(connection, "AllWatcher.Next", {}, id);
}

test.each([
  ["Clusters.Export", { cluster }],
  ["Clusters.GetConfig", { cluster, application: "app" }],
  ["Clusters.GetConfig", { cluster, application: "control" }],
  ["Application.Get", { application: "app" }],
  ["Application.Get", { application: "control" }],
])("%s of %j gives values to a writer, and none to a reader", async (method, params) => {
  expect(JSON.stringify(await answer(await team.connectAs("writer"), method, params))).toContain("hush");
  expect(JSON.stringify(await answer(reader, method, params))).not.toContain("hush");
});

test("Juju's watcher gives values to a writer, and none to a reader", async () => {
  expect(JSON.stringify(await wholeModel(await team.connectAs("writer")))).toContain("hush-option-new");
  expect(JSON.stringify(await wholeModel(reader))).not.toContain("hush");
});

test("a reader sees which options are set, and the defaults of the rest", async () => {
  const { config } = await answer(reader, "Clusters.GetConfig", { cluster, application: "app" });
  expect(config).toEqual({ motto: "[redacted]", tone: "plain" });
  const { spec } = await answer(reader, "Clusters.Export", { cluster });
  expect(spec.nodeGroups.control.config).toEqual({ "api-extra-args": "[redacted]", "max-pods": "50" });
});

test("a reader's export cannot be applied in place of the real values", async () => {
  const { spec } = await answer(reader, "Clusters.Export", { cluster });
  expect(() => parseSpec(spec, () => [])).toThrow(/applications\.app\.options\.motto.*is masked/);
});

test("the stored events name each setting that changed, and hold no value", async () => {
  const messages = (await team.controller.deps.store.events(team.uuid, 10_000)).map(({ message }) => message);
  expect(messages).toContain("change setting applications.app.options.motto");
  expect(messages).toContain('add setting nodeGroups.control.config.max-pods ("50")');
  expect(messages.join("\n")).not.toContain("hush");
});

test("a report masks the values that settings once had, wherever a charm has repeated them", async () => {
  const leak = "leaked hush-option-old hush-proxy-old hush-token-old hush-login-old hush-option-new";
  await team.controller.deps.store.transact(team.uuid, "test", (draft) => draft.record("app/0", leak));
  const { files } = await answer(reader, "Clusters.Report", { cluster });
  expect(files["events.log"]).toContain("leaked [redacted]");
  expect(JSON.stringify(files)).not.toContain("hush");
});
