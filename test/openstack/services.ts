/** Debian's real Keystone and Heat, on SQLite and loopback. */
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, existsSync, mkdirSync, openSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { cacheDirectory } from "../../src/system/home.ts";
import { eventually, repository, succeed } from "../support/site.ts";

export const keystoneUrl = "http://127.0.0.1:5000/v3";
export const heatPort = 8004;
const python = "/usr/bin/python3";
const tuning = join(repository, "test/openstack/tune_database.py");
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

/** Migrating the databases takes far longer than starting the services, so it is done once for each version of them. */
async function databaseCache() {
  const versions = await succeed(["dpkg-query", "--show", "python3-keystone", "python3-heat"]);
  const key = createHash("sha256").update(versions).update(readFileSync(tuning)).digest("hex").slice(0, 12);
  return join(process.env.KEELSON_TOOL_CACHE ?? cacheDirectory(), "test-openstack", key);
}

export async function keystone(method, path, body, token, subject = undefined) {
  const headers = {
    "content-type": "application/json",
    ...(token && { "x-auth-token": token }),
    ...(subject && { "x-subject-token": subject }),
  };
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
  private adminToken;

  constructor(
    private readonly directory,
    private readonly heatSettings = {},
  ) {
    mkdirSync(join(directory, "empty"), { recursive: true });
  }

  log(name) {
    return readFileSync(join(this.directory, `${name}.log`), "utf8");
  }

  async start(standInUrl) {
    const cache = await databaseCache();
    const [heat] = await Promise.all([this.startHeat(cache, standInUrl), this.startKeystone(cache)]);
    this.adminToken = (await logIn("admin", "admin", "admin")).subject;
    await this.ensure("role", "heat_stack_user");
    await this.awaitPort("heat", heat, `http://127.0.0.1:${heatPort}/`);
  }

  /** Gives the user a role in the project, and makes whichever of the three is new. */
  async addUser(name, password, project, role) {
    const userId = await this.ensure("user", name, { password });
    const projectId = await this.ensure("project", project);
    await this.administer("PUT", `/projects/${projectId}/users/${userId}/roles/${await this.ensure("role", role)}`);
    return { userId, projectId };
  }

  async addService(type, url, interfaces) {
    const { service } = await this.administer("POST", "/services", { service: { type, name: type } });
    for (const kind of interfaces) {
      const endpoint = { service_id: service.id, interface: kind, region_id: "RegionOne", url };
      await this.administer("POST", "/endpoints", { endpoint });
    }
  }

  async stop() {
    for (const child of this.children.filter(({ exitCode, signalCode }) => exitCode === null && !signalCode)) {
      process.kill(-child.pid, "SIGKILL");
      await once(child, "exit");
    }
  }

  /** A service asks with its own login. A token that impersonates a trustor could not ask about itself. */
  async validate(token) {
    return (await keystone("GET", "/auth/tokens?nocatalog", undefined, this.adminToken, token)).token;
  }

  administer(method, path, body = undefined) {
    return keystone(method, path, body, this.adminToken);
  }

  private async ensure(kind, name, fields = {}) {
    const [found] = (await this.administer("GET", `/${kind}s?${new URLSearchParams({ name })}`))[`${kind}s`];
    return (found ?? (await this.administer("POST", `/${kind}s`, { [kind]: { name, ...fields } }))[kind]).id;
  }

  /** Takes the database from the cache, or has it made and leaves a copy there. */
  private async provideDatabase(cache, name, make) {
    const cached = join(cache, name);
    if (existsSync(cached)) return copyFileSync(cached, this.path(name));
    await make();
    mkdirSync(dirname(cached), { recursive: true });
    copyFileSync(this.path(name), `${cached}.${process.pid}`);
    renameSync(`${cached}.${process.pid}`, cached);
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

  private async startKeystone(cache) {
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
    mkdirSync(keys.key_repository, { mode: 0o700 });
    writeFileSync(join(keys.key_repository, "0"), `${"k".repeat(43)}=`, { mode: 0o600 });
    await this.provideDatabase(cache, "keystone.db", async () => {
      const urls = ["public", "internal", "admin"].flatMap((kind) => [`--bootstrap-${kind}-url`, keystoneUrl]);
      await manage("db_sync");
      await manage("bootstrap", "--bootstrap-password", "admin", "--bootstrap-region-id", "RegionOne", ...urls);
      await succeed([python, tuning, this.path("keystone.db")]);
    });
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

  private async startHeat(cache, standInUrl) {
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
        ...this.heatSettings,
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
    const configuration = ["--config-file", this.path("heat.conf")];
    await this.provideDatabase(cache, "heat.db", async () => {
      await succeed([...main("heat.cmd.manage"), ...configuration, "db_sync"]);
      await succeed([python, tuning, this.path("heat.db"), "--never-reuse-ids"]);
    });
    return this.launch("heat", [...main("heat.cmd.all"), ...configuration], { STAND_IN_URL: standInUrl });
  }
}
