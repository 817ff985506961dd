import { readFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { afterEach, expect, test, vi } from "vitest";
import { configFor, databaseName } from "./postgres.ts";

afterEach(() => vi.unstubAllEnvs());

const tlsOf = (url) => {
  const { ssl } = new pg.Client(configFor(url));
  return ssl ? (ssl.rejectUnauthorized === false ? "unverified" : "verified") : "none";
};

test.each([
  ["postgres://db.example/keelson", "verified"],
  ["postgres://192.0.2.1/keelson", "verified"],
  ["postgres://127.0.0.1.example/keelson", "verified"],
  ["postgres://localhost/keelson?host=db.example", "verified"],
  ["postgres://db.example/keelson?sslmode=disable", "none"],
  ["postgres://db.example/keelson?sslmode=no-verify", "unverified"],
  ["postgres://db.example/keelson?sslmode=require", "verified"],
  ["postgres://localhost/keelson", "none"],
  ["postgres://[::1]/keelson", "none"],
  ["postgres:///keelson?host=/run/postgresql", "none"],
  ["postgres://127.0.0.1/keelson?sslmode=verify-full", "verified"],
])("TLS to %s is %s", (url, expected) => expect(tlsOf(url)).toBe(expected));

test("a host from the environment counts, and only the URL turns TLS off", () => {
  vi.stubEnv("PGHOST", "db.example");
  vi.stubEnv("PGSSLMODE", "disable");
  expect(tlsOf("postgres:///keelson")).toBe("verified");
});

test.each(["prefer", "require", "verify-ca"])("sslmode=%s does not depend on what the driver means by it", (mode) => {
  const { connectionString } = configFor(`postgres://db.example/keelson?sslmode=${mode}&port=1`);
  expect(connectionString).toBe("postgres://db.example/keelson?sslmode=verify-full&port=1");
});

test("PGSSLROOTCERT names the authority where the URL does not, and turns TLS neither on nor off", () => {
  const authorityOf = (url) => new pg.Client(configFor(url)).ssl.ca;
  const [named, other] = ["postgres.ts", "store.ts"].map((name) => join(import.meta.dirname, name));
  vi.stubEnv("PGSSLROOTCERT", named);
  expect(authorityOf("postgres://db.example/keelson")).toBe(readFileSync(named, "utf8"));
  expect(authorityOf(`postgres://db.example/keelson?sslrootcert=${other}`)).toBe(readFileSync(other, "utf8"));
  const urls = ["postgres://localhost/keelson", "postgres://db.example/keelson?sslmode=disable"];
  expect(urls.map(tlsOf)).toEqual(["none", "none"]);
});

test("a PGSSLROOTCERT that cannot be read is named", () => {
  vi.stubEnv("PGSSLROOTCERT", "/nonexistent/ca.pem");
  expect(() => configFor("postgres://db.example/keelson")).toThrow("PGSSLROOTCERT names /nonexistent/ca.pem");
});

test.each([
  "postgres://a.example,b.example/keelson",
  "postgresql://ann:hunter2@a.example:5432,b.example:5433/keelson?target_session_attrs=read-write",
  "postgres://[::1],[::2]/keelson",
  "postgres:///keelson?host=a.example,b.example",
])("%s is refused for its several hosts", (url) => {
  expect(() => configFor(url)).toThrow(/^the database's URL names several hosts$/);
});

test("a comma in a password is no list of hosts", () => {
  expect(databaseName("postgres://ann:a,b@db.example/keelson")).toContain("db.example:5432");
});

test("a database's name has no password", () => {
  expect(databaseName("postgres://ann:hunter2@db.example/keelson")).toBe("the database keelson at db.example:5432");
});
