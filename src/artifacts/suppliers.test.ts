/** Which place each artifact comes from. A script stands in for micromamba. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DownloadSite, membersOf, otherArchitecture, ownArchitecture } from "../../test/support/download-site.ts";
import { addonSources } from "../engines/programs.ts";
import { runtimeArtifacts } from "../releases/containerd-facts.ts";
import { imageArtifact } from "../releases/images.ts";
import { releases } from "../releases/releases.ts";
import { sha256 } from "../system/digest.ts";
import { imageOf, isImage, programOf } from "./catalog.ts";

const kubeletPath = `/dl.k8s.io/release/v1.34.3/bin/linux/${ownArchitecture}/kubelet`;

async function siteWithMicromamba() {
  const site = await DownloadSite.open();
  const script = `#!/bin/sh
[ "$1" = create ] || exit 0
echo "$@" >> "$0.log"
case "$*" in *==1.34.99*) echo "nothing provides it" >&2; exit 1;; esac
mkdir -p "$5/bin"
for name in kubelet coredns etcd; do printf "packaged $name" > "$5/bin/$name"; done
`;
  Object.assign(site.files, { [kubeletPath]: "upstream's", [`${kubeletPath}.sha256`]: sha256("upstream's") });
  return { site, micromamba: site.save("micromamba", script) };
}

test("with micromamba at hand and upstream within reach, upstream wins", async () => {
  const { site, micromamba } = await siteWithMicromamba();
  expect(await site.fetchText(["kubelet@1.34.3"], { micromamba })).toEqual(["upstream's"]);
});

test("from packages, Kubernetes, an earlier cluster's etcd and CoreDNS's image take one call of micromamba", async () => {
  const { site, micromamba } = await siteWithMicromamba();
  const ids = ["kubelet@1.34.3", "etcd@3.4.16", "coredns-image@1.8.4"];
  const [kubelet, etcd, image] = await site.fetch(ids, { micromamba, source: "packages", on: "arm64" });
  expect([String(kubelet), String(etcd)]).toEqual(["packaged kubelet", "packaged etcd"]);
  expect(readFileSync(`${micromamba}.log`, "utf8")).toMatch(
    /^create .* conda-forge --platform linux-aarch64 kubernetes-node==1.34.3 etcd==3.4.16 coredns==1.8.4\n$/,
  );
  const members = await membersOf(image);
  const [{ Config, RepoTags }] = JSON.parse(members.get("manifest.json"));
  expect(RepoTags).toEqual(["localhost/keelson/coredns:1.8.4"]);
  expect(JSON.parse(members.get(Config))).toMatchObject({
    architecture: "arm64",
    config: { Entrypoint: ["/coredns"] },
  });
  expect(site.requests).toEqual([]);
});

test.each(["upstream", "packages"])("from %s, a cached CoreDNS becomes its image with no download", async (source) => {
  const { site, micromamba } = await siteWithMicromamba();
  await site.fetch(["coredns@1.8.4"], { micromamba, source: "packages" });
  const [image] = await site.fetch(["coredns-image@1.8.4"], { source });
  expect(image.includes("packaged coredns")).toBe(true);
  expect(site.requests).toEqual([]);
});

test.each([
  ["kubelet@1.37.2", "no package has kubelet 1.37.2"],
  ["etcd@3.7.4", "no package has etcd 3.7.4"],
  ["containerd@2.4.2", "no package has containerd 2.4.2"],
  ["pause-image@3.10.2", "no package has registry.k8s.io/pause:3.10.2"],
  ["kubelet@1.34.99", "could not get kubernetes-node 1.34.99"],
  ["runc@1.1.15", "runc 1.1.15 comes from Debian's packages, and apt-get is not on PATH"],
])("from packages, %s gives a clear error and asks upstream nothing", async (id, message) => {
  const { site, micromamba } = await siteWithMicromamba();
  await expect(site.fetch([id], { micromamba, source: "packages" })).rejects.toThrow(message);
  expect([site.stored(), site.requests]).toEqual([[], []]);
});

test("packages without micromamba say so", async () => {
  const site = await DownloadSite.open();
  await expect(site.fetch(["kubelet@1.34.3"], { source: "packages" })).rejects.toThrow("micromamba is not on PATH");
});

test.each(releases)("each source has what the table says of $minor", ({ upstream, packages }) => {
  const placesOf = (components) =>
    [
      `kubelet@${components.kubernetes}`,
      `etcdutl@${components.etcd}`,
      imageArtifact("coredns", components.coredns),
      ...runtimeArtifacts(components, true),
    ].map((id) =>
      isImage(id) ? imageOf(id, "amd64", addonSources).build?.program : programOf(id, "amd64", addonSources),
    );
  for (const program of placesOf(upstream).filter(Boolean))
    expect(program).toMatchObject({ release: expect.anything() });
  expect(placesOf(upstream).filter((program) => program?.debianPackage)).toEqual([]);
  for (const program of packages ? placesOf(packages) : [])
    expect(program.condaPackage ?? program.debianPackage).toBeDefined();
});

test("from packages, machines get this Node.js, and a cache that is carried away brings it along", async () => {
  const site = await DownloadSite.open();
  site.save("own-node", "own");
  expect(await site.fetchText(["node"], { source: "packages" })).toEqual(["own"]);
  const runtime = { execPath: "/usr/bin/node", platform: "darwin", config: { variables: {} } };
  expect(await site.fetchText(["node"], { source: "packages", runtime })).toEqual(["own"]);
  await expect(site.fetch(["node"], { source: "upstream" })).rejects.toThrow("answered 404");
});

test("from packages, a cluster keeps the Node.js that it has", async () => {
  const site = await DownloadSite.open();
  site.save("own-node", "own");
  const current = await site.artifacts().blobs.addFile(site.save("earlier-node", "earlier"));
  expect(await site.fetchText(["node"], { source: "packages", current })).toEqual(["earlier"]);
});

test.each([
  ["is a snap", { execPath: "/snap/node/10653/bin/node" }],
  ["is a snap", { execPath: "/var/lib/snapd/snap/node/10653/bin/node" }],
  ["is linked to this machine's libraries", { config: { variables: { node_shared_openssl: true } } }],
  ["is not for Linux", { platform: "darwin" }],
  [`is not for ${otherArchitecture}`, {}, otherArchitecture],
])(
  "from packages, a Node.js that %s is refused, unless the user supplies another",
  async (problem, differences, on = ownArchitecture) => {
    const site = await DownloadSite.open();
    const runtime = { execPath: "/usr/bin/node", platform: "linux", config: { variables: {} }, ...differences };
    const options = { source: "packages", runtime, on };
    await expect(site.fetch(["node"], options)).rejects.toMatchObject({
      message: expect.stringContaining(`${runtime.execPath} ${problem}`),
      hint: expect.stringContaining(`KEELSON_ARTIFACTS as node-${on}`),
    });
    site.save(`supplied/node-${on}`, "supplied");
    expect(await site.fetchText(["node"], { ...options, supplied: join(site.directory, "supplied") })).toEqual([
      "supplied",
    ]);
  },
);
