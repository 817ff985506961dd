/** Pulls from a registry on loopback. */
import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { DownloadSite, membersOf, serve } from "../../../test/support/download-site.ts";
import { sha256 } from "../../system/digest.ts";
import { bearerChallenge } from "./registry.ts";

const base = "/registry.k8s.io/v2/pause";
const tagPath = `${base}/manifests/3.10.2`;
const oci = {
  index: "application/vnd.oci.image.index.v1+json",
  manifest: "application/vnd.oci.image.manifest.v1+json",
};
const docker = {
  index: "application/vnd.docker.distribution.manifest.list.v2+json",
  manifest: "application/vnd.docker.distribution.manifest.v2+json",
};
const layer = randomBytes(300_000);
const layerPath = `${base}/blobs/sha256:${sha256(layer)}`;

const pull = async (site, on = "amd64") => (await site.fetch(["pause-image@3.10.2"], { on }))[0];

function add(site, kind, mediaType, content) {
  const digest = `sha256:${sha256(content)}`;
  site.files[`${base}/${kind}/${digest}`] = content;
  return { mediaType, digest, size: content.length };
}

function addBuild(site, platform, types = oci, change = (manifest) => manifest) {
  const config = add(site, "blobs", "config", JSON.stringify(platform));
  const layers = [add(site, "blobs", "layer", layer), add(site, "blobs", "layer", layer)];
  const manifest = change({ schemaVersion: 2, mediaType: types.manifest, config, layers });
  return { ...add(site, "manifests", types.manifest, JSON.stringify(manifest, undefined, 2)), platform };
}

function tagIndex(site, manifests, types = oci) {
  site.files[tagPath] = JSON.stringify({ schemaVersion: 2, mediaType: types.index, manifests });
}

const linux = (architecture, variant) => ({ os: "linux", architecture, variant });

async function registry(change) {
  const site = await DownloadSite.open();
  const build = addBuild(site, linux("amd64"), oci, change);
  tagIndex(site, [build]);
  return { site, build };
}

test.each([
  ["OCI's", oci],
  ["Docker's", docker],
])("each architecture gets its own build out of an index in %s media types", async (_, types) => {
  const site = await DownloadSite.open();
  const unwanted = [{ os: "windows", architecture: "amd64" }, linux("amd64", "v3"), linux("arm", "v7")];
  const wanted = { amd64: addBuild(site, linux("amd64"), types), arm64: addBuild(site, linux("arm64", "v8"), types) };
  tagIndex(site, [...unwanted.map((platform) => addBuild(site, platform, types)), wanted.amd64, wanted.arm64], types);
  for (const [architecture, { digest, size }] of Object.entries(wanted)) {
    const members = await membersOf(await pull(site, architecture));
    expect(JSON.parse(members.get("index.json")).manifests).toEqual([
      {
        mediaType: types.manifest,
        digest,
        size,
        platform: { os: "linux", architecture },
        annotations: {
          "io.containerd.image.name": "registry.k8s.io/pause:3.10.2",
          "org.opencontainers.image.ref.name": "3.10.2",
        },
      },
    ]);
    const blobs = [...members].filter(([name]) => name.startsWith("blobs/"));
    expect(blobs).toHaveLength(3);
    for (const [name, content] of blobs) expect(name).toBe(`blobs/sha256/${sha256(content)}`);
  }
  expect(site.requests[0].headers.accept).toContain(types.index);
  expect(readdirSync(join(site.cache, "downloads"))).toEqual([]);
});

test("an image makes the same archive each time, whether its tag names an index or the image itself", async () => {
  const { site, build } = await registry();
  const first = await pull(site);
  rmSync(site.cache, { recursive: true });
  site.files[tagPath] = site.files[`${base}/manifests/${build.digest}`];
  expect(sha256(await pull(site))).toBe(sha256(first));
  await expect(pull(site, "arm64")).rejects.toThrow("registry.k8s.io/pause:3.10.2 has no build for linux/arm64");
});

test("an add-on's image comes from its own repository", async () => {
  const site = await DownloadSite.open();
  await expect(site.fetch(["coredns-image@1.14.6"])).rejects.toThrow(
    "/registry.k8s.io/v2/coredns/coredns/manifests/v1.14.6 answered 404",
  );
});

/** Returns a handler that gives `content` only for the token. */
const guarded =
  (content, realm, isValid = (header) => header === "Bearer secret") =>
  (request, response) => {
    if (!isValid(request.headers.authorization))
      return response.writeHead(401, { "www-authenticate": `Bearer realm="${realm}",service="the registry"` }).end();
    return typeof content === "function" ? content(request, response) : response.end(content);
  };

function guardAll(site, realm, isValid) {
  for (const [path, content] of Object.entries(site.files)) site.files[path] = guarded(content, realm, isValid);
}

test.each(["token", "access_token"])("a %s is asked for once, and never goes to a blob store", async (field) => {
  const { site } = await registry();
  const seen = [];
  const store = await serve((request, response) => {
    seen.push(request.headers.authorization);
    response.end(layer);
  });
  site.files[layerPath] = (_, response) => response.writeHead(307, { location: `${store}/blob` }).end();
  guardAll(site, "https://auth.example/token");
  site.files["/auth.example/token"] = JSON.stringify({ [field]: "secret" });
  await pull(site);
  expect(site.requests.map(({ url }) => url).filter((url) => url.includes("token"))).toEqual([
    "/auth.example/token?service=the+registry&scope=repository%3Apause%3Apull",
  ]);
  expect(seen).toEqual([undefined]);
});

test("a token that has run out is renewed", async () => {
  const { site } = await registry();
  const unused = new Set();
  guardAll(site, `${site.url}/token`, (header) => unused.delete(header));
  site.files["/token"] = (_, response) => {
    const token = randomBytes(8).toString("hex");
    unused.add(`Bearer ${token}`);
    response.end(JSON.stringify({ token }));
  };
  expect((await membersOf(await pull(site))).get(`blobs/sha256/${sha256(layer)}`)).toEqual(layer);
});

test("a registry that redirects to another gets no token of that one's", async () => {
  const { site } = await registry();
  site.files["/token"] = JSON.stringify({ token: "secret" });
  const other = await serve(guarded(site.files[tagPath], `${site.url}/token`));
  site.files[tagPath] = (_, response) => response.writeHead(307, { location: `${other}/manifest` }).end();
  await pull(site);
  expect(site.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
});

test.each([
  ["is refused", JSON.stringify({ token: "wrong" }), "answered 401"],
  ["is not JSON", "<html>", "is not valid"],
  ["would break its header", JSON.stringify({ token: "a\r\nb: c" }), "is not valid"],
])("a token that %s ends the pull", async (_, answer, message) => {
  const { site } = await registry();
  guardAll(site, `${site.url}/token`);
  site.files["/token"] = answer;
  await expect(pull(site)).rejects.toThrow(message);
});

test("a token service that is neither the mirror nor behind TLS is not asked", async () => {
  const { site } = await registry();
  const service = vi.fn((_, response) => response.end());
  guardAll(site, await serve(service));
  await expect(pull(site)).rejects.toThrow("which is not an https:// URL");
  expect(service).not.toHaveBeenCalled();
});

test("a layer whose connection breaks is resumed", async () => {
  const { site } = await registry();
  const partial = join(site.cache, "downloads", `${sha256(layer)}.part`);
  site.files[layerPath] = async (_, response) => {
    site.files[layerPath] = layer;
    response.writeHead(200, { "content-length": layer.length }).write(layer.subarray(0, 100_000));
    await vi.waitFor(() => expect(statSync(partial).size).toBe(100_000), { timeout: 60_000 });
    response.destroy();
  };
  await pull(site);
  const ranges = site.requests.filter(({ url }) => url === layerPath).map(({ headers }) => headers.range);
  expect(ranges).toEqual([undefined, "bytes=100000-"]);
});

const manifestPathOf = ({ digest }) => `${base}/manifests/${digest}`;
const lying = (content) => (_, response) =>
  response.writeHead(200, { "docker-content-digest": `sha256:${sha256("other")}` }).end(content);

test.each([
  ["a layer with other content", (files) => (files[layerPath] = randomBytes(layer.length)), "has SHA-256"],
  [
    "a layer that is longer than it says",
    (files) => (files[layerPath] = randomBytes(400_000)),
    "is larger than 300000",
  ],
  ["a manifest with other content", (files, build) => (files[manifestPathOf(build)] += " "), "but should have"],
  ["an index with another digest", (files) => (files[tagPath] = lying(files[tagPath])), "but should have"],
  ["a web page", (files) => (files[tagPath] = "<html>"), "is not valid"],
  ["a manifest of the first schema", (files) => (files[tagPath] = '{"schemaVersion": 1}'), "is not valid"],
  ["a huge manifest", (files) => (files[tagPath] = " ".repeat(5_000_000)), "is larger than"],
  ["an empty index", (files) => (files[tagPath] = '{"schemaVersion": 2, "manifests": []}'), "has no build"],
])("%s is refused, and nothing is stored", async (_, spoil, message) => {
  const { site, build } = await registry();
  spoil(site.files, build);
  await expect(pull(site)).rejects.toThrow(message);
  expect(site.stored()).toEqual([]);
  expect(existsSync(join(site.cache, "downloads", `${sha256(layer)}.part`))).toBe(false);
});

test.each([
  ["a path for a digest", { digest: "sha256:../../index" }, "is not valid"],
  ["a negative size", { size: -1 }, "is not valid"],
  ["a size of terabytes", { size: 2 ** 42 }, "is too large"],
  ["a size that is too great", { size: layer.length + 1 }, "should have 300001"],
])("a layer that is listed with %s is refused", async (_, change, message) => {
  const { site } = await registry((manifest) => ({ ...manifest, layers: [{ ...manifest.layers[0], ...change }] }));
  await expect(pull(site)).rejects.toThrow(message);
  expect(site.stored()).toEqual([]);
});

test("a challenge's parameters are read whatever they hold", () => {
  const quoted = (value) => `"${value.replace(/["\\]/g, "\\$&")}"`;
  const isReadBack = fc.property(fc.string(), fc.string(), (realm, scope) => {
    const challenge = bearerChallenge(`Basic realm="other", bearer Realm=${quoted(realm)}, scope=${quoted(scope)}`);
    expect(Object.fromEntries(challenge)).toEqual({ realm, scope });
  });
  fc.assert(isReadBack, { seed: 1 });
  expect(bearerChallenge('Basic realm="registry"')).toBeUndefined();
});
