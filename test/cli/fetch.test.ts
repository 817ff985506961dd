/** `keelson fetch` for SSH hosts, which needs no root. Nearly every artifact is supplied, so that little is downloaded. */
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { afterEach, beforeEach, expect, onTestFinished, test } from "vitest";
import { runtimeArtifacts } from "../../src/releases/containerd-facts.ts";
import { etcdPatches, releases } from "../../src/releases/releases.ts";
import { hostPackages, stepsBetween } from "../../src/releases/steps.ts";
import { sha256 } from "../../src/system/digest.ts";
import { serve } from "../support/download-site.ts";
import { Site } from "../support/site.ts";

const newest = releases.at(-1).upstream;
const packaged = releases.findLast(({ packages }) => packages).packages;
const kubernetes = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy", "kubectl"];
let site: Site;

const etcdArtifacts = (version) => ["etcd", "etcdctl", "etcdutl"].map((name) => `${name}@${version}`);

const artifactsOf = (components) => [
  "node",
  ...kubernetes.map((name) => `${name}@${components.kubernetes}`),
  ...etcdArtifacts(components.etcd),
  ...runtimeArtifacts(components, false),
  `coredns-image@${components.coredns}`,
];

function supply(ids) {
  for (const id of ids) site.write(`supplied/${id.replace("@", "-")}`, id);
}

const fetched = ({ artifacts }) => artifacts.map(({ id }) => id).filter((id) => !id.startsWith("keelson-"));

beforeEach(async () => {
  site = new Site({ KEELSON_SOURCE: "upstream" });
  site.env.KEELSON_MIRROR = await serve((_, response) => response.writeHead(404).end());
  site.env.KEELSON_CACHE = join(site.directory, "cache");
  site.env.KEELSON_ARTIFACTS = join(site.directory, "supplied");
  mkdirSync(site.env.KEELSON_ARTIFACTS);
  const nodeGroups = { control: { role: "control-plane", hosts: ["127.0.0.2"] } };
  site.write("cluster.yaml", { name: "far", provider: { type: "ssh" }, nodeGroups });
});
afterEach(() => site.close());

test("it gathers the newest release, with its images and Node.js", async () => {
  supply(artifactsOf(newest));
  const result = await site.json("fetch", "cluster.yaml");
  expect(result).toMatchObject({ source: { source: "upstream" }, components: newest });
  expect(fetched(result).sort()).toEqual(artifactsOf(newest).sort());
  expect(await site.run("fetch", "cluster.yaml")).toBe(`${site.env.KEELSON_CACHE} has all that far needs.\n`);
});

test("with --upgrade it gathers every etcd that the oldest cluster passes through", async () => {
  supply([...artifactsOf(newest), ...Object.values(etcdPatches).flatMap(etcdArtifacts)]);
  const oldest = { ...packaged, etcd: "3.4.16", containerd: hostPackages };
  const needed = stepsBetween(oldest, newest).filter(({ etcd }) => etcd !== oldest.etcd);
  const ids = fetched(await site.json("fetch", "cluster.yaml", "--upgrade"));
  expect(ids.sort()).toEqual(
    [...new Set([...artifactsOf(newest), ...needed.flatMap(({ etcd }) => etcdArtifacts(etcd))])].sort(),
  );
});

test("from packages it says why, what that means, and what to do", async () => {
  supply(artifactsOf(packaged));
  site.env.KEELSON_SOURCE = "packages";
  const said = await site.run("fetch", "cluster.yaml", "--upgrade");
  expect(said).toContain("The programs are from packages, because KEELSON_SOURCE is packages.");
  expect(said).toContain(`That gives Kubernetes ${packaged.kubernetes}, where upstream has ${releases.at(-1).minor}`);
  expect(said).toContain("Machines need glibc 2.38 or later. Set KEELSON_SOURCE=upstream");
});

test("downloads and pulls go through the proxy", async () => {
  supply(artifactsOf(newest).filter((id) => !/^(kubelet|pause-image)@/.test(id)));
  const tunnelled = new Set();
  const asked = [];
  const mirror = new URL(
    await serve(({ url, socket }, response) => {
      asked.push([url.split("/")[1], tunnelled.has(socket.remotePort)]);
      if (url.startsWith("/registry.k8s.io/")) response.writeHead(404).end();
      else response.end(url.endsWith(".sha256") ? sha256("kubelet") : "kubelet");
    }),
  );
  const proxy = createServer().on("connect", async (_, client) => {
    const onward = connect(mirror.port, mirror.hostname);
    await once(onward, "connect");
    tunnelled.add(onward.localPort);
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(client, onward, client, () => undefined);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  const http_proxy = `http://127.0.0.1:${proxy.address().port}`;
  Object.assign(site.env, { KEELSON_MIRROR: mirror.href, http_proxy, no_proxy: "", NO_PROXY: "" });
  expect((await site.try("fetch", "cluster.yaml")).stderr).toContain(`/pause/manifests/${newest.pause} answered 404`);
  expect(asked).toEqual([
    ["dl.k8s.io", true],
    ["dl.k8s.io", true],
    ["registry.k8s.io", true],
  ]);
});
