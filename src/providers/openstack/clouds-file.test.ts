import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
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
    authUrl: "https://keystone.example",
    region: "east",
    interface: "internal",
    ca: "PEM",
    verify: true,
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

describe("an entry is put together as openstacksdk does it", () => {
  const auth = { auth_url: "https://common.example", username: "demo", password: "pw", project_name: "lab" };
  mkdirSync(join(directory, "openstack"));
  const profile = {
    auth: { auth_url: "https://{region_name}.acme.example/v3", user_domain_name: "Acme" },
    interface: "internal",
    regions: ["east", "west"],
  };
  write("openstack/clouds-public.yaml", JSON.stringify({ "public-clouds": { acme: profile } }));

  function readFile(content, variables = {}) {
    const env = { XDG_CONFIG_HOME: directory, OS_CLIENT_CONFIG_FILE: write("entry.yaml", content), ...variables };
    return readCloudLogin("lab", env);
  }
  const read = (entry, variables) => readFile(JSON.stringify({ clouds: { lab: entry } }), variables);

  test("a region's values override the cloud's, so the password goes to that region's Keystone", () => {
    const regions = [
      { name: "east", values: { auth: { auth_url: "https://east.example" }, interface: "admin" } },
      { name: "west", values: { auth: { auth_url: "https://west.example", password: "other" } } },
    ];
    expect(read({ auth, regions })).toMatchObject({
      authUrl: "https://east.example",
      region: "east",
      interface: "admin",
    });
    expect(read({ auth, regions }, { OS_REGION_NAME: "west" })).toMatchObject({
      authUrl: "https://west.example",
      interface: "public",
      identity: { user: { name: "demo", password: "other" } },
    });
    expect(() => read({ auth, regions }, { OS_REGION_NAME: "north" })).toThrow('has no region "north"');
  });

  test("OS_REGION_NAME is never passed over for the file's only region", () => {
    const entry = { auth, region_name: "east" };
    expect(() => read(entry, { OS_REGION_NAME: "west" })).toThrow('has no region "west" (OS_REGION_NAME)');
    for (const OS_REGION_NAME of ["east", ""]) expect(read(entry, { OS_REGION_NAME }).region).toBe("east");
    expect(read({ auth }, { OS_REGION_NAME: "west" }).region).toBe("west");
  });

  test("a profile comes from clouds-public.yaml, with the region put into its address", () => {
    const entry = { profile: "acme", auth: { ...auth, auth_url: undefined } };
    expect(read(entry, { OS_REGION_NAME: "west" })).toMatchObject({
      authUrl: "https://west.acme.example/v3",
      interface: "internal",
      identity: { user: { domain: { name: "Acme" } } },
    });
    expect(() => read({ ...entry, profile: "ovh" })).toThrow('the profile "ovh", which is in no clouds-public.yaml');
    expect(read({ profile: "ovh", auth }).authUrl).toBe(auth.auth_url);
  });

  test.each([
    [{ region_name: "a,b" }, { region: "a" }],
    [{ region_name: ["a", "b"] }, { region: "a" }],
    [
      { region_name: null, cacert: null },
      { region: undefined, ca: undefined },
    ],
    [{ interface: ["internal", "public"] }, { interface: "internal" }],
    [{ region_name: "a", orchestration_region_name: "b" }, { region: "b" }],
    [{ interface: "admin", orchestration_endpoint_type: "internalURL" }, { interface: "internal" }],
    [
      { project_name: "above", username: "above" },
      { identity: { project: { name: "above" }, user: { name: "demo" } } },
    ],
    [{ tenant_name: "above" }, { identity: { project: { name: "above" } } }],
    [{ verify: write("verify.pem", "PEM") }, { ca: "PEM", verify: true }],
  ])("%j", (entry, login) => {
    expect(read({ auth, ...entry })).toMatchObject(login);
  });

  test("secure.yaml may hold a whole cloud", () => {
    const secure = write("whole.yaml", JSON.stringify({ clouds: { lab: { auth } } }));
    expect(readFile("clouds: {}", { OS_CLIENT_SECURE_FILE: secure }).authUrl).toBe(auth.auth_url);
  });

  test.each([
    [{ auth: { ...auth, trust_id: "t" } }, "trust_id"],
    [{ auth: { ...auth, system_scope: "all" } }, "system_scope"],
    [{ auth, orchestration_endpoint_override: "https://heat.example" }, "orchestration_endpoint_override"],
    [{ auth, auth_type: "v3multifactor" }, "v3multifactor"],
    [{ auth: { ...auth, auth_url: "https://{zone}.example" } }, "uses {zone}, which is not set"],
    [{ auth, regions: [{ name: "a", auth }] }, "a region of the cloud"],
  ])("%j is refused by name", (entry, name) => {
    expect(() => read(entry)).toThrow(name);
  });

  test("a password in another encoding is refused, and never changed", () => {
    const text = JSON.stringify({ clouds: { lab: { auth: { ...auth, password: "café" } } } });
    expect(() => readFile(Buffer.from(text, "latin1"))).toThrow(/entry\.yaml holds bytes that are not UTF-8/);
    expect(() => readCloudLogin(undefined, { ...openrc, OS_PASSWORD: "caf\uFFFD" })).toThrow("OS_PASSWORD holds bytes");
  });

  test("any password arrives as it was written", () => {
    const property = fc.property(fc.string({ unit: "grapheme", minLength: 1 }), (password) => {
      expect(read({ auth: { ...auth, password } }).identity.user.password).toBe(password);
    });
    fc.assert(property, { seed: 1, numRuns: 50 });
  });
});
