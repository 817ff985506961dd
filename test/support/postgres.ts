/** Debian's PostgreSQL, on the loopback of the tests' own network namespace. */
import { appendFileSync, chmodSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { x509Pki as pki } from "../../src/pki/certificates.ts";
import { generateKey } from "../../src/pki/keys.ts";
import { eventually, start, succeed } from "./site.ts";

const programs = join("/usr/lib/postgresql", readdirSync("/usr/lib/postgresql").at(-1), "bin");
const unprivileged = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--pdeathsig=QUIT"];
const port = "54329";
/** To a client these are other machines. The certificate has only the first. */
export const farAddresses = { named: "192.0.2.54", unnamed: "192.0.2.55" };

export class Postgres {
  private readonly directory = mkdtempSync(join(tmpdir(), "keelson-postgres-"));
  /** The file of the CA that has signed its certificate. */
  readonly authority = join(this.directory, "ca.pem");
  private server;
  private count = 0;

  async open() {
    chmodSync(this.directory, 0o777);
    for (const address of Object.values(farAddresses))
      await succeed(["ip", "address", "replace", `${address}/32`, "dev", "lo"]);
    await succeed(
      [
        ...unprivileged,
        `${programs}/initdb`,
        "--no-sync",
        "--auth=trust",
        "--username=keelson",
        "--encoding=UTF8",
        "data",
      ],
      { cwd: this.directory },
    );
    await this.makeCertificate();
    await this.start();
  }

  private async makeCertificate() {
    const authority = await pki.createAuthority("test authority", Date.now());
    const { privateKey, publicKey } = generateKey();
    const identity = { commonName: "database", usages: ["server"], names: [farAddresses.named] };
    const certificate = await pki.sign(authority, publicKey, identity, Date.now(), Date.now() + 86_400_000);
    writeFileSync(this.authority, authority.certificate);
    writeFileSync(join(this.directory, "data/server.crt"), certificate);
    writeFileSync(join(this.directory, "data/server.key"), privateKey, { mode: 0o600 });
    await succeed(["chown", "nobody", "data/server.crt", "data/server.key"], { cwd: this.directory });
    // On the far addresses, the user `guarded` needs a password.
    const rules = ["host all guarded 192.0.2.0/24 scram-sha-256", "host all all 192.0.2.0/24 trust"];
    appendFileSync(join(this.directory, "data/pg_hba.conf"), `${rules.join("\n")}\n`);
  }

  async start() {
    const addresses = ["127.0.0.1", ...Object.values(farAddresses)].join();
    this.server = start(
      [...unprivileged, `${programs}/postgres`, "-D", "data", "-l", "-h", addresses, "-p", port, "-k", ""],
      { cwd: this.directory },
    );
    await eventually(() => this.query(this.urlOf("postgres"), "select 1"));
  }

  async stop() {
    this.server.child.kill("SIGINT");
    await this.server.ended;
  }

  urlOf(name) {
    return `postgres://keelson@127.0.0.1:${port}/${name}`;
  }

  async query(url, text) {
    return (
      await succeed([`${programs}/psql`, "--no-psqlrc", "--tuples-only", "--no-align", "--command", text, url])
    ).trim();
  }

  /** Returns the URL of an empty database. */
  async create() {
    await this.query(this.urlOf("postgres"), `create database test${++this.count}`);
    return this.urlOf(`test${this.count}`);
  }

  async close() {
    await this.stop();
    for (const address of Object.values(farAddresses))
      await succeed(["ip", "address", "delete", `${address}/32`, "dev", "lo"]);
    rmSync(this.directory, { recursive: true });
  }
}
