/** A cloud for tests: real Keystone and Heat behind a TLS front with a private authority, and stand-ins for the rest. */
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request as forward } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { stringify } from "yaml";
import { fetchOutside } from "../../src/artifacts/http.ts";
import { x509Pki } from "../../src/pki/certificates.ts";
import { generateKey } from "../../src/pki/keys.ts";
import { Lan } from "../support/hosts.ts";
import { Inventory } from "./inventory.ts";
import type { Quotas } from "./quotas.ts";
import { Resources } from "./resources.ts";
import { ServiceApis, servicePaths } from "./service-apis.ts";
import { heatPort, logIn, Services } from "./services.ts";
import { Tokens } from "./tokens.ts";

export const password = "0123 'quoted' #secret";
const front = "https://127.0.0.1:5443";

export class Cloud {
  /** There is none in a cloud whose servers boot nothing. */
  readonly lan?: Lan;
  readonly inventory = new Inventory();
  readonly tokens = new Tokens();
  readonly resources: Resources;
  readonly quotas: Quotas;
  readonly apis: ServiceApis;
  readonly services: Services;
  readonly cloudsFile;
  readonly caFile;
  /** Every call to Heat that came through the front, as `METHOD /stacks/...`. */
  readonly calls = [];
  /** While it returns true for a call to Heat, that is answered with a 500. */
  fails = (_call: string) => false;
  /** The key and certificate of the front, which are good for any port of 127.0.0.1. */
  tls;
  private readonly directory;
  private servers = [];
  private session;

  /** With `boots: false` it needs no test hosts and no more than a loopback interface, and is quick. */
  constructor({ boots = true, heatSettings = {} } = {}) {
    this.lan = boots ? new Lan(1450) : undefined;
    this.directory = this.lan?.directory ?? mkdtempSync(join(process.env.KEELSON_TEST_ROOT ?? tmpdir(), "cloud-"));
    this.resources = new Resources(this.inventory, this.lan);
    this.quotas = this.resources.quotas;
    this.apis = new ServiceApis(this);
    this.services = new Services(join(this.directory, "services"), heatSettings);
    this.cloudsFile = join(this.directory, "clouds.yaml");
    this.caFile = join(this.directory, "ca.pem");
  }

  get environment() {
    return { OS_CLIENT_CONFIG_FILE: this.cloudsFile };
  }

  /** Makes the user `demo`, a member of the projects `demo` and `other`. */
  async open() {
    await this.lan?.open();
    await this.resources.open();
    const standIns = createServer(async (request, response) => {
      const answer = await this.answerHeat(await json(request)).catch(({ message }) => ({ error: message }));
      response.end(JSON.stringify(answer));
    }).listen(0, "127.0.0.1");
    await once(standIns, "listening");
    this.servers = [standIns, await this.openFront()];
    await this.services.start(`http://127.0.0.1:${standIns.address().port}/`);
    for (const [type, path] of Object.entries({ orchestration: "/v1/%(project_id)s", ...servicePaths }))
      await this.services.addService(type, front + path, ["public"]);
    this.quotas.defaultProject = (await this.addUser("demo", "demo")).projectId;
    await this.addUser("demo", "other");
    this.writeClouds({});
    return this;
  }

  /** Every user has the same password. */
  addUser(name, project, role = "member") {
    return this.services.addUser(name, password, project, role);
  }

  addService(type, url) {
    return this.services.addService(type, url, ["public", "internal", "admin"]);
  }

  /** The stand-ins refuse every token so far. Heat still takes them, as when one ends in the middle of a change. */
  expireTokens() {
    this.tokens.expireAll();
    this.session = undefined;
  }

  /** Puts back all that a test may have set. What has been made stays, and a dead server stays off. */
  async reset() {
    this.fails = () => false;
    for (const part of [this.inventory, this.quotas, this.apis, this.resources]) part.reset();
  }

  /** `test` always works. Each further entry is that one with some changes. */
  writeClouds(variants) {
    const auth = {
      auth_url: front,
      username: "demo",
      password,
      project_name: "demo",
      user_domain_name: "Default",
      project_domain_name: "Default",
    };
    const test = { auth, cacert: this.caFile, region_name: "RegionOne" };
    const others = Object.entries(variants).map(([name, changes]) => [
      name,
      { ...test, ...changes, auth: { ...auth, ...changes.auth } },
    ]);
    writeFileSync(this.cloudsFile, stringify({ clouds: { test, ...Object.fromEntries(others) } }));
  }

  /** Straight from Heat, as the same user. */
  async heat(method, path, body) {
    const { subject, token } = await this.logIn();
    const headers = { "x-auth-token": subject, "content-type": "application/json" };
    const response = await fetch(`http://127.0.0.1:${heatPort}/v1/${token.project.id}${path}`, {
      method,
      headers,
      body: body && JSON.stringify(body),
    });
    return { status: response.status, ...(await response.json().catch(() => ({}))) };
  }

  /** Straight from one of the stand-ins' own APIs, as the same user. `PROJECT` in the path stands for its id. */
  async api(method, path, body = undefined) {
    const { subject, token } = await this.logIn();
    const init = { method, headers: { "x-auth-token": subject }, body: body && JSON.stringify(body) };
    const url = front + path.replace("PROJECT", token.project.id);
    const response = await fetchOutside(url, init, { ca: readFileSync(this.caFile, "utf8"), verify: true });
    return { status: response.status, ...(await response.json().catch(() => ({}))) };
  }

  async stacks() {
    return (await this.heat("GET", "/stacks")).stacks;
  }

  async close() {
    await this.services.stop();
    for (const server of this.servers) server.close().closeAllConnections();
    await this.resources.close();
    await this.lan?.close();
    rmSync(this.directory, { recursive: true, force: true });
  }

  private async logIn() {
    this.session ??= await logIn("demo", password, "demo");
    this.tokens.note(this.session.subject);
    return this.session;
  }

  private async answerHeat({ token, ...question }) {
    this.tokens.check(token);
    if (question.verb === "find") return this.inventory.find(question.type, question.name) ?? {};
    return this.resources.answer(question);
  }

  private async openFront() {
    const authority = await x509Pki.createAuthority("test cloud", Date.now());
    const { privateKey, publicKey } = generateKey();
    const cert = await x509Pki.sign(
      authority,
      publicKey,
      { commonName: "cloud", usages: ["server"], names: ["127.0.0.1"] },
      Date.now(),
      Date.now() + 86_400_000,
    );
    writeFileSync(this.caFile, authority.certificate);
    this.tls = { key: privateKey, cert };
    return createTlsServer(this.tls, (request, response) => {
      const { method, url, headers } = request;
      if (this.apis.serves(url)) return void this.apis.answer(request, response);
      const call = url.startsWith("/v1/") && `${method} ${url.replace(/^\/v1\/\w+/, "")}`;
      if (call) this.calls.push(call);
      if (call && this.fails(call))
        return response.writeHead(500).end(JSON.stringify({ error: { message: "The database is gone" } }));
      const outgoing = forward(
        { host: "127.0.0.1", port: call ? heatPort : 5000, method, path: url, headers, agent: false },
        (answer) => {
          this.tokens.note(answer.headers["x-subject-token"]);
          answer.pipe(response.writeHead(answer.statusCode, answer.headers));
        },
      );
      request.pipe(outgoing.on("error", () => response.destroy()));
    }).listen(new URL(front).port, "127.0.0.1");
  }
}
