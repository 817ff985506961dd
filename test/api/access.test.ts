/** Every method and every route, called by every kind of caller. */
import { once } from "node:events";
import { request } from "node:https";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { routes as magnumRoutes } from "../../src/api/magnum/server.ts";
import { routes } from "../../src/api/routes.ts";
import { versionsOf } from "../../src/rpc/envelope.ts";
import { methods } from "../../src/rpc/methods.ts";
import { sha256 } from "../../src/system/digest.ts";
import { eventually } from "../support/site.ts";
import { jujuCharm, serve } from "./served.ts";

/** The stranger is the admin of another cluster. */
const superusers = ["superuser"];
const admins = ["admin", ...superusers];
const writers = ["writer", ...admins];
const readers = ["reader", ...writers];
const users = ["stranger", ...readers];
const agents = ["machine", "operator"];
const everyone = ["nobody", ...agents, ...users];

const cluster = "ours";
const harmless = { cluster, dryRun: true, application: "app", unit: "app/9", machine: "none-0", user: "none" };

/** Who may, and parameters with which nothing is changed. */
const calls = {
  "Admin.Login": [everyone],
  "Pinger.Ping": [[...agents, ...users]],
  "Keelson.Info": [users],
  "Keelson.Stop": [superusers],
  "Clusters.List": [users],
  "Clusters.Overview": [users],
  "Clusters.Report": [readers],
  "Clusters.Status": [readers, { after: "" }],
  "Clusters.Events": [readers],
  "Clusters.Export": [readers],
  "Clusters.Apply": [writers, { spec: { name: cluster } }],
  "Clusters.SetCloud": [superusers],
  "Clusters.Destroy": [admins],
  "Clusters.Scale": [writers, { group: "app", count: 1 }],
  "Clusters.RemoveMachine": [writers],
  "Clusters.Rotate": [writers],
  "Clusters.GetConfig": [readers],
  "Clusters.SetConfig": [writers, { set: {} }],
  "Clusters.Credentials": [readers, { publicKey: "" }],
  "Applications.Deploy": [writers],
  "Applications.Remove": [writers],
  "Applications.RemoveRelation": [writers, { first: "a", second: "b" }],
  "Applications.Resolve": [writers],
  "Applications.Run": [writers, { action: "a" }],
  "Machines.Power": [writers, { on: true }],
  "Machines.Logs": [readers, { target: "none" }],
  "Machines.Exec": [admins, { command: ["true"] }],
  // These reach only what the same connection started.
  "Machines.Write": [users, { process: 1, data: "" }],
  "Machines.Read": [users, { process: 1 }],
  "StringsWatcher.Next": [users],
  "StringsWatcher.Stop": [users],
  "NotifyWatcher.Next": [users],
  "NotifyWatcher.Stop": [users],
  "Users.Me": [users],
  "Users.List": [superusers],
  "Users.Add": [superusers, { password: "" }],
  "Users.Remove": [superusers],
  "Users.SetPassword": [superusers, { password: "" }],
  "Users.Grant": [admins],
  "Users.Token": [users],
  "Users.Logout": [users],
  "Users.Ticket": [users],
  "CAASOperatorProvisioner.WatchApplications": [superusers],
  "CAASOperatorProvisioner.OperatorProvisioningInfo": [superusers],
  "CAASOperatorProvisioner.IssueOperatorCertificate": [superusers],
  "CAASOperatorProvisioner.SetPasswords": [superusers],
  "CAASOperatorProvisioner.Life": [superusers],
  "CAASOperatorProvisioner.APIAddresses": [superusers],
  "CAASOperatorProvisioner.APIHostPorts": [superusers],
  "CAASOperatorProvisioner.WatchAPIHostPorts": [superusers],
  "CAASOperatorProvisioner.ModelUUID": [superusers],
  "CAASOperatorProvisioner.CharmInfo": [superusers],
  "CAASOperatorProvisioner.ApplicationCharmInfo": [superusers],
  "Client.FullStatus": [readers],
  "Client.WatchAll": [readers],
  "AllWatcher.Next": [readers],
  "AllWatcher.Stop": [readers],
  "ModelConfig.ModelGet": [readers],
  "ModelConfig.GetModelConstraints": [readers],
  "Charms.CharmInfo": [readers],
  "Application.Get": [readers],
  "Application.SetConfigs": [writers],
  "Application.UnsetApplicationsConfig": [writers],
  "Application.Deploy": [admins],
  "Application.AddUnits": [writers],
  "Application.ScaleApplications": [writers],
  "Application.AddRelation": [writers],
  "Application.DestroyRelation": [writers],
  "Application.DestroyUnit": [writers],
  "Application.DestroyApplication": [writers],
  "Action.EnqueueOperation": [writers],
  "Action.Actions": [writers],
  "ModelManager.ListModelSummaries": [users],
  "ModelManager.ListModels": [users],
  "ModelManager.ModelInfo": [users, () => ({ entities: [{ tag: `model-${uuid}` }] })],
  "Controller.ControllerAPIInfoForModels": [users],
  "MachineAgent.Next": [agents, { serial: 0 }],
  "MachineAgent.Idle": [agents, { serial: 0 }],
  "MachineAgent.Survey": [agents, { serial: -1 }],
  "MachineAgent.Describe": [agents, { system: { name: "debian", version: "12" } }],
  "MachineAgent.Commit": [["machine"], { unit: "control/0" }],
  "MachineAgent.Sign": [["machine"], { unit: "control/0", profile: "kubelet", publicKey: "" }],
};

const paths = {
  "GET /health": [everyone],
  "GET /authority": [everyone],
  "GET /metrics": [users],
  "PUT /restore": [superusers],
  "PUT /charms": [["stranger", ...writers]],
  "POST /model/*/charms": [admins, () => [uuid]],
  "GET /model/*/blobs/*": [["machine"], () => [uuid, sha256("keelson-agent")]],
  "PUT /clusters/*/images": [admins, () => [cluster]],
  "GET /clusters/*/backup": [admins, () => [cluster]],
};

const charm = jujuCharm({ "metadata.yaml": "name: app", "config.yaml": "options: {motto: {}}" });
const specOf = (name, more = {}) => ({
  ...{ name, provider: "ssh", nodeGroups: { control: { role: "control-plane", hosts: [name] } } },
  ...{ applications: { app: { charm: "/app" } }, network: { proxy: { http: "http://me:sesame@proxy.test" } }, ...more },
});
const local = specOf("near", { provider: "local", nodeGroups: { control: { role: "control-plane" } } });
const logins = { nobody: [""] };
let served;
let uuid;

const connectAs = (who, model = who === "stranger" ? undefined : uuid) => served.open(model, ...logins[who]);

async function call({ send }, name, params) {
  const [type, request] = name.split(".");
  return send({ type, request, version: versionsOf(type)[0], params });
}

beforeAll(async () => {
  served = await serve("1.0.0");
  const { clusters, users, deps } = served.controller;
  deps.charms = { read: async (digest) => ({ ...charm, blob: { sha256: digest, size: 1 } }) };
  for (const spec of [specOf(cluster), specOf("theirs"), local])
    await clusters.apply(spec, { actor: "test", confirmed: true, charms: { app: charm } });
  const state = clusters.find(cluster);
  uuid = state.cluster.uuid;
  await eventually(() => expect(state.get("machine", "control-0").node).toBeDefined());
  const grants = {
    reader: [cluster, "read"],
    writer: [cluster, "write"],
    admin: [cluster, "admin"],
    stranger: ["theirs", "admin"],
    superuser: [],
  };
  for (const [who, [name, level]] of Object.entries(grants)) {
    await users.add(`the-${who}`, "open sesame", !name);
    if (name) await users.setGrant(`the-${who}`, clusters.find(name).cluster.uuid, level);
    logins[who] = [`user-the-${who}`, await users.issueToken(`the-${who}`, 3_600_000)];
  }
  await users.setGrant("the-admin", clusters.find("near").cluster.uuid, "admin");
  await deps.store.transact(uuid, "test", (draft) => draft.put("password", "app", { hash: sha256("operating") }));
  logins.machine = Object.values(served.controller.logins.ofMachine(uuid, state.get("machine", "control-0")));
  logins.operator = ["application-app", "operating"];
});
afterAll(() => served.close());

test("every method and route has a row", () => {
  expect(Object.keys(calls).sort()).toEqual(Object.keys(methods).sort());
  expect(Object.keys(paths).sort()).toEqual(Object.keys(routes).sort());
});

test.each(everyone)("%s may call the methods whose rows say so, and no others", async (who) => {
  const { users: all } = served.controller;
  // With a token of its own, since it logs out.
  const token = users.includes(who) && (await all.issueToken(`the-${who}`, 3_600_000));
  const connection = token
    ? await served.open(who === "stranger" ? undefined : uuid, logins[who][0], token)
    : await connectAs(who);
  const rows = Object.entries(calls).sort(([a], [b]) => Number(a === "Users.Logout") - Number(b === "Users.Logout"));
  const allowed = [];
  for (const [name, [, params]] of rows) {
    const reply = await call(connection, name, { ...harmless, ...(typeof params === "function" ? params() : params) });
    if (!["permission denied", "not logged in"].includes(reply.error)) allowed.push(name);
    if (who === "stranger") expect(JSON.stringify(reply)).not.toMatch(new RegExp(`\\bours\\b|${uuid}`));
  }
  expect(allowed).toEqual(rows.filter(([, [may]]) => may.includes(who)).map(([name]) => name));
});

test.each(everyone)("%s may use the routes whose rows say so, and no others", async (who) => {
  const magnum = magnumRoutes.map(({ method, path }) => [`${method} /v1${path}`, [superusers, () => ["none", "none"]]]);
  const [rows, allowed] = [[...Object.entries(paths), ...magnum], []];
  for (const [line, [, partsOf = () => []]] of rows) {
    const [parts, [tag, password]] = [partsOf(), logins[who]];
    const [method, path] = line.replaceAll("*", () => parts.shift()).split(" ");
    // Magnum's clients send a bare name, and an agent has none, so it tries its password as a token.
    const isMagnum = path.startsWith("/v1");
    const login = !tag
      ? {}
      : isMagnum && agents.includes(who)
        ? { headers: { "x-auth-token": `keelson_admin_${sha256(password).slice(16)}` } }
        : { auth: `${isMagnum ? tag.slice("user-".length) : tag}:${password}` };
    const [response] = await once(
      request(served.url + path, { method, ca: served.ca, agent: false, ...login }).end(),
      "response",
    );
    const body = await text(response);
    if (response.statusCode !== 401) allowed.push(line);
    if (who === "stranger") expect(body).not.toMatch(/\bours\b/);
  }
  expect(allowed).toEqual(rows.filter(([, [may]]) => may.includes(who)).map(([line]) => line));
});

test("another cluster's admin cannot log in to this one's path, and a reader is shown no password", async () => {
  expect((await connectAs("stranger", uuid)).login.error).toBe("invalid entity name or password");
  const exported = async (who) => JSON.stringify(await call(await connectAs(who), "Clusters.Export", { cluster }));
  expect([await exported("reader"), await exported("writer")]).toEqual([
    expect.not.stringContaining("sesame"),
    expect.stringContaining("sesame"),
  ]);
});

const withControl = (more) =>
  specOf(cluster, { nodeGroups: { control: { role: "control-plane", hosts: [cluster], ...more } } });

test.each([
  ["labels", withControl({ labels: { a: "b" } }), {}, writers],
  [
    "an application's options",
    specOf(cluster, { applications: { app: { charm: "/elsewhere", options: { motto: "x" } } } }),
    {},
    writers,
  ],
  ["a changed charm", specOf(cluster), { app: sha256("other") }, admins],
  [
    "a new application",
    specOf(cluster, { applications: { app: { charm: "/app" }, more: { charm: "/app" } } }),
    { more: sha256("other") },
    admins,
  ],
  ["the kubelet's flags", withControl({ config: { "kubelet-extra-args": "v=2" } }), {}, admins],
  ["who gets API credentials", withControl({ config: { clients: "app=system:masters" } }), {}, admins],
  ["the proxy", specOf(cluster, { network: {} }), {}, admins],
  [
    "a path on the controller",
    specOf(cluster, { provider: { type: "ssh", identityFile: "/root/key" } }),
    {},
    superusers,
  ],
  ["a new host", withControl({ hosts: [cluster, "b", "c"] }), {}, superusers],
  ["a charm on local machines", local, { app: sha256("other") }, superusers],
  ["a new cluster", specOf("fresh", { applications: {} }), {}, superusers],
])("`up` with %s", async (_, spec, charms, may) => {
  const allowed = [];
  for (const who of readers) {
    const { error } = await call(await connectAs(who), "Clusters.Apply", { spec, charms, dryRun: true });
    if (error) expect(error).toBe("permission denied");
    else allowed.push(who);
  }
  expect(allowed).toEqual(may);
});

test("a command on a local machine needs a superuser", async () => {
  const reply = await call(await connectAs("admin"), "Machines.Exec", {
    cluster: "near",
    machine: "control-0",
    command: ["true"],
  });
  expect(reply["error-info"]).toMatchObject({ code: "unauthorized", hint: expect.stringContaining("a superuser") });
});

test("a plan that a colleague's change has made stale is refused, and the events say who did what", async () => {
  const [writer, admin] = [await connectAs("writer"), await connectAs("admin")];
  const spec = withControl({ labels: { tier: "web" } });
  const { stamp } = (await call(writer, "Clusters.Apply", { spec, dryRun: true })).response;
  await call(admin, "Clusters.SetConfig", { cluster, application: "app", set: { motto: "first" } });
  expect((await call(writer, "Clusters.Apply", { spec, expect: stamp, confirmed: true })).error).toContain(
    "has changed since this plan was made",
  );
  const { events } = (await call(writer, "Clusters.Events", { cluster })).response;
  expect(events.at(-1)).toMatchObject({ actor: "user-the-admin", message: expect.stringContaining("motto") });
});

test("an open connection stops working when its user is revoked or removed, a waiting call too", async () => {
  const [reader, writer, superuser] = [
    await connectAs("reader"),
    await connectAs("writer"),
    await connectAs("superuser"),
  ];
  const { stamp } = (await call(reader, "Clusters.Status", { cluster, after: "" })).response;
  void call(reader, "Clusters.Status", { cluster, after: stamp });
  const ended = [reader, writer].map(({ socket }) => once(socket, "close"));
  await call(superuser, "Users.Grant", { cluster, user: "the-reader" });
  await call(superuser, "Users.Remove", { user: "the-writer" });
  await Promise.all(ended);
  expect((await call(await served.open(undefined, ...logins.reader), "Clusters.Status", { cluster })).error).toBe(
    "permission denied",
  );
  expect((await served.open(undefined, ...logins.writer)).login.error).toBe("invalid entity name or password");
});
