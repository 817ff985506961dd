/** Debian's PostgreSQL, on the loopback of the tests' own network namespace. */
import { chmodSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { eventually, start, succeed } from "./site.ts";

const programs = join("/usr/lib/postgresql", readdirSync("/usr/lib/postgresql").at(-1), "bin");
const unprivileged = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--pdeathsig=QUIT"];
const port = "54329";

export class Postgres {
  private readonly directory = mkdtempSync(join(tmpdir(), "keelson-postgres-"));
  private server;
  private count = 0;

  async open() {
    chmodSync(this.directory, 0o777);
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
    await this.start();
  }

  async start() {
    this.server = start(
      [...unprivileged, `${programs}/postgres`, "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""],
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
    rmSync(this.directory, { recursive: true });
  }
}
