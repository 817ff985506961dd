/** A controller that stands in the catalog of the tests' cloud, behind a proxy with the cloud's certificate. */
import { readFileSync } from "node:fs";
import { createServer, request as forward } from "node:https";
import { fetchOutside } from "../../../src/artifacts/http.ts";
import { eventually, Site } from "../../support/site.ts";
import { password } from "../cloud.ts";
import { keystone, logIn } from "../services.ts";

const endpoint = "https://127.0.0.1:9511/v1";

/** Behind the front, Keystone would give a client that asks for its versions a URL with no TLS. */
const loginOf = (username, project_name) => ({
  auth: { auth_url: "https://127.0.0.1:5443/v3", username, project_name },
});

export class Catalog {
  site: Site;
  /** `demo` and `eve` are members of the projects `demo` and `theirs`. Each has an entry of clouds.yaml. */
  readonly users = {};
  /** Every token that a client has sent to Magnum's API. */
  readonly tokens = new Set();
  private proxy;

  constructor(readonly cloud) {}

  /** A client is given the cloud's clouds.yaml, and nothing of Keelson's. */
  get environment() {
    return { PATH: process.env.PATH, HOME: this.site.directory, SHELL: "/bin/sh", ...this.cloud.environment };
  }

  async open() {
    const { cloud, users } = this;
    users.demo = await cloud.addUser("demo", "demo");
    users.eve = await cloud.addUser("eve", "theirs");
    users.keelson = await cloud.addUser("keelson", "service", "nobody");
    cloud.writeClouds({
      demo: loginOf("demo", "demo"),
      eve: loginOf("eve", "theirs"),
      service: loginOf("keelson", "service"),
    });
    await cloud.addService("container-infra", endpoint);
    this.site = new Site(cloud.environment);
    const { token } = await logIn("admin", "admin", "admin");
    const backend = await this.site.json("keystone", "set", "--cloud", "service", "--admin-project", token.project.id);
    const { port } = new URL(backend.endpoint);
    const ca = readFileSync(backend.ca);
    this.proxy = createServer(cloud.tls, (request, response) => {
      const { method, url: path, headers } = request;
      if (headers["x-auth-token"]) this.tokens.add(headers["x-auth-token"]);
      const outgoing = forward({ host: "127.0.0.1", port, method, path, headers, ca, agent: false }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
      );
      request.pipe(outgoing.on("error", () => response.destroy()));
    }).listen(new URL(endpoint).port, "127.0.0.1");
  }

  async tokenOf(user, project) {
    return (await logIn(user, password, project)).subject;
  }

  async call(token, method, path, body = undefined) {
    const headers = { "x-auth-token": token, "openstack-api-version": "container-infra latest" };
    const init = { method, headers, body: body && JSON.stringify(body) };
    const response = await fetchOutside(endpoint + path, init, { ca: readFileSync(this.cloud.caFile, "utf8") });
    const answer = await response.json().catch(() => ({}));
    return { code: response.status, title: answer.errors?.[0].title, ...answer };
  }

  /** From here on the controller can do only what needs none of its callers' tokens. */
  async revokeTokens() {
    for (const token of this.tokens) await keystone("DELETE", "/auth/tokens", undefined, token, token);
    this.tokens.clear();
  }

  async trusts() {
    return (await this.cloud.services.administer("GET", "/OS-TRUST/trusts")).trusts;
  }

  /** Returns Keelson's own name for the one cluster that there is. */
  async onlyCluster() {
    return (await this.site.json("keystone", "show")).clusters[0].name;
  }

  /** Waits as a client does, and gives up at once on a failure. */
  async reaches(token, name, wanted, timeout = 120_000) {
    const cluster = await eventually(async () => {
      const shown = await this.call(token, "GET", `/clusters/${name}`);
      if ((shown.status === wanted && shown.health_status === "HEALTHY") || shown.status?.endsWith("FAILED"))
        return shown;
      throw new Error(`${name} is ${shown.status ?? shown.title}: ${shown.status_reason}`);
    }, timeout);
    if (cluster.status !== wanted) throw new Error(`${name} is ${cluster.status}: ${cluster.status_reason}`);
    return cluster;
  }

  async close() {
    this.proxy?.close().closeAllConnections();
    await this.site?.close();
  }
}
