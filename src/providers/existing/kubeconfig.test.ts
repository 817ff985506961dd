import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { readKubeconfig } from "./kubeconfig.ts";

const directory = mkdtempSync(join(tmpdir(), "keelson-kubeconfig-"));
afterAll(() => rmSync(directory, { recursive: true }));

function write(name, content, mode = 0o600) {
  writeFileSync(join(directory, name), content, { mode });
  return join(directory, name);
}

function read(user, cluster = {}, context = undefined) {
  const config = {
    "current-context": "main",
    contexts: [{ name: "main", context: { cluster: "c", user: "u" } }],
    clusters: [{ name: "c", cluster: { server: "https://api.test/", ...cluster } }],
    users: [{ name: "u", user }],
  };
  return readKubeconfig(write("config", JSON.stringify(config)), context);
}

test("keys come from the file, from files beside it, or from a plug-in", async () => {
  write("key.pem", "KEY");
  const user = { "client-certificate-data": btoa("CERT"), "client-key": "key.pem" };
  expect(await read(user, { "certificate-authority-data": btoa("CA") })).toEqual({
    server: "https://api.test",
    ca: "CA",
    identity: "CERT\nKEY",
  });
  write("login", `#!/bin/sh\nprintf '{"status": {"token": "%s"}}' "$1$REST"\n`, 0o700);
  const exec = {
    apiVersion: "client.authentication.k8s.io/v1",
    command: "./login",
    args: ["a b"],
    env: [{ name: "REST", value: "!" }],
  };
  expect((await read({ exec })).token).toBe("a b!");
});

test("what it cannot honour is named, and no error quotes the file", async () => {
  await expect(read({}, { "insecure-skip-tls-verify": true })).rejects.toThrow("insecure-skip-tls-verify");
  await expect(read({}, { server: "http://api.test" })).rejects.toThrow("https://");
  await expect(read({}, {}, "mian")).rejects.toMatchObject({ hint: expect.stringContaining('"main"') });
  await expect(readKubeconfig(write("broken", "token: [sesame"))).rejects.toThrow(/broken is neither YAML nor JSON$/);
});
