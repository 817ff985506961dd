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
  await expect(readKubeconfig(write("broken", "token: [sesame"))).rejects.toThrow(/broken:1 is not valid YAML$/);
});

test("entries that the context does not use may be anything that kubectl accepts", async () => {
  const file = write(
    "shared",
    `current-context: main
preferences: {}
contexts:
- {name: main, context: {cluster: "1", user: u, namespace: shop}}
- {name: empty, context: null}
- {name: bare}
clusters:
- {name: proxy, cluster: {server: "http://localhost:8001"}}
- {name: unset, cluster: {server: ""}}
- {name: "1", cluster: {server: "api.test:6443", certificate-authority-data: ${btoa("CA")}, insecure-skip-tls-verify: false}}
users:
- name: nobody
- {name: old, user: {auth-provider: {name: gcp}, exec: {command: x}}}
- {name: u, user: {token: "0123", exec: null, client-certificate: null}}
`,
  );
  expect(await readKubeconfig(file)).toEqual({ server: "https://api.test:6443", ca: "CA", token: "0123" });
});

test("a plug-in is told of the cluster if it asks, and is not run for a user who has a token", async () => {
  write(
    "echo",
    `#!/bin/sh\nprintf '{"status": {"token": "%s"}}' "$(printf %s "$KUBERNETES_EXEC_INFO" | base64 -w0)"\n`,
    0o700,
  );
  const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "./echo", provideClusterInfo: true };
  expect(JSON.parse(atob((await read({ exec })).token)).spec.cluster.server).toBe("https://api.test");
  expect((await read({ exec, token: "own" })).token).toBe("own");
});

test("a file in another encoding, or with two forms of one key, is refused with the cause", async () => {
  await expect(readKubeconfig(write("legacy", Buffer.from("token: café", "latin1")))).rejects.toThrow("not UTF-8");
  const cluster = { "certificate-authority": "ca.pem", "certificate-authority-data": btoa("CA") };
  await expect(read({}, cluster)).rejects.toThrow("both certificate-authority and certificate-authority-data");
});
