import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test, vi } from "vitest";
import { x509Pki } from "../../../pki/certificates.ts";
import { generateKey } from "../../../pki/keys.ts";
import { mismatchWarning, strictClientVersion } from "./docker-client.ts";

const directory = mkdtempSync(join(tmpdir(), "keelson-docker-"));
let [server, url, pems, api] = [];

beforeAll(async () => {
  const authority = await x509Pki.createAuthority("swarm", Date.now());
  const { privateKey: key, publicKey } = generateKey();
  const identity = { commonName: "manager", usages: ["server", "client"], names: ["127.0.0.1"] };
  const cert = await x509Pki.sign(authority, publicKey, identity, Date.now(), Date.now() + 86_400_000);
  pems = { ca: authority.certificate, certificate: cert, privateKey: key };
  server = createServer({ key, cert, ca: pems.ca, requestCert: true }, (_, response) =>
    response.writeHead(200, { "Api-Version": api }).end("OK"),
  ).listen(0, "127.0.0.1");
  await once(server, "listening");
  url = `https://127.0.0.1:${server.address().port}`;
});
afterEach(() => vi.unstubAllEnvs());
afterAll(() => {
  server.close().closeAllConnections();
  rmSync(directory, { recursive: true });
});

test.each([
  ["28.5.2", undefined],
  ["29.0.0", "29.0.0"],
  ["29.2.1", "29.2.1"],
  ["29.3.0", undefined],
  ["29.10.0", undefined],
])("of Docker's client %s, the strict version is %s", async (version, strict) => {
  writeFileSync(join(directory, "docker"), `#!/bin/sh\necho 'Docker version ${version}, build 0'\n`, { mode: 0o755 });
  vi.stubEnv("PATH", directory);
  expect(await strictClientVersion()).toBe(strict);
});

test("a machine with no docker has no such client", async () => {
  vi.stubEnv("PATH", join(directory, "absent"));
  expect(await strictClientVersion()).toBeUndefined();
});

test("the warning is for a daemon that answers with an older API", async () => {
  api = "1.41";
  expect(await mismatchWarning("29.2.1", url, pems)).toMatch(/docker 29\.2\.1 needs.*export DOCKER_API_VERSION=1\.41/);
  expect(await mismatchWarning("29.2.1", url, { ...pems, ca: pems.certificate })).toBeUndefined();
  api = "1.44";
  expect(await mismatchWarning("29.2.1", url, pems)).toBeUndefined();
});
