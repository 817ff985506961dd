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

test("a database's name has no password", () => {
  expect(databaseName("postgres://ann:hunter2@db.example/keelson")).toBe("the database keelson at db.example:5432");
});
