/** Every method and every route, called by every kind of caller. */
import { once } from "node:events";
import { request } from "node:https";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { routes } from "../../src/api/routes/table.ts";
import { methods } from "../../src/rpc/methods.ts";
import { sha256 } from "../../src/system/digest.ts";
import { admins, assembleTeam, call, cluster, readers, superusers, writers } from "./team.ts";

const users = ["stranger", ...readers];
const agents = ["machine", "operator"];
const everyone = ["nobody", ...agents, ...users];

const harmless = { cluster, dryRun: true, application: "app", unit: "app/9", machine: "none-0", user: "none" };

/** Who may, and parameters with which nothing is changed. */
const calls = {
  "Admin.Login": [everyone],
  "Pinger.Ping": [[...agents, ...users]],
  "Keelson.Info": [users],
  "Keelson.Stay": [superusers],
  "Keelson.Stop": [superusers],
  "Clusters.List": [users],
  "Clusters.Overview": [users],
  "Clusters.Report": [readers],
  "Clusters.Status": [readers, { after: "" }],
  "Clusters.Events": [readers],
  "Clusters.Export": [readers],
  "Clusters.Releases": [users],
  "Clusters.Versions": [readers],
  "Clusters.Apply": [writers, { spec: { name: cluster } }],
  "Clusters.SetCloud": [superusers],
  "Clusters.Destroy": [admins],
  "Clusters.Scale": [writers, { group: "app", count: 1 }],
  "Clusters.RemoveMachine": [writers],
  "Clusters.Reboot": [writers, { cancel: true }],
  "Clusters.Rotate": [writers],
  "Clusters.GetConfig": [readers],
  "Clusters.SetConfig": [writers, { set: {} }],
  "Clusters.Credentials": [readers, { command: "docker-env" }],
  "Clusters.RotateAuthorities": [admins],
  "Credentials.List": [readers],
  "Credentials.Revoke": [readers, { ids: [999] }],
  "Backups.List": [readers],
  "Backups.KeepSnapshot": [admins],
  "Backups.ScheduleController": [superusers],
  "Backups.ControllerStatus": [superusers],
  "Backups.ListController": [superusers],
  "Applications.Deploy": [writers],
  "Applications.AttachResource": [writers, { resource: "a", source: "a", sha256: "0".repeat(64) }],
  "Applications.Remove": [writers],
  "Applications.RemoveRelation": [writers, { first: "a", second: "b" }],
  "Applications.RemoveStore": [writers, { store: "a/0" }],
  "Applications.Resolve": [writers],
  "Applications.Run": [writers, { action: "a" }],
  "UserSecrets.List": [readers],
  "UserSecrets.Show": [readers, { secret: "none" }],
  "UserSecrets.Reveal": [admins, { secret: "none" }],
  "UserSecrets.Add": [writers, { name: "none", content: {} }],
  "UserSecrets.Update": [writers, { secret: "none" }],
  "UserSecrets.Grant": [writers, { secret: "none", applications: ["app"] }],
  "UserSecrets.Revoke": [writers, { secret: "none", applications: ["app"] }],
  "UserSecrets.Remove": [writers, { secret: "none" }],
  "Machines.Power": [writers, { on: true }],
  "Machines.Logs": [readers, { target: "none" }],
  "Machines.AuditLog": [admins, { target: "none" }],
  "Machines.Exec": [admins, { command: ["true"] }],
  // These reach only what the same connection started.
  "Machines.Shell": [admins, { type: "xterm", rows: 24, columns: 80 }],
  "Machines.Resize": [users, { process: 1, rows: 24, columns: 80 }],
  "Clusters.Power": [writers, { on: true }],
  "Clusters.Images": [readers, {}],
  "Clusters.RemoveImages": [admins, { images: ["none"] }],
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
  "Users.Trail": [superusers],
  "Sso.Set": [superusers, { issuer: "none", clientId: "none" }],
  "Sso.Get": [superusers],
  "Sso.Remove": [superusers],
  "Sso.Grant": [admins, { group: "none" }],
  "Sso.ClusterAccess": [readers],
  "Keystone.Set": [
    superusers,
    {
      login: { authUrl: "https://keystone.invalid", interface: "public", verify: true, user: { password: "none" } },
      adminProject: "none",
    },
  ],
  "Keystone.Get": [superusers],
  "Keystone.Remove": [superusers],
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
  "Charms.ResolveCharms": [admins],
  "Charms.CheckCharmPlacement": [readers],
  "Charms.AddCharm": [admins],
  "Charms.ListCharmResources": [admins],
  "Resources.ListResources": [readers],
  "Resources.AddPendingResources": [admins],
  "Application.Get": [readers],
  "Application.GetCharmURLOrigin": [readers],
  "Application.UnitsInfo": [readers],
  "Application.Leader": [readers, { tag: "application-app" }],
  "Application.ResolveUnitErrors": [writers],
  "Application.DeployFromRepository": [admins],
  "Application.SetCharm": [admins, { "charm-url": "local:none-0" }],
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
  "Action.WatchActionsProgress": [writers],
  "Action.Operations": [writers],
  "Action.ListOperations": [writers],
  "Action.ApplicationsCharmsActions": [readers],
  "Action.Run": [admins],
  "Action.RunOnAllMachines": [admins],
  "Secrets.ListSecrets": [readers],
  "Secrets.CreateSecrets": [writers],
  "Secrets.UpdateSecrets": [writers],
  "Secrets.RemoveSecrets": [writers],
  "Secrets.GrantSecret": [writers],
  "Secrets.RevokeSecret": [writers],
  "ModelManager.ListModelSummaries": [users],
  "ModelManager.ListModels": [users],
  "ModelManager.ModelInfo": [users, () => ({ entities: [{ tag: `model-${team.uuid}` }] })],
  "Controller.ControllerAPIInfoForModels": [users],
  "MachineAgent.Next": [agents, { serial: 0 }],
  "MachineAgent.Idle": [agents, { serial: 0 }],
  "MachineAgent.Survey": [agents, { serial: -1 }],
  "MachineAgent.Describe": [agents, { system: { name: "debian", version: "12" } }],
  "MachineAgent.Erased": [agents, { stores: [] }],
  "MachineAgent.Commit": [["machine"], { unit: "control/0" }],
  "MachineAgent.Statuses": [["machine"], { unit: "control/0" }],
  "MachineAgent.ReportCommand": [agents, { action: { id: "0", state: "running" } }],
  "MachineAgent.Sign": [["machine"], { unit: "control/0", profile: "kubelet", publicKey: "" }],
};

/** What a method says of those parameters once it has let its caller in. Every other method must succeed. */
const complaints = {
  "Admin.Login": "already logged in",
  "Clusters.Apply": "no group is the control plane",
  "Clusters.SetCloud": "params.cloud",
  "Clusters.RemoveMachine": 'machine "none-0" not found',
  "Clusters.Credentials": "is a kubernetes cluster",
  "Clusters.RotateAuthorities": "has not been ready yet",
  "Credentials.Revoke": "credential 999 not found",
  "Backups.KeepSnapshot": "can give a snapshot",
  "Applications.AttachResource": "the controller has no resource",
  "Applications.RemoveRelation": "no application that can be related",
  "Applications.RemoveStore": 'store "a/0" not found',
  "Applications.Resolve": 'unit "app/9" not found',
  "Applications.Run": 'unit "app/9" not found',
  "UserSecrets.Add": "a secret needs a value",
  "UserSecrets.Show": 'secret "none" not found',
  "UserSecrets.Reveal": 'secret "none" not found',
  "UserSecrets.Update": 'secret "none" not found',
  "UserSecrets.Grant": 'secret "none" not found',
  "UserSecrets.Revoke": 'secret "none" not found',
  "UserSecrets.Remove": 'secret "none" not found',
  "Machines.Power": "only local machines",
  "Machines.Logs": 'is named "none"',
  "Machines.AuditLog": "is no machine of the control plane",
  "Machines.Exec": 'machine "none-0" not found',
  "Machines.Shell": 'machine "none-0" not found',
  "Clusters.Power": "only a local cluster",
  "Clusters.RemoveImages": "no image named",
  "Machines.Read": "process 1 not found",
  "StringsWatcher.Next": "unknown watcher id",
  "StringsWatcher.Stop": "unknown watcher id",
  "NotifyWatcher.Next": "unknown watcher id",
  "NotifyWatcher.Stop": "unknown watcher id",
  "AllWatcher.Next": "unknown watcher id",
  "AllWatcher.Stop": "unknown watcher id",
  "Users.Add": "a password has from 8",
  "Users.SetPassword": "a password has from 8",
  "Users.Remove": 'user "none" not found',
  "Users.Grant": 'user "none" not found',
  "Sso.Set": "the issuer: is not a URL",
  "Sso.Get": "has no single sign-on",
  "Sso.Remove": "has no single sign-on",
  "Sso.Grant": "has no single sign-on",
  "Sso.ClusterAccess": "takes no provider's tokens",
  "Keystone.Set": "is not a project's id",
  "Keystone.Get": "trusts no Keystone",
  "Keystone.Remove": "trusts no Keystone",
  "CAASOperatorProvisioner.CharmInfo": 'charm "" not found',
  "CAASOperatorProvisioner.ApplicationCharmInfo": "not a valid application tag",
  "Charms.CharmInfo": 'charm "" not found',
  "Charms.AddCharm": "names no charm on Charmhub",
  "Application.SetCharm": 'charm "local:none-0" not found',
  "Application.AddRelation": "a relation has two ends",
  "Application.DestroyRelation": 'relation "-1" not found',
  "MachineAgent.Sign": "must be a public key",
};

const none = () => ["none", "none"];

/** Who may, what they are answered when they send no body, and the parts of the path. */
const paths = {
  "GET /health": [everyone, /^200/],
  "GET /authority": [everyone, /^200/],
  "GET /metrics": [users, /^200/],
  "PUT /restore": [superusers, /^400 .*the backup is damaged/],
  "PUT /charms": [["stranger", ...writers], /^400 .*bad charm archive/],
  "PUT /resources": [["stranger", ...writers], /^200 .*"size":0/],
  "GET /resources/*": [["stranger", ...writers], /^400 .*SHA-256/, () => ["store.key"]],
  "POST /model/*/charms": [admins, /^400 .*bad charm archive/, () => [team.uuid]],
  "PUT /model/*/charms/*": [admins, /^400 .*bad charm archive/, () => [team.uuid, "app"]],
  "PUT /model/*/applications/*/resources/*": [admins, /^400 .*SHA-384/, () => [team.uuid, "app", "data"]],
  "GET /model/*/blobs/*": [["machine"], /^200/, () => [team.uuid, sha256("keelson-agent")]],
  "PUT /clusters/*/images": [admins, /^400/, () => [cluster]],
  "PUT /clusters/*/restore": [admins, /^400 .*the backup is damaged/, () => [cluster]],
  "GET /clusters/*/backup": [admins, /^500 .*can give a snapshot/, () => [cluster]],
  "GET /controller/backup": [superusers, /^200 {"controller"/],
  "GET /dashboard/login": [everyone, /^303/],
  "GET /dashboard/sso": [everyone, /^409 .*has no single sign-on/],
  "GET /dashboard/callback": [everyone, /^409 .*has no single sign-on/],
  "GET /sso": [everyone, /^200 {"enabled":false}/],
  "GET /sso/login": [everyone, /^409 .*has no single sign-on/],
  "PUT /sso/login": [everyone, /^400 .*must be JSON/],
  "GET /dashboard/": [everyone, /^200 <!doctype html>/],
  "GET /dashboard/*": [everyone, /^404 $/, () => ["none.js"]],
  "GET /dashboard/assets/*": [everyone, /^404 $/, () => ["none.js"]],
  "GET /": [everyone, /^200 .*OpenStack Magnum API/],
  "GET /v1": [everyone, /^200 .*max_version/],
  "GET /v1/clustertemplates": [superusers, /^200/],
  "GET /v1/clustertemplates/detail": [superusers, /^200/],
  "GET /v1/clustertemplates/*": [superusers, /^404 .*none/, none],
  "POST /v1/clustertemplates": [superusers, /^400/],
  "PATCH /v1/clustertemplates/*": [superusers, /^404 .*none/, none],
  "DELETE /v1/clustertemplates/*": [superusers, /^404 .*none/, none],
  "GET /v1/clusters": [superusers, /^200/],
  "GET /v1/clusters/detail": [superusers, /^200/],
  "GET /v1/clusters/*": [superusers, /^404 .*none/, none],
  "POST /v1/clusters": [superusers, /^400/],
  "PATCH /v1/clusters/*": [superusers, /^404 .*none/, none],
  "POST /v1/clusters/*/actions/resize": [superusers, /^404 .*none/, none],
  "POST /v1/clusters/*/actions/upgrade": [superusers, /^404 .*none/, none],
  "DELETE /v1/clusters/*": [superusers, /^404 .*none/, none],
  "GET /v1/clusters/*/nodegroups": [superusers, /^404 .*none/, none],
  "GET /v1/clusters/*/nodegroups/*": [superusers, /^404 .*none/, none],
  "POST /v1/clusters/*/nodegroups": [superusers, /^404 .*none/, none],
  "PATCH /v1/clusters/*/nodegroups/*": [superusers, /^404 .*none/, none],
  "DELETE /v1/clusters/*/nodegroups/*": [superusers, /^404 .*none/, none],
  "GET /v1/certificates/*": [superusers, /^404 .*none/, none],
  "POST /v1/certificates": [superusers, /^400/],
  "PATCH /v1/certificates/*": [superusers, /^404 .*none/, none],
  "GET /v1/certificates/*/issued": [superusers, /^404 .*none/, none],
  "DELETE /v1/certificates/*/issued/*": [superusers, /^404 .*none/, none],
  "PATCH /v1/credentials/*": [superusers, /^404 .*none/, none],
  "GET /v1/stats": [superusers, /^200 .*clusters/],
  "GET /v1/quotas": [superusers, /^200 .*quotas/],
  "GET /v1/quotas/*/*": [superusers, /^200 .*hard_limit/, () => ["none", "Cluster"]],
  "POST /v1/quotas": [superusers, /^400/],
  "PATCH /v1/quotas/*/*": [superusers, /^404 .*none/, () => ["none", "Cluster"]],
  "DELETE /v1/quotas/*/*": [superusers, /^404 .*none/, () => ["none", "Cluster"]],
};

let team;
beforeAll(async () => {
  team = await assembleTeam();
});
afterAll(() => team.close());

test("every method and route has a row", () => {
  expect(Object.keys(calls).sort()).toEqual(Object.keys(methods).sort());
  expect(Object.keys(paths).sort()).toEqual(routes.map(({ method, path }) => `${method} ${path}`).sort());
});

/** An answer that is neither a refusal nor what the method should say comes back as it is, and fails the test. */
function verdictOn(who, name, { error, response }) {
  if (error === "permission denied" || error === "not logged in") return "refused";
  if (who === "stranger" && error === `cluster "${cluster}" not found`) return "refused";
  if (name === "Clusters.Status" && response.status === null) return "refused";
  if (name === "Admin.Login" && who === "nobody" && error === "invalid entity name or password") return "allowed";
  const isAsExpected = complaints[name] ? error?.includes(complaints[name]) : error === undefined;
  return isAsExpected ? "allowed" : (error ?? "no complaint");
}

test.each(everyone)("%s may call the methods whose rows say so, and no others", async (who) => {
  // With a token of its own, since it logs out.
  const token = users.includes(who) && (await team.controller.users.tokens.issue(`the-${who}`, 3_600_000));
  const connection = token
    ? await team.open(who === "stranger" ? undefined : team.uuid, team.logins[who][0], token)
    : await team.connectAs(who);
  const rows = Object.entries(calls).sort(([a], [b]) => Number(a === "Users.Logout") - Number(b === "Users.Logout"));
  const verdicts = {};
  for (const [name, [, params]] of rows) {
    const reply = await call(connection, name, { ...harmless, ...(typeof params === "function" ? params() : params) });
    verdicts[name] = verdictOn(who, name, reply);
    if (who === "stranger") expect(JSON.stringify(reply.response)).not.toMatch(new RegExp(`\\bours\\b|${team.uuid}`));
  }
  expect(verdicts).toEqual(
    Object.fromEntries(rows.map(([name, [may]]) => [name, may.includes(who) ? "allowed" : "refused"])),
  );
});

function loginFor(who, path) {
  const [tag, password] = team.logins[who];
  if (!tag) return {};
  if (!path.startsWith("/v1")) return { auth: `${tag}:${password}` };
  // Magnum's clients send a bare name, and an agent has none, so it tries its password as a token.
  const headers = { "openstack-api-version": "container-infra latest" };
  return agents.includes(who)
    ? { headers: { ...headers, "x-auth-token": `keelson_admin_${sha256(password).slice(16)}` } }
    : { headers, auth: `${tag.slice("user-".length)}:${password}` };
}

test.each(everyone)("%s may use the routes whose rows say so, and no others", async (who) => {
  const refusal = who === "stranger" ? /^(401|404 .*cluster \\"ours\\" not found)/ : /^401/;
  for (const [line, [may, answer, partsOf = () => []]] of Object.entries(paths)) {
    const parts = partsOf();
    const [method, path] = line.replaceAll("*", () => parts.shift()).split(" ");
    const options = { method, ca: team.ca, agent: false, ...loginFor(who, path) };
    const [response] = await once(request(team.url + path, options).end(), "response");
    const body = await text(response);
    expect.soft(`${response.statusCode} ${body}`, line).toMatch(may.includes(who) ? answer : refusal);
    if (who === "stranger" && response.statusCode === 200) expect(body).not.toMatch(/\bours\b/);
  }
});
