import { once } from "node:events";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import WebSocket from "ws";
import { ApiServer } from "../../src/api/server.ts";
import { Controller } from "../../src/controller/controller.ts";
import { readJujuMeta } from "../../src/model/charm-meta/juju-metadata.ts";
import { x509Pki as pki } from "../../src/pki/certificates.ts";
import { generateKey } from "../../src/pki/keys.ts";
import { Keyring } from "../../src/store/keyring.ts";
import { sqliteDatabase } from "../../src/store/sqlite.ts";
import { Store } from "../../src/store/store.ts";
import { systemClock } from "../../src/system/clock.ts";
import { sha256 } from "../../src/system/digest.ts";
import { silentLogger } from "../../src/system/logger.ts";

export const controllerUuid = "deadbeef-1bad-500d-9000-4b1d0d06f00d";

const dashboard = join(import.meta.dirname, "../../dist/dashboard");

export function jujuCharm(files) {
  return {
    blob: { sha256: sha256(JSON.stringify(files)), size: 1 },
    meta: readJujuMeta(new Map(Object.entries(files))),
  };
}

export async function serve(version, clock = systemClock) {
  const keyring = new Keyring(Buffer.alloc(32));
  const store = await Store.open(sqliteDatabase(new DatabaseSync(":memory:")), keyring, clock);
  const authority = await pki.createAuthority("test", Date.now());
  const key = generateKey();
  const names = ["keelson-controller", "127.0.0.1"];
  const cert = await pki.sign(
    authority,
    key.publicKey,
    { commonName: "controller", usages: ["server"], names },
    Date.now(),
    Date.now() + 3_600_000,
  );
  const server = new ApiServer(0, authority.certificate, { cert, key: key.privateKey });
  const nothing = async () => undefined;
  const provider = {
    check: async () => [],
    prepare: async () => "10.0.0.1",
    architectureOf: async () => "amd64",
    tearDown: nothing,
    start: async (_, { name }) => ({ hostname: name, address: "10.0.0.2" }),
    power: async () => "running",
    destroy: nothing,
  };
  const controller = new Controller({
    store,
    keyring,
    clock,
    pki,
    logger: silentLogger,
    certificateLifetime: 3_600_000,
    newUuid: () => crypto.randomUUID(),
    identity: { uuid: controllerUuid, version, authority, addresses: () => [] },
    providers: { local: provider, ssh: provider },
    gateway: { ca: authority.certificate, open: async (address) => `https://${address}:1`, close: nothing },
    artifacts: {
      blobs: { has: () => true },
      source: async () => ({ source: "upstream", reason: "KEELSON_SOURCE is upstream", hint: "" }),
      fetch: async (ids) => new Map(ids.map((id) => [id, { sha256: sha256(id), size: 1 }])),
    },
    charmhub: { url: "http://127.0.0.1:1" },
    clusterFiles: { remove: nothing },
  });
  const url = await server.open("127.0.0.1");
  server.serve(controller, { uuid: controllerUuid, url, dashboard, info: () => ({}), stay() {}, stop: () => false });
  const stopping = new AbortController();
  const running = controller.run(stopping.signal);

  class Socket extends WebSocket {
    constructor(address) {
      super(address, { ca: authority.certificate });
    }
  }
  const addressOf = (model) => `${url.replace("https", "wss")}${model ? `/model/${model}` : ""}/api`;

  /** Its calls give the whole reply. */
  async function open(model, tag = "user-admin", credentials = controller.logins.ownerPassword) {
    const socket = new Socket(addressOf(model));
    await once(socket, "open");
    const pending = new Map();
    socket.on("message", (data) => pending.get(JSON.parse(data)["request-id"])(JSON.parse(data)));
    const send = (message) =>
      new Promise((resolve) => {
        pending.set(pending.size + 1, resolve);
        socket.send(JSON.stringify({ "request-id": pending.size, version: 1, ...message }));
      });
    const login =
      tag && (await send({ type: "Admin", version: 3, request: "Login", params: { "auth-tag": tag, credentials } }));
    return { socket, send, login };
  }

  async function close() {
    stopping.abort();
    await running;
    await server.shutDown();
  }

  return { controller, url, ca: authority.certificate, Socket, addressOf, open, close };
}
