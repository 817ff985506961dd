/** Debian's real Keystone and Heat, on SQLite and loopback. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { eventually, repository, succeed } from "../support/site.ts";

export const keystoneUrl = "http://127.0.0.1:5000/v3";
export const heatPort = 8004;
const python = "/usr/bin/python3";
const main = (module) => [python, "-B", "-c", `from ${module} import main; main()`];

const ini = (sections) =>
  Object.entries(sections)
    .flatMap(([name, settings]) => [
      `[${name}]`,
      ...Object.entries(settings).map(([key, value]) => `${key} = ${value}`),
    ])
    .join("\n");

const heatFilter = (factory) => ({
  "paste.filter_factory": "heat.common.wsgi:filter_factory",
  "heat.filter_factory": `heat.api.openstack:${factory}`,
});
const pipeline = ini({
  "pipeline:heat-api": { pipeline: "id faults versions url token context api" },
  "filter:id": { "paste.filter_factory": "oslo_middleware.request_id:RequestId.factory" },
  "filter:faults": heatFilter("faultwrap_filter"),
  "filter:versions": heatFilter("version_negotiation_filter"),
  "filter:url": { "paste.filter_factory": "heat.common.auth_url:filter_factory" },
  "filter:token": { "paste.filter_factory": "keystonemiddleware.auth_token:filter_factory" },
  "filter:context": { "paste.filter_factory": "heat.common.context:ContextMiddleware_filter_factory" },
  "app:api": { "paste.app_factory": "heat.common.wsgi:app_factory", "heat.app_factory": "heat.api.openstack.v1:API" },
});

/** SQLite gives a deleted row's id to the next, and Heat then takes one resource's properties for another's. */
function neverReuseIds(database) {
  for (const { name, sql } of database.prepare("select name, sql from sqlite_master where type = 'table'").all()) {
    if (!/\bid INTEGER NOT NULL/.test(sql)) continue;
    const indexes = database
      .prepare("select sql from sqlite_master where type = 'index' and tbl_name = ? and sql is not null")
      .all(name)
      .map((index) => index.sql);
    database.exec(
      [`drop table "${name}"`, sql.replace("PRIMARY KEY (id)", "PRIMARY KEY (id AUTOINCREMENT)"), ...indexes].join(";"),
    );
  }
}

export async function keystone(method, path, body, token) {
  const headers = { "content-type": "application/json", ...(token && { "x-auth-token": token }) };
  const response = await fetch(keystoneUrl + path, { method, headers, body: body && JSON.stringify(body) });
  const text = await response.text();
  if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
  return { ...JSON.parse(text || "{}"), subject: response.headers.get("x-subject-token") };
}

export function logIn(name, password, project) {
  const domain = { id: "default" };
  const identity = { methods: ["password"], password: { user: { name, password, domain } } };
  return keystone("POST", "/auth/tokens", { auth: { identity, scope: { project: { name: project, domain } } } });
}

export class Services {
  private readonly children = [];

  constructor(private readonly directory) {
    mkdirSync(join(directory, "empty"), { recursive: true });
  }

  log(name) {
    return readFileSync(join(this.directory, `${name}.log`), "utf8");
  }

  /** Makes the user `demo`, a member of the projects `demo` and `other`. Users reach Heat at `heatUrl`. */
  async start({ password, heatUrl, standInUrl }) {
    await Promise.all([this.startKeystone(), this.prepareHeat()]);
    const heat = this.launch("heat", [...main("heat.cmd.all"), "--config-file", this.path("heat.conf")], {
      STAND_IN_URL: standInUrl,
    });
    const { subject: token } = await logIn("admin", "admin", "admin");
    const make = async (kind, fields) => (await keystone("POST", `/${kind}s`, { [kind]: fields }, token))[kind].id;
    for (const [type, url] of Object.entries({
      orchestration: `${heatUrl}/v1/%(project_id)s`,
      "load-balancer": "http://127.0.0.1:1",
    }))
      await make("endpoint", {
        service_id: await make("service", { type, name: type }),
        interface: "public",
        region_id: "RegionOne",
        url,
      });
    await make("role", { name: "heat_stack_user" });
    const user = await make("user", { name: "demo", password });
    const { roles } = await keystone("GET", "/roles?name=member", undefined, token);
    for (const name of ["demo", "other"])
      await keystone(
        "PUT",
        `/projects/${await make("project", { name })}/users/${user}/roles/${roles[0].id}`,
        undefined,
        token,
      );
    await this.awaitPort("heat", heat, `http://127.0.0.1:${heatPort}/`);
  }

  async stop() {
    for (const child of this.children.filter(({ exitCode, signalCode }) => exitCode === null && !signalCode)) {
      process.kill(-child.pid, "SIGKILL");
      await once(child, "exit");
    }
  }

  private path(name) {
    return join(this.directory, name);
  }

  private launch(name, command, env = {}) {
    const log = openSync(this.path(`${name}.log`), "a");
    const child = spawn("setpriv", ["--pdeathsig=KILL", ...command], {
      detached: true,
      stdio: ["ignore", log, log],
      env: { ...process.env, ...env },
    });
    this.children.push(child);
    return child;
  }

  private async awaitPort(name, child, url) {
    await eventually(() => child.exitCode !== null || fetch(url));
    if (child.exitCode !== null) throw new Error(`${name} ended:\n${this.log(name).slice(-3000)}`);
  }

  private async startKeystone() {
    const keys = { key_repository: this.path("fernet") };
    const database = { connection: `sqlite:///${this.path("keystone.db")}`, sqlite_synchronous: false };
    writeFileSync(
      this.path("keystone.conf"),
      ini({
        database,
        fernet_tokens: keys,
        fernet_receipts: keys,
        credential: keys,
        identity: { password_hash_rounds: 4 },
      }),
    );
    const manage = (...args) => succeed(["keystone-manage", "--config-file", this.path("keystone.conf"), ...args]);
    await manage("db_sync");
    const file = new DatabaseSync(this.path("keystone.db"));
    file.exec("pragma journal_mode = wal");
    file.close();
    mkdirSync(keys.key_repository, { mode: 0o700 });
    writeFileSync(join(keys.key_repository, "0"), `${"k".repeat(43)}=`, { mode: 0o600 });
    const urls = ["public", "internal", "admin"].flatMap((kind) => [`--bootstrap-${kind}-url`, keystoneUrl]);
    await manage("bootstrap", "--bootstrap-password", "admin", "--bootstrap-region-id", "RegionOne", ...urls);
    const command = [
      "keystone-wsgi-public",
      "--host",
      "127.0.0.1",
      "--port",
      "5000",
      "--",
      "--config-file",
      this.path("keystone.conf"),
    ];
    await this.awaitPort("keystone", this.launch("keystone", command), keystoneUrl);
  }

  private async prepareHeat() {
    const admin = {
      auth_type: "password",
      auth_url: keystoneUrl,
      username: "admin",
      password: "admin",
      user_domain_name: "Default",
    };
    const settings = {
      DEFAULT: {
        transport_url: "fake://",
        num_engine_workers: 1,
        auth_encryption_key: "k".repeat(32),
        plugin_dirs: join(repository, "test/openstack/plugin"),
        environment_dir: this.path("empty"),
      },
      heat_all: { enabled_services: "api,engine" },
      heat_api: { bind_host: "127.0.0.1", bind_port: heatPort, workers: 1 },
      database: { connection: `sqlite:///${this.path("heat.db")}`, sqlite_synchronous: false },
      paste_deploy: { api_paste_config: this.path("paste.ini") },
      keystone_authtoken: {
        ...admin,
        www_authenticate_uri: keystoneUrl,
        project_name: "admin",
        project_domain_name: "Default",
      },
      trustee: admin,
      clients_keystone: { auth_uri: keystoneUrl },
    };
    writeFileSync(this.path("paste.ini"), pipeline);
    writeFileSync(this.path("heat.conf"), ini(settings));
    await succeed([...main("heat.cmd.manage"), "--config-file", this.path("heat.conf"), "db_sync"]);
    const database = new DatabaseSync(this.path("heat.db"));
    database.exec("pragma foreign_keys = off");
    neverReuseIds(database);
    database.exec("pragma journal_mode = wal");
    database.close();
  }
}
