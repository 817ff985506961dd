/** `CAASOperatorProvisioner`, over a real WebSocket: Juju's own test vectors, and Juju's own client. */

import { createPrivateKey, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { connectAndLogin } from "@canonical/jujulib";
import Provisioner from "@canonical/jujulib/dist/api/facades/caasoperator-provisioner/CAASOperatorProvisionerV1.js";
import { afterAll, beforeAll, expect, test } from "vitest";
import { asSuperuser } from "../../src/controller/edits/request.ts";
import { provisionerMethods } from "../../src/rpc/provisioner-methods.ts";
import { eventually } from "../support/site.ts";
import { controllerUuid, jujuCharm, serve } from "./served.ts";

const version = "2.6-beta3.666";
const type = "CAASOperatorProvisioner";
const pool = { "k8s-storage": { provider: "kubernetes", attributes: { foo: "bar" } } };
const password = "xxx-12345678901234567890";
let served;
let count = 0;

beforeAll(async () => {
  served = await serve(version);
});
afterAll(() => served.close());

/** A cluster with these applications, each from its charm's files, and a superuser's connection to it. */
async function model(applications, operators = {}, more = {}) {
  const name = `model${++count}`;
  const charms = Object.fromEntries(
    Object.entries(applications).map(([name, files]) => [
      name,
      jujuCharm({ "metadata.yaml": `name: ${name}`, ...files }),
    ]),
  );
  const spec = { name, operators, nodeGroups: { control: { role: "control-plane" } }, ...more };
  const apply = (names) => {
    const entries = Object.fromEntries(names.map((each) => [each, { charm: "/charm" }]));
    return served.controller.clusters.apply(
      { ...spec, applications: entries },
      { actor: "test", levelOn: asSuperuser, confirmed: true, charms },
    );
  };
  await apply(Object.keys(applications));
  const state = served.controller.clusters.find(name);
  await eventually(() => expect(state.get("machine", "control-0").node).toBeDefined());
  const { uuid } = state.cluster;
  const { send, login } = await served.open(uuid);
  const reply = (request, params) => send({ type, request, params });
  const call = async (request, params) => (await reply(request, params)).response;
  const each = async (request, ...tags) => (await call(request, { entities: tags.map((tag) => ({ tag })) })).results;
  return { state, uuid, apply, send, login, reply, call, each };
}

const minimum = (least) => ({ "metadata.yaml": `name: gitlab\nmin-juju-version: ${least}` });
const withBase = { "manifest.yaml": "bases: [{name: ubuntu, channel: '20.04'}]" };
const inClass = { "storage-class": "k8s-storage" };

test.each([
  ["no repository", undefined, {}, pool, { ...inClass, foo: "bar" }],
  ["a repository", "somerepo", {}, pool, { ...inClass, foo: "bar" }],
  ["a charm for Juju 2.8", "somerepo", minimum("2.8.0"), pool, undefined],
  ["a charm with a base", "somerepo", withBase, pool, undefined],
  ["no such pool", "somerepo", minimum("2.7.0"), {}, inClass],
])("provisioning info with %s", async (_, repository, files, storagePools, attributes) => {
  const { uuid, each } = await model(
    { gitlab: files },
    { imageRepository: repository, storage: "k8s-storage", storagePools },
  );
  const tags = { "juju-model-uuid": uuid, "juju-controller-uuid": controllerUuid };
  const prefix = repository ?? "localhost/keelson";
  expect(await each("OperatorProvisioningInfo", "application-gitlab")).toEqual([
    {
      "image-details": { "image-name": `${prefix}/keelson-operator:${version}`, repository },
      "base-image-details": { "image-name": `${prefix}/charm-base:ubuntu-20.04`, repository },
      version,
      "api-addresses": ["10.0.0.1:1"],
      tags,
      "charm-storage": attributes && { storagename: "charm", size: 1024, provider: "kubernetes", attributes, tags },
    },
  ]);
});

test("a private repository's login and the user's tags are passed on, and the plan shows no password", async () => {
  const details = { repository: "quay.io/team", username: "me", password: "sesame" };
  const imageRepository = JSON.stringify({ ...details, serveraddress: "quay.io" });
  const { state, each } = await model({ app: {} }, { imageRepository, resourceTags: { team: "blue" } });
  const [info] = await each("OperatorProvisioningInfo", "application-app");
  expect(info["image-details"]).toEqual({ ...details, "image-name": `quay.io/team/keelson-operator:${version}` });
  expect(info["charm-storage"]).toMatchObject({ attributes: { "storage-class": "local" }, tags: { team: "blue" } });
  const spec = { ...state.cluster.spec, operators: { imageRepository: { ...details, password: "barley" } } };
  const { changes } = await served.controller.clusters.apply(spec, {
    actor: "test",
    levelOn: asSuperuser,
    confirmed: true,
  });
  expect(JSON.stringify(changes)).toContain("quay.io/team, with a login");
  expect(JSON.stringify(changes)).not.toMatch(/sesame|barley/);
});

test("one bad item fails alone", async () => {
  const { each } = await model({ old: {}, modern: withBase }, { storage: "" });
  const tags = ["old", "modern", "absent"].map((name) => `application-${name}`);
  expect(await each("OperatorProvisioningInfo", ...tags, "machine-0")).toMatchObject([
    { error: { message: "no operator storage defined", code: "" } },
    { version },

    { error: { code: "not found" } },
    { error: { message: '"machine-0" is not a valid application tag' } },
  ]);
});

test("a missing version, a bad repository or no address fails the whole call", async () => {
  const { uuid, state, reply } = await model({ app: {} });
  const { deps, gateways } = served.controller;
  const ask = () => reply("OperatorProvisioningInfo", { entities: [] });
  deps.identity.version = "";
  expect(await ask()).toMatchObject({
    error: `agent version is missing in model config "${state.cluster.name}"`,
    "error-code": "not valid",
  });
  deps.identity.version = version;
  gateways.delete(uuid);
  expect((await ask()).error).toMatch(/^getting api addresses: /);
  const spec = { ...state.cluster.spec, operators: { imageRepository: '{"username": "me"}' } };
  await deps.store.transact(uuid, "test", (draft) => draft.update("cluster", "", { spec }));
  expect((await ask()).error).toMatch(/^parsing caas-image-repo: /);
});

test("the application watcher tells of lives, until it is stopped", async () => {
  const { call, send, apply } = await model({ db2: {}, hadoop: {} });
  expect(await call("WatchApplications")).toEqual({ "watcher-id": "1", changes: ["db2", "hadoop"] });
  const watcher = (request) => send({ type: "StringsWatcher", request, Id: "1" });
  const next = watcher("Next");
  await apply(["db2"]);
  expect((await next).response).toEqual({ "watcher-id": "", changes: ["hadoop"] });
  const pending = watcher("Next");
  expect(await watcher("Stop")).not.toHaveProperty("error");
  expect(await pending).toMatchObject({ error: "watcher has been stopped", "error-code": "stopped" });
  expect(await watcher("Next")).toMatchObject({ error: "unknown watcher id", "error-code": "not found" });
});

test("addresses, and their watcher; behind tunnels they are the control plane's relays", async () => {
  const { uuid, call, send } = await model({});
  expect(await call("ModelUUID")).toEqual({ result: uuid });
  expect(await call("APIAddresses")).toEqual({ result: ["10.0.0.1:1"] });
  expect(await call("APIHostPorts")).toEqual({
    servers: [[{ value: "10.0.0.1", port: 1, type: "ipv4", scope: "local-cloud" }]],
  });
  const next = send({ type: "NotifyWatcher", request: "Next", id: (await call("WatchAPIHostPorts")).NotifyWatcherId });
  served.controller.gateways.set(uuid, "https://10.0.0.9:1");
  served.controller.signals.notify(uuid);
  expect(await next).toEqual({ "request-id": expect.any(Number), response: {} });

  const remote = await model(
    {},
    {},
    { provider: "ssh", nodeGroups: { control: { role: "control-plane", hosts: ["a"] } } },
  );
  expect(await remote.call("APIAddresses")).toEqual({ result: ["10.0.0.2:17069"] });
});

test("passwords and lives", async () => {
  const { call, each } = await model({ app: {} });
  const changes = ["application-app", "application-another", "machine-0"].map((tag) => ({ tag, password }));
  const denied = { error: { message: "permission denied", code: "unauthorized access" } };
  expect(
    (await call("SetPasswords", { Changes: [...changes, { Tag: "application-app", Password: "short" }] })).results,
  ).toEqual([
    {},
    { error: { message: 'application "another" not found', code: "not found" } },
    denied,
    { error: { message: "password is only 5 bytes long, and is not a valid Agent password", code: "" } },
  ]);
  expect(await each("Life", "application-app", "machine-0")).toEqual([{ life: "alive" }, denied]);
});

test("a certificate names its application, and only one that exists gets one", async () => {
  const { each } = await model({ appname: {} });
  const [issued, refused] = await each("IssueOperatorCertificate", "application-appname", "application-localhost");
  const chain = issued.cert.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  const leaf = new X509Certificate(chain[0]);
  expect([chain.length, issued["ca-cert"], leaf.subjectAltName]).toEqual([2, served.ca, "DNS:appname"]);
  expect(leaf.verify(new X509Certificate(issued["ca-cert"]).publicKey)).toBe(true);
  expect(leaf.checkPrivateKey(createPrivateKey(issued["private-key"]))).toBe(true);
  expect(refused.error.code).toBe("not found");
});

test("a machine's agent, an operator, and a connection to no model are refused every method", async () => {
  const { uuid, state, call } = await model({ app: {} });
  await call("SetPasswords", { changes: [{ tag: "application-app", password }] });
  const machine = served.controller.logins.ofMachine(uuid, state.get("machine", "control-0"));
  const callers = [
    await served.open(uuid, machine.tag, machine.password),
    await served.open(uuid, "application-app", password),
    await served.open(),
  ];
  const requests = Object.keys(provisionerMethods).flatMap((name) => name.split(`${type}.`).slice(1));
  expect(requests).toHaveLength(11);
  for (const { login, send } of callers) {
    expect(login.response.facades.map(({ name }) => name)).not.toContain(type);
    for (const request of requests)
      expect(await send({ type, request })).toMatchObject({
        error: "permission denied",
        "error-code": "unauthorized access",
      });
  }

  const ended = once(callers[1].socket, "close");
  await call("SetPasswords", { changes: [{ tag: "application-app", password: `${password}!` }] });
  await ended;
  expect((await served.open(uuid, "application-app", password)).login.error).toBe("invalid entity name or password");
});

test("Juju's own client calls it", async () => {
  const files = {
    "metadata.yaml": "name: db\nsummary: Rows.\nprovides: {db: {interface: sql, limit: 2}}",
    "config.yaml": "options: {port: {type: int, default: 5432, description: Where.}}",
    "actions.yaml": "dump: {description: Save., params: {to: {type: string}}}",
  };
  const { uuid } = await model({ db: files });
  const credentials = { username: "admin", password: served.controller.logins.ownerPassword };
  const { conn, logout } = await connectAndLogin(
    served.addressOf(uuid),
    { facades: [Provisioner], wsclass: served.Socket },
    credentials,
  );
  const [facade] = Object.values(conn.facades);
  const entities = [{ tag: "application-db" }];
  expect((await facade.watchApplications()).changes).toEqual(["db"]);
  expect((await facade.operatorProvisioningInfo({ entities })).results[0].version).toBe(version);
  const charm = await facade.applicationCharmInfo(entities[0]);
  expect(charm).toMatchObject({
    config: { port: { type: "int", default: 5432, description: "Where." } },
    meta: {
      name: "db",
      summary: "Rows.",
      provides: { db: { name: "db", role: "provider", interface: "sql", limit: 2, scope: "global" } },
    },
    actions: { specs: { dump: { description: "Save.", params: { properties: { to: { type: "string" } } } } } },
  });
  expect(await facade.charmInfo({ url: charm.url })).toEqual(charm);
  await expect(facade.charmInfo({ url: "local:other-1" })).rejects.toThrow("not found");
  logout();
});
