import { rootCertificates } from "node:tls";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { configFile, loginTables } from "../charms/kubernetes/containerd/config.ts";
import { applySpec } from "../controller/edits/edits.ts";
import { eventOf } from "../model/access/change-events.ts";
import { configFor } from "../model/access/secret-settings.ts";
import { createCluster, describeChange } from "../model/plan/plan.ts";
import { Draft, Snapshot } from "../model/state/state.ts";
import { releases } from "../releases/releases.ts";
import { parseClusterFile } from "../spec/cluster-file.ts";
import { checkWithEngine } from "./index.ts";
import { registryFiles, registryLogins } from "./kubernetes/settings/registries.ts";

const [ca] = rootCertificates;
const login = { username: "ci", password: 'hush"\\\n' };

function specWith(registries, { engine = "kubernetes", ...group } = {}) {
  const file = { name: "demo", engine, nodeGroups: { control: { role: "master", ...group } }, registries };
  return parseClusterFile(Buffer.from(JSON.stringify(file)), "cluster.yaml", checkWithEngine);
}

const swarm = { engine: "swarm" };
const hub = (...mirrors) => ({ "docker.io": { mirrors } });

test.each([
  ["with no scheme or path", { "https://a.example": login }],
  ["with no scheme or path", { "../x": { ca } }],
  ['Docker Hub is named "docker.io"', { "index.docker.io": login }],
  ["comes from docker.io", { registry: login }],
  ["sets nothing", { "a.example": {} }],
  ["needs both", { "a.example": { password: "hush" } }],
  ["cannot hold a colon", { "a.example": { ...login, username: "a:hush" } }],
  ["is masked", { "a.example": { ...login, password: "[redacted]" } }],
  ["For a file, write {file: PATH}", { "a.example": { ca: "ca.pem" } }],
  ["number 2 is damaged", { "a.example": { ca: `${ca}\n${ca.slice(0, 200)}` } }],
  ["holds a private key", { "a.example": { ca: `${ca}\n-----BEGIN PRIVATE KEY-----\nhush` } }],
  ["is not a URL", hub("mirror.example")],
  ["is not a URL", hub('https://mirror.example/"]')],
  ["cannot hold a login", hub("https://me:hush@mirror.example")],
  ["in the clear", { ...hub("http://m.example:80"), "m.example": login }],
  [
    "is written for `registries`",
    hub("https://m.example"),
    { files: { "/etc/containerd/certs.d/docker.io/hosts.toml": "" } },
  ],
  ["a.example.username: a swarm cannot have a login", { "a.example": login }, swarm],
  ["mirrors only for docker.io", { "a.example": { mirrors: ["https://m.example"] } }, swarm],
  ["docker.io.ca: Docker trusts only", { "docker.io": { ca } }, swarm],
  ["a mirror with a path", hub("https://m.example/hub"), swarm],
  [
    "docker-extra-args. Keep one",
    hub("https://m.example"),
    { ...swarm, config: { "docker-extra-args": "registry-mirror=x" } },
  ],
])("a file is refused once, with: %s", (reason, registries, more = {}) => {
  expect(() => specWith(registries, more)).toThrow(reason);
  expect(() => specWith(registries, more)).toThrow(/^cluster\.yaml:1:\d+ {2}(?!.*hush).*$/);
});

test("containerd gets the mirrors in their order, each with its own host's authority", () => {
  const spec = specWith({
    ...hub("https://z.example:443/", "http://a.example/v2/hub"),
    "z.example": { ca },
    "b.example": login,
  });
  const files = Object.fromEntries(
    registryFiles(spec).map(({ path, content }) => [path.split("certs.d/")[1], content]),
  );
  expect(Object.keys(files)).toEqual(["z.example/keelson-ca.crt", "docker.io/hosts.toml", "z.example/hosts.toml"]);
  const capabilities = ["pull", "resolve"];
  const authority = "/etc/containerd/certs.d/z.example/keelson-ca.crt";
  expect(Object.entries(parse(files["docker.io/hosts.toml"]).host)).toEqual([
    ["https://z.example", { capabilities, ca: authority }],
    ["http://a.example/v2/hub", { capabilities, override_path: true }],
  ]);
  expect(parse(files["z.example/hosts.toml"])).toEqual({ server: "https://z.example", ca: authority });
});

test.each([
  [2, "io.containerd.grpc.v1.cri"],
  [4, "io.containerd.cri.v1.images"],
])("in format %i a login is tied to the host that containerd asks", (format, plugin) => {
  const logins = registryLogins(specWith({ "docker.io": login, "a.example:5000": login }));
  const { content, mode } = configFile({ format, network: {} }, loginTables(format, logins));
  expect(parse(content.replaceAll("undefined", "0")).plugins[plugin].registry).toEqual({
    config_path: "/etc/containerd/certs.d",
    configs: { "registry-1.docker.io": { auth: login }, "a.example:5000": { auth: login } },
  });
  expect(mode).toBe(0o600);
});

test("a password that is written in the file is in no plan, event or option either", () => {
  const draft = new Draft(new Snapshot(), 0);
  createCluster(draft, "uuid", specWith({}), releases.at(-1).upstream);
  applySpec(draft, specWith({}), "file");
  const plans = [{ "a.example": login }, { "a.example": { ...login, password: "hush2" } }].map((registries) =>
    applySpec(draft, specWith(registries), "file"),
  );
  expect(plans[1].map(describeChange)).toEqual([
    'change setting registries.a.example.password ("[redacted]", with a new value)',
    "change restart control (containerd, on each machine in turn)",
  ]);
  const options = configFor(draft, "containerd", "superuser");
  plans.push(applySpec(draft, specWith({}), "file"));
  expect(JSON.stringify([plans, plans.flat().map(eventOf), options])).not.toContain("hush");
});
