/** A cloud for tests: real Keystone and Heat behind a TLS front with a private authority, and stand-ins for the rest. */
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, request as forward } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { stringify } from "yaml";
import { x509Pki } from "../../src/pki/certificates.ts";
import { generateKey } from "../../src/pki/keys.ts";
import { Lan } from "../support/hosts.ts";
import { Resources } from "./resources.ts";
import { heatPort, logIn, Services } from "./services.ts";

export const password = "0123 'quoted' #secret";
const front = "https://127.0.0.1:5443";

export class Cloud {
  readonly lan = new Lan(1450);
  readonly resources = new Resources(this.lan);
  readonly services = new Services(join(this.lan.directory, "services"));
  readonly cloudsFile = join(this.lan.directory, "clouds.yaml");
  readonly caFile = join(this.lan.directory, "ca.pem");
  /** Every call to Heat that came through the front, as `METHOD /stacks/...`. */
  readonly calls = [];
  /** While it returns true for a call to Heat, that is answered with a 500. */
  fails = (_call: string) => false;
  private servers = [];

  get environment() {
    return { OS_CLIENT_CONFIG_FILE: this.cloudsFile };
  }

  async open() {
    await this.lan.open();
    await this.resources.open();
    const standIns = createServer(async (request, response) => {
      const answer = await this.resources.answer(await json(request)).catch(({ message }) => ({ error: message }));
      response.end(JSON.stringify(answer));
    }).listen(0, "127.0.0.1");
    await once(standIns, "listening");
    this.servers = [standIns, await this.openFront()];
    await this.services.start({ password, heatUrl: front, standInUrl: `http://127.0.0.1:${standIns.address().port}/` });
    this.writeClouds({});
    return this;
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
    const { subject, token } = await logIn("demo", password, "demo");
    const headers = { "x-auth-token": subject, "content-type": "application/json" };
    const response = await fetch(`http://127.0.0.1:${heatPort}/v1/${token.project.id}${path}`, {
      method,
      headers,
      body: body && JSON.stringify(body),
    });
    return { status: response.status, ...(await response.json().catch(() => ({}))) };
  }

  async stacks() {
    return (await this.heat("GET", "/stacks")).stacks;
  }

  async close() {
    await this.services.stop();
    for (const server of this.servers) server.close().closeAllConnections();
    await this.resources.close();
    await this.lan.close();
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
    return createTlsServer({ key: privateKey, cert }, (request, response) => {
      const { method, url, headers } = request;
      const call = url.startsWith("/v1/") && `${method} ${url.replace(/^\/v1\/\w+/, "")}`;
      if (call) this.calls.push(call);
      if (call && this.fails(call))
        return response.writeHead(500).end(JSON.stringify({ error: { message: "The database is gone" } }));
      const outgoing = forward(
        { host: "127.0.0.1", port: call ? heatPort : 5000, method, path: url, headers, agent: false },
        (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
      );
      request.pipe(outgoing.on("error", () => response.destroy()));
    }).listen(new URL(front).port, "127.0.0.1");
  }
}
