/** Each project's downloads, laid out as its release scripts do. */
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { DownloadSite, ownArchitecture } from "../../../test/support/download-site.ts";
import { tarOf } from "../../../test/support/oci-archive.ts";
import { pinnedNode } from "../../releases/releases.ts";
import { sha256 } from "../../system/digest.ts";

const tarball = async (members) => gzipSync(await tarOf(members));
const runcBase = "/github.com/opencontainers/runc/releases/download/v1.5.3";
const cniBase = "/github.com/containernetworking/plugins/releases/download/v1.9.1";

function publish(site, base, name, content, checksums) {
  site.files[`${base}/${name}`] = content;
  site.files[`${base}/${checksums}`] = `${sha256("other")}  other-${name}\n${sha256(content)}  ${name}\n`;
}

function publishPlugins(site, content, on = ownArchitecture) {
  const name = `cni-plugins-linux-${on}-v1.9.1.tgz`;
  publish(site, cniBase, name, content, `${name}.sha256`);
}

describe.each([
  ["amd64", "x64"],
  ["arm64", "arm64"],
])("for %s", (on, nodePlatform) => {
  test("etcd's three programs come in one download", async () => {
    const site = await DownloadSite.open();
    const stem = `etcd-v3.7.4-linux-${on}`;
    const members = { [`${stem}/`]: "", [`${stem}/etcd`]: "a", [`${stem}/etcdctl`]: "b", [`${stem}/etcdutl`]: "c" };
    const base = "/github.com/etcd-io/etcd/releases/download/v3.7.4";
    publish(site, base, `${stem}.tar.gz`, await tarball(members), "SHA256SUMS");
    expect(await site.fetchText(["etcdutl@3.7.4", "etcd@3.7.4", "etcdctl@3.7.4"], { on })).toEqual(["c", "a", "b"]);
    expect(site.requests).toHaveLength(2);
  });

  test("containerd is the static build", async () => {
    const site = await DownloadSite.open();
    const name = `containerd-static-2.4.2-linux-${on}.tar.gz`;
    const members = {
      "bin/containerd-stress": "",
      "bin/containerd": "a",
      "bin/containerd-shim-runc-v2": "b",
      "bin/ctr": "c",
    };
    const base = "/github.com/containerd/containerd/releases/download/v2.4.2";
    publish(site, base, name, await tarball(members), `${name}.sha256sum`);
    const ids = ["containerd@2.4.2", "containerd-shim-runc-v2@2.4.2", "ctr@2.4.2"];
    expect(await site.fetchText(ids, { on })).toEqual(["a", "b", "c"]);
  });

  test("runc's checksum is read out of a signed list", async () => {
    const site = await DownloadSite.open();
    site.files[`${runcBase}/runc.${on}`] = on;
    site.files[`${runcBase}/runc.sha256sum`] = `-----BEGIN PGP SIGNED MESSAGE-----
Hash: SHA512

${sha256("amd64")}  runc.amd64
${sha256("arm64")}  runc.arm64
${sha256("source")}  runc-1.5.3.tar.xz
-----BEGIN PGP SIGNATURE-----
`;
    expect(await site.fetchText(["runc@1.5.3"], { on })).toEqual([on]);
  });

  test("each CNI plug-in is an artifact of its own", async () => {
    const site = await DownloadSite.open();
    publishPlugins(site, await tarball({ "./": "", "./bridge": "a", "./dhcp": "", "./host-local": "b" }), on);
    expect(await site.fetchText(["cni-bridge@1.9.1", "cni-host-local@1.9.1"], { on })).toEqual(["a", "b"]);
    expect(site.stored()).toEqual([`cni-bridge-1.9.1-${on}`, `cni-host-local-1.9.1-${on}`]);
  });

  test("Node.js is the pinned one, whatever runs the command", async () => {
    const site = await DownloadSite.open();
    site.save("own-node", "own");
    const stem = `node-v${pinnedNode}-linux-${nodePlatform}`;
    const content = await tarball({ [`${stem}/bin/node`]: "pinned" });
    publish(site, `/nodejs.org/dist/v${pinnedNode}`, `${stem}.tar.gz`, content, "SHASUMS256.txt");
    expect(await site.fetchText(["node"], { on })).toEqual(["pinned"]);
    site.files = {};
    expect(await site.fetchText(["node"], { on, source: "packages" })).toEqual(["pinned"]);
  });
});

test.each([
  ["lacks the program", () => tarball({ "./dhcp": "" }), "does not hold bridge"],
  ["has a directory in its place", () => tarball({ "bridge/": "" }), "does not hold bridge"],
  ["is not compressed", () => tarOf({ bridge: "a" }), "could not unpack"],
  ["is no archive", () => gzipSync("a".repeat(2000)), "could not unpack"],
  [
    "ends within the program",
    async () => gzipSync((await tarOf({ bridge: "a".repeat(5000) })).subarray(0, 2000)),
    "could not unpack",
  ],
])("a tarball that %s is refused, and nothing is stored", async (_, make, message) => {
  const site = await DownloadSite.open();
  publishPlugins(site, await make());
  await expect(site.fetch(["cni-bridge@1.9.1"])).rejects.toThrow(message);
  expect(site.stored()).toEqual([]);
});

test.each([
  ["names only other files", `${sha256("a")}  runc.s390x\n`, "has no SHA-256 for runc."],
  ["is a web page", "<html>Sign in</html>", "has no SHA-256 for runc."],
  ["is huge", "a".repeat(5_000_000), "is larger than"],
])("a list of checksums that %s is refused", async (_, content, message) => {
  const site = await DownloadSite.open();
  site.files[`${runcBase}/runc.sha256sum`] = content;
  await expect(site.fetch(["runc@1.5.3"])).rejects.toThrow(message);
  expect(site.requests).toHaveLength(1);
});

test.each(["kubelet@../../1", "kubelet@1/../../x", "../kubelet@1.34.3", "kubelet@", "what@1", "what-image@1"])(
  "%s is no artifact",
  async (id) => {
    const site = await DownloadSite.open();
    await expect(site.fetch([id])).rejects.toThrow(`Keelson does not know where to get ${id}`);
    expect(site.requests).toEqual([]);
  },
);

test("the add-ons' definitions come from where their projects' guides say, with no file of checksums", async () => {
  const site = await DownloadSite.open();
  site.files["/raw.githubusercontent.com/metallb/metallb/v0.16.2/config/manifests/metallb-native.yaml"] = "a";
  site.files["/github.com/kubernetes-sigs/gateway-api/releases/download/v1.6.3/standard-install.yaml"] = "b";
  expect(await site.fetchText(["metallb-definitions@0.16.2", "gateway-api-definitions@1.6.3"])).toEqual(["a", "b"]);
});
