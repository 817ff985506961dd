/** The projects' release downloads, against a mirror on loopback. */
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { addonSources } from "../engines/programs.ts";
import { pinnedNode } from "../releases/releases.ts";
import { sha256 } from "../system/digest.ts";
import { Artifacts } from "./artifacts.ts";
import { hostArchitecture } from "./catalog.ts";

const architecture = hostArchitecture();
const kubeletPath = `/dl.k8s.io/release/v1.34.3/bin/linux/${architecture}/kubelet`;
const kubelet = randomBytes(3_000_000);
let directory;
let server;
let files;
let requests;
/** Set by a test to take over the sending of a body. */
let interfere;

const downloads = () => requests.filter(([path]) => path === kubeletPath).map(([, range]) => range);

function fetch(
  ids,
  { on = architecture, signal = new AbortController().signal, report = () => undefined, ...settings } = {},
) {
  const artifacts = new Artifacts(
    {
      cache: join(directory, "cache"),
      bundles: directory,
      probeUrl: `http://127.0.0.1:${server.address().port}/probe`,
      runtime: process,
      mirror: `http://127.0.0.1:${server.address().port}/`,
      ...settings,
    },
    addonSources,
  );
  return artifacts
    .fetch(ids, on, { signal, report })
    .then((blobs) => ids.map((id) => sha256(readFileSync(artifacts.blobs.pathOf(blobs.get(id).sha256)))));
}

function tarball(members) {
  for (const [name, content] of Object.entries(members)) {
    mkdirSync(join(directory, "tar", name, ".."), { recursive: true });
    writeFileSync(join(directory, "tar", name), content);
  }
  return execFileSync("tar", ["-cz", "-C", join(directory, "tar"), ...Object.keys(members)]);
}

beforeEach(async () => {
  directory = mkdtempSync(join(tmpdir(), "keelson-artifacts-"));
  [files, requests, interfere] = [
    { [kubeletPath]: kubelet, [`${kubeletPath}.sha256`]: sha256(kubelet) },
    [],
    undefined,
  ];
  server = createServer((request, response) => {
    requests.push([request.url, request.headers.range]);
    if (!files[request.url]) return response.writeHead(404).end();
    const from = Number(/\d+/.exec(request.headers.range)?.[0] ?? 0);
    const body = Buffer.from(files[request.url]).subarray(from);
    if (request.url === kubeletPath && interfere?.(response, body)) return;
    response.writeHead(from ? 206 : 200, { "content-length": body.length }).end(body);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
});

afterEach(() => {
  server.close().closeAllConnections();
  rmSync(directory, { recursive: true });
});

const partial = () =>
  readdirSync(join(directory, "cache/downloads")).map(
    (name) => statSync(join(directory, "cache/downloads", name)).size,
  );

/** The first download gets a megabyte and then silence. */
function stallOnce() {
  const stalled = {};
  interfere = (response, body) => {
    [interfere, stalled.response] = [undefined, response];
    response.writeHead(200, { "content-length": body.length }).write(body.subarray(0, 1_000_000));
    return true;
  };
  return vi.waitFor(() => expect(partial()).toEqual([1_000_000]), { timeout: 60_000 }).then(() => stalled.response);
}

test("a program is checked, shown as it arrives, and fetched only once, even by two at a time", async () => {
  const said = [];
  const report = (line) => said.push(line);
  expect(await Promise.all([1, 2].map(() => fetch(["kubelet@1.34.3"], { report })))).toEqual([
    [sha256(kubelet)],
    [sha256(kubelet)],
  ]);
  await fetch(["kubelet@1.34.3"]);
  expect(said).toContain("downloading kubelet: 3 of 3 MB");
  expect(downloads()).toHaveLength(1);
});

test("programs come out of their projects' tarballs", async () => {
  const stem = `etcd-v3.4.16-linux-${architecture}`;
  const etcdBase = "/github.com/etcd-io/etcd/releases/download/v3.4.16";
  const etcd = tarball({ [`${stem}/etcd`]: "server", [`${stem}/etcdctl`]: "client" });
  const coredns = tarball({ coredns: "dns" });
  const corednsPath = `/github.com/coredns/coredns/releases/download/v1.8.4/coredns_1.8.4_linux_${architecture}.tgz`;
  files = {
    [`${etcdBase}/${stem}.tar.gz`]: etcd,
    [`${etcdBase}/SHA256SUMS`]: `${sha256("other")}  etcd-v3.4.16-darwin-amd64.zip\n${sha256(etcd)}  ${stem}.tar.gz\n`,
    [corednsPath]: coredns,
    [`${corednsPath}.sha256`]: `${sha256(coredns)}  coredns_1.8.4_linux_${architecture}.tgz\n`,
  };
  expect(await fetch(["etcd@3.4.16", "etcdctl@3.4.16", "coredns@1.8.4"])).toEqual(
    ["server", "client", "dns"].map(sha256),
  );
  expect(requests).toHaveLength(4);
});

test("what does not match its published SHA-256 is refused and not kept", async () => {
  files[kubeletPath] = Buffer.from("something else");
  await expect(fetch(["kubelet@1.34.3"])).rejects.toThrow(`its project publishes ${sha256(kubelet)}`);
  expect([partial(), readdirSync(join(directory, "cache")).includes("blobs")]).toEqual([[], false]);
});

test("a connection that breaks is resumed where it stopped", async () => {
  const stalled = stallOnce();
  const fetching = fetch(["kubelet@1.34.3"]);
  (await stalled).destroy();
  expect(await fetching).toEqual([sha256(kubelet)]);
  expect(downloads()).toEqual([undefined, "bytes=1000000-"]);
});

test.each([
  ["resumes", undefined, [undefined, "bytes=1000000-"]],
  [
    "starts again if the server ignores ranges",
    () => (response) => response.end(kubelet),
    [undefined, "bytes=1000000-"],
  ],
  [
    "starts again if what was left is damaged",
    () => void writeFileSync(join(directory, "cache/downloads", `${sha256(kubelet)}.part`), Buffer.alloc(1_000_000)),
    [undefined, "bytes=1000000-", undefined],
  ],
])("after an interruption, the next fetch %s", async (_, meanwhile, ranges) => {
  const interrupt = new AbortController();
  const stalled = stallOnce();
  const first = fetch(["kubelet@1.34.3"], { signal: interrupt.signal });
  await stalled;
  interrupt.abort();
  await expect(first).rejects.toThrow();
  interfere = meanwhile?.();
  expect(await fetch(["kubelet@1.34.3"])).toEqual([sha256(kubelet)]);
  expect(downloads()).toEqual(ranges);
});

test("a version that does not exist fails at once", async () => {
  await expect(fetch(["kubelet@1.34.99"])).rejects.toMatchObject({
    message: expect.stringContaining("answered 404"),
    hint: "Check that this version exists.",
  });
  expect(requests).toHaveLength(1);
});

test("the user's directory comes before the cache", async () => {
  await fetch(["kubelet@1.34.3"]);
  writeFileSync(join(directory, "kubelet-1.34.3"), "patched");
  expect(await fetch(["kubelet@1.34.3"], { supplied: directory })).toEqual([sha256("patched")]);
});

test("a cache that was filled elsewhere, for another architecture, serves with no network and no like runtime", async () => {
  const on = architecture === "amd64" ? "arm64" : "amd64";
  const path = kubeletPath.replace(architecture, on);
  const supplied = join(directory, "supplied");
  const stem = `node-v${pinnedNode}-linux-${on === "amd64" ? "x64" : on}`;
  const runtime = tarball({ [`${stem}/bin/node`]: "their runtime" });
  files = {
    [path]: "theirs",
    [`${path}.sha256`]: sha256("theirs"),
    [`/nodejs.org/dist/v${pinnedNode}/${stem}.tar.gz`]: runtime,
    [`/nodejs.org/dist/v${pinnedNode}/SHASUMS256.txt`]: sha256(runtime),
  };
  mkdirSync(supplied);
  writeFileSync(join(supplied, "kubelet-1.34.3"), "for this machine");
  const expected = ["theirs", "their runtime"].map(sha256);
  expect(await fetch(["kubelet@1.34.3", "node"], { on, supplied })).toEqual(expected);
  execFileSync("mv", [join(directory, "cache"), join(directory, "carried")]);
  requests.length = 0;
  expect(await fetch(["kubelet@1.34.3", "node"], { on, cache: join(directory, "carried") })).toEqual(expected);
  expect(requests).toEqual([]);
});

test("a cached program that has been cut short is fetched again", async () => {
  await fetch(["kubelet@1.34.3"]);
  const path = join(directory, "cache/blobs", sha256(kubelet));
  rmSync(path);
  writeFileSync(path, kubelet.subarray(0, 100), { mode: 0o555 });
  expect(await fetch(["kubelet@1.34.3"])).toEqual([sha256(kubelet)]);
  expect(downloads()).toHaveLength(2);
});

test.each(["", "{", "null", '{"sha256": "../index", "size": 1}'])(
  "an index entry of %j is fetched again",
  async (entry) => {
    await fetch(["kubelet@1.34.3"]);
    writeFileSync(join(directory, `cache/index/kubelet-1.34.3-${architecture}`), entry);
    expect(await fetch(["kubelet@1.34.3"])).toEqual([sha256(kubelet)]);
    expect(downloads()).toHaveLength(2);
  },
);
