/** A real controller process, over real TLS, with no cluster. */
import { once } from "node:events";
import { Readable } from "node:stream";
import { afterAll, beforeAll, expect, test } from "vitest";
import WebSocket from "ws";
import { transfer } from "../../src/rpc/dial.ts";
import { methods } from "../../src/rpc/methods.ts";
import { Site } from "../support/site.ts";

const site = new Site();
let bystander;
let pid;

async function open(path = "/api") {
  const { url, ca } = site.login;
  const socket = new WebSocket(url.replace("https", "wss") + path, { ca, servername: "juju-apiserver" });
  await once(socket, "open");
  socket.on("error", () => undefined);
  const send = async (message) => {
    socket.send(JSON.stringify({ "request-id": 1, version: 1, ...message }));
    return JSON.parse((await once(socket, "message"))[0]);
  };
  const login = (credentials = site.login.password) =>
    send({ type: "Admin", version: 3, request: "Login", params: { "auth-tag": "user-admin", credentials } });
  return { socket, send, login };
}

async function expectCarryingOn() {
  expect((await bystander.send({ type: "Keelson", request: "Info" })).response.pid).toBe(pid);
}

beforeAll(async () => {
  ({ pid } = await site.json("controller", "start"));
  bystander = await open();
  await bystander.login();
});
afterAll(() => site.close());

test("no method but Login answers before a login", async () => {
  const { send } = await open();
  for (const [type, request] of Object.keys(methods)
    .filter((name) => name !== "Admin.Login")
    .map((name) => name.split("."))) {
    expect(await send({ type, request })).toMatchObject({
      error: "not logged in",
      "error-code": "unauthorized access",
    });
  }
});

test("a wrong password and an unknown cluster look the same", async () => {
  const refusal = { error: "invalid entity name or password", "error-code": "unauthorized access" };
  expect(await (await open()).login("wrong")).toMatchObject(refusal);
  expect(await (await open("/model/unknown/api")).login()).toMatchObject(refusal);
});

test("a login lists its facades, happens once, and does not open the agents' methods", async () => {
  const { send, login } = await open();
  const reply = await login();
  expect(reply).not.toHaveProperty("error");
  expect(reply.response.facades).toContainEqual({ name: "Clusters", versions: [1] });
  expect((await login()).error).toBe("already logged in");
  expect((await send({ type: "MachineAgent", request: "Next", params: { serial: 0 } })).error).toBe(
    "permission denied",
  );
  expect(await send({ Type: "Pinger", Request: "Ping" })).toEqual({ "request-id": 1, response: {} });
});

test.each([
  [{ type: "Nothing", request: "A" }, "not implemented"],
  [{ type: "Clusters", request: "List", version: 9 }, "not implemented"],
  [{ type: "Clusters", request: "constructor" }, "not implemented"],
  [{ type: 5 }, "not valid"],
  [{ type: "Clusters", request: "Status", params: [] }, "not valid"],
  [{ type: "Clusters", request: "Status", params: { cluster: { a: 1 } } }, "not valid"],
  [{ type: "Clusters", request: "Status", params: { cluster: "none" } }, "not found"],
  [{ type: "Clusters", request: "Apply", params: { spec: { name: "a", nodeGroups: 7 } } }, "not valid"],
  [{ type: "Clusters", request: "Apply", params: { spec: null } }, "not valid"],
  [{ type: "Machines", request: "Read", params: { process: 1 } }, "not found"],
])("the call %j fails alone", async (message, code) => {
  expect(await bystander.send(message)).toMatchObject({ "request-id": 1, "error-code": code, response: {} });
  await expectCarryingOn();
});

test("a spec that is nested without end fails alone", async () => {
  const spec = `{"name":"a","network":${"[".repeat(200_000)}${"]".repeat(200_000)}}`;
  bystander.socket.send(`{"request-id":2,"type":"Clusters","version":1,"request":"Apply","params":{"spec":${spec}}}`);
  expect(JSON.parse((await once(bystander.socket, "message"))[0])).toMatchObject({ "error-code": "not valid" });
  await expectCarryingOn();
});

test.each([
  ["not JSON", "{"],
  ["null", "null"],
  ["without an id", '{"type":"Pinger"}'],
  ["binary", Buffer.from([0xff, 0, 1])],
  ["oversized", JSON.stringify({ "request-id": 1, params: "x".repeat(5 * 1024 * 1024) })],
])("a message that is %s ends only its own connection", async (_, message) => {
  const { socket } = await open();
  socket.send(message);
  await new Promise((resolve) => socket.on("close", resolve));
  await expectCarryingOn();
});

test("the plain routes need a login too, and bad content fails alone", async () => {
  const { url, ca, password } = site.login;
  const [owner, stranger] = [password, "wrong"].map((each) => ({ url, ca, tag: "user-admin", password: each }));
  const body = () => Readable.from([Buffer.from("not a backup\n")]);
  for (const [path, content] of [
    ["/restore", body()],
    ["/clusters/a/images", body()],
    ["/clusters/a/backup"],
    [`/model/a/blobs/${"0".repeat(64)}`],
  ]) {
    await expect(transfer(stranger, path, content)).rejects.toMatchObject({ code: "unauthorized" });
  }
  const large = Readable.from([Buffer.from("not a backup\n"), Buffer.alloc(30_000_000)]);
  await expect(transfer(owner, "/restore", large)).rejects.toMatchObject({ code: "invalid" });
  await expect(transfer(owner, "/clusters/%E0/backup")).rejects.toMatchObject({
    code: "invalid",
    message: expect.stringContaining("percent-encoded"),
  });
  await expectCarryingOn();
});
