import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { readCloudLogin } from "./clouds-file.ts";

const directory = mkdtempSync(join(tmpdir(), "keelson-clouds-"));
afterAll(() => rmSync(directory, { recursive: true }));

function write(name, content) {
  writeFileSync(join(directory, name), content);
  return join(directory, name);
}

const openrc = {
  OS_AUTH_URL: "https://keystone.example/v3",
  OS_USERNAME: "demo",
  OS_PASSWORD: "pw",
  OS_PROJECT_NAME: "lab",
};

test("clouds.yaml is read as text, with its merges, and secure.yaml laid over it", () => {
  const clouds = `\uFEFFbase: &base {interface: internalURL, cacert: ${write("ca.pem", "PEM")}}\r
clouds:\r
  lab:\r
    <<: *base\r
    regions: [{name: east}]\r
    auth: {auth_url: "https://keystone.example", username: no, project_id: 0123, user-domain-name: Users}\r\n`;
  const env = {
    OS_CLOUD: "lab",
    OS_CLIENT_CONFIG_FILE: write("clouds.yaml", clouds),
    OS_CLIENT_SECURE_FILE: write("secure.yaml", "clouds: {lab: {auth: {password: 1e3}}}"),
  };
  expect(readCloudLogin(undefined, env)).toEqual({
    ...{ authUrl: "https://keystone.example", region: "east", interface: "internal", ca: "PEM", verify: true },
    identity: { user: { name: "no", password: "1e3", domain: { name: "Users" } }, project: { id: "0123" } },
  });
});

test("the variables give a password or an application credential, and their absence gives nothing", () => {
  expect(readCloudLogin(undefined, { ...openrc, OS_PROJECT_DOMAIN_ID: "d", OS_INSECURE: "true" })).toMatchObject({
    identity: { user: { name: "demo", domain: { id: "default" } }, project: { name: "lab", domain: { id: "d" } } },
    verify: false,
  });
  const credential = {
    OS_AUTH_URL: openrc.OS_AUTH_URL,
    OS_APPLICATION_CREDENTIAL_ID: "id",
    OS_APPLICATION_CREDENTIAL_SECRET: "s",
  };
  expect(readCloudLogin(undefined, credential).identity).toEqual({ credential: { id: "id", secret: "s" } });
  expect(readCloudLogin(undefined, {})).toBeUndefined();
});

test.each([
  [{ OS_PASSWORD: "" }, "OS_PASSWORD is not set"],
  [{ OS_AUTH_TYPE: "v3oidcpassword" }, 'auth_type "v3oidcpassword"'],
  [{ OS_AUTH_URL: "keystone.example" }, "OS_AUTH_URL is not valid"],
  [{ OS_CACERT: "/nonexistent" }, "cannot read /nonexistent (ENOENT), which is OS_CACERT"],
  [{ OS_CERT: "client.pem" }, "cannot use a client certificate"],
])("%o is refused", (changes, message) => {
  expect(() => readCloudLogin(undefined, { ...openrc, ...changes })).toThrow(message);
});

test("a broken file is named by its line, and not quoted", () => {
  const env = { OS_CLIENT_CONFIG_FILE: write("broken.yaml", "clouds:\n  a:\n    auth: {password: hunter2: [}\n") };
  expect(() => readCloudLogin("a", env)).toThrow(/^\S+broken\.yaml:3 is not valid YAML$/);
});
