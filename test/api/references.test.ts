/** A value that came from `{env: NAME}` or `{file: PATH}` reaches its charm, and no user, whatever their access. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { checkWithEngine } from "../../src/engines/index.ts";
import { applyCommit } from "../../src/model/commits/commit.ts";
import { parseClusterFile } from "../../src/spec/cluster-file.ts";
import { assembleTeam, call, cluster, specOf } from "./team.ts";

/** Every value in it has the word `hush`. */
function planted(era, proxy = "PROXY") {
  const file = specOf(cluster, {
    nodeGroups: {
      control: { role: "control-plane", hosts: [cluster], config: { "api-extra-args": { file: "flags" } } },
    },
    applications: { app: { charm: "/app", options: { motto: { env: "MOTTO" } } } },
    network: { proxy: { http: { env: proxy } } },
    operators: { imageRepository: { repository: "registry.test/ours", username: "me", password: { env: "LOGIN" } } },
  });
  const values = {
    flags: `oidc-client-id=hush-flag-${era}\n`,
    MOTTO: `hush-option-${era}`,
    LOGIN: `hush-login-${era}`,
    [proxy]: `http://me:hush-proxy-${era}@proxy.test`,
  };
  const read = ({ env, file }) => values[env ?? file];
  return parseClusterFile(Buffer.from(JSON.stringify(file)), "cluster.yaml", checkWithEngine, read);
}

let team;
let admin;
const plans = [];
const state = () => team.controller.clusters.find(cluster);

async function answer(connection, method, params, id) {
  const { error, response } = await call(connection, method, params, id);
  expect(error, method).toBeUndefined();
  return response;
}

beforeAll(async () => {
  team = await assembleTeam();
  admin = await team.connectAs("admin");
  for (const era of ["old", "new"])
    plans.push(await answer(admin, "Clusters.Apply", { spec: planted(era), confirmed: true }));
});
afterAll(() => team.close());

test("the charms get the values, and a plan names only the references", async () => {
  expect(state().get("application", "app").config.motto).toBe("hush-option-new");
  expect(state().get("application", "control").config["api-extra-args"]).toBe("oidc-client-id=hush-flag-new");
  expect(JSON.stringify(plans)).not.toContain("hush");
  expect(plans[1].changes).toContainEqual(
    expect.objectContaining({ name: "applications.app.options.motto", detail: '{"env":"MOTTO"}, with a new value' }),
  );
  expect((await answer(admin, "Clusters.Apply", { spec: planted("new") })).changes).toEqual([]);
});

test("a writer's plan to replace a value does not show the old one", async () => {
  const params = { cluster, application: "app", set: { motto: "mine" }, dryRun: true };
  const { changes } = await answer(await team.connectAs("writer"), "Clusters.SetConfig", params);
  expect(changes.map(({ detail }) => detail)).toEqual(['{"env":"MOTTO"} → "mine"']);
});

test("another reference for the same value restarts nothing, and needs the field's own access", async () => {
  const params = { spec: planted("new", "OTHER"), dryRun: true };
  const { changes } = await answer(admin, "Clusters.Apply", params);
  expect(changes.map(({ name }) => name)).toEqual(["network.proxy.http"]);
  expect((await call(await team.connectAs("writer"), "Clusters.Apply", params)).error).toContain("permission denied");
});

test.each(["reader", "writer", "superuser"])("a %s finds them nowhere, though a charm repeats them", async (who) => {
  const leak = `${who} hush-option-new hush-option-old hush-flag-new hush-proxy-new ${btoa("hush-login-new")}`;
  const status = { kind: "blocked", message: leak, hint: leak, detail: [leak] };
  await team.controller.deps.store.transact(team.uuid, "test", (draft) =>
    applyCommit(draft, "control-0", { unit: "app/0", status, warnings: [leak], events: [leak] }),
  );
  expect(state().get("report", "app/0").status.message).toBe(`${who}${" [redacted]".repeat(5)}=`);

  const connection = await team.connectAs(who);
  const { "watcher-id": id } = await answer(connection, "Client.WatchAll");
  const answers = [await answer(connection, "AllWatcher.Next", {}, id)];
  for (const method of ["Clusters.Export", "Clusters.Events", "Clusters.Report"])
    answers.push(await answer(connection, method, { cluster }));
  for (const application of ["app", "control"]) {
    answers.push(await answer(connection, "Clusters.GetConfig", { cluster, application }));
    answers.push(await answer(connection, "Application.Get", { application }));
  }
  expect(JSON.stringify(answers)).not.toContain("hush");
  expect(answers[1].spec.applications.app.options).toEqual({ motto: { env: "MOTTO" } });
});

test("a command's edit keeps the references, except one whose value it replaces", async () => {
  const set = (application, values) => answer(admin, "Clusters.SetConfig", { cluster, application, set: values });
  await set("control", { "max-pods": "50" });
  expect(state().cluster.spec.origins).toEqual(planted("new").origins);
  await set("app", { motto: "mine" });
  const { spec } = await answer(admin, "Clusters.Export", { cluster });
  expect(spec.applications.app.options).toEqual({ motto: "mine" });
  expect(spec.nodeGroups.control.config).toEqual({ "api-extra-args": { file: "flags" }, "max-pods": "50" });
});

test("an application that is being removed, and so has left the spec, still hides them", async () => {
  await answer(admin, "Clusters.Apply", { spec: planted("new"), confirmed: true });
  await answer(admin, "Applications.Remove", { cluster, application: "app", confirmed: true });
  const { config } = await answer(admin, "Clusters.GetConfig", { cluster, application: "app" });
  expect(config.motto).toBe("[redacted]");
});
