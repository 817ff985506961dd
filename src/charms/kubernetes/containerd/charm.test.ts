import { describe, expect, test } from "vitest";
import { corednsImage } from "../../../releases/images.ts";
import { sha256 } from "../../../sdk/index.ts";
import { FakeContainerd } from "../../../testing/fake-containerd.ts";
import { Harness, member, relationView } from "../../../testing/harness.ts";
import { defineContainerd } from "./charm.ts";
import { configPath } from "./config.ts";

const charm = defineContainerd([{ name: "coredns", title: "CoreDNS", reference: corednsImage }]);
const unitPath = "/etc/systemd/system/containerd.service";
const packaged = {
  version: "1.7.24",
  "runc-version": "1.1.15",
  "cni-version": "1.1.1",
  "pause-version": "1",
  "coredns-version": "1.8.4",
};
const newest = {
  version: "2.4.2",
  "runc-version": "1.5.3",
  "cni-version": "1.9.1",
  "pause-version": "3.10.2",
  "coredns-version": "1.14.6",
};
const kept = { "keeps-host-packages": true, "coredns-version": "1.8.4" };
const packagedImages = ["localhost/keelson/pause:1", "localhost/keelson/coredns:1.8.4"];
const newestImages = ["registry.k8s.io/pause:3.10.2", "registry.k8s.io/coredns/coredns:v1.14.6"];

/** This is what the first release wrote on a Debian host. */
const firstConfig = `version = 2
root = "/var/lib/keelson/runtime/containerd"

[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/keelson/pause:1"
  # Inside a container it may neither lower an OOM score nor load a profile.
  restrict_oom_score_adj = false
  disable_apparmor = false

[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
  conf_dir = "/etc/keelson/cni"

[plugins."io.containerd.grpc.v1.cri".registry]
  config_path = "/etc/containerd/certs.d"

[plugins."io.containerd.grpc.v1.cri".containerd]
  snapshotter = "overlayfs"
  default_runtime_name = "runc"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  privileged_without_host_devices = false

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
  SystemdCgroup = false
`;

class Node {
  readonly harness = new Harness(charm);
  readonly files = this.harness.system.files;
  readonly containerd = new FakeContainerd();
  /** This is the version of the host's own package. */
  hostVersion = "1.6.20~ds1";
  /** This is what the controller's runc answers when it is run. */
  runc = {};

  constructor() {
    this.harness.system.outside.run = (command) => {
      if (command[0].endsWith("/runc")) return this.runc;
      if (command.includes("--version"))
        return { stdout: `containerd github.com/containerd/containerd ${this.hostVersion} x` };
      if (command.at(-1).includes(" export ")) this.files.set("/var/lib/keelson/images/saved.tar", "");
      return this.containerd.run(command);
    };
  }

  pass(config, permitted = true) {
    const relations = { 1: relationView("node", { members: { "workers/0": member() } }) };
    return this.harness.pass({ config, permitted, relations });
  }

  get service() {
    return this.harness.system.systemd.running("containerd");
  }

  /** Returns whether the file names the artifact's program. */
  names(path, artifact) {
    return this.files.get(path).includes(`/${sha256(artifact).slice(0, 16)}/${artifact.split("@")[0]} `);
  }
}

const oldLibraries = { code: 1, stderr: "libc.so.6: version `GLIBC_2.38' not found" };
const versionsIn = (commit) => commit.relations[1].unit.versions;

async function nodeOfFirstRelease() {
  const node = new Node();
  node.files.set("/usr/lib/cni/bridge", "").set(configPath, firstConfig);
  for (const name of packagedImages) node.containerd.images.add(name);
  const commit = await node.pass(kept);
  return { node, commit };
}

test.each([
  ["1.7.24", 2, "bin_dir = "],
  ["1.7.32", 2, "bin_dir = "],
  ["2.2.10", 3, "bin_dirs = "],
  ["2.3.7", 4, "bin_dirs = "],
  ["2.4.2", 4, "bin_dirs = "],
])("containerd %s gets format %i, and only the controller's programs", async (version, format, directoryKey) => {
  const node = new Node();
  const commit = await node.pass({ ...newest, version }, false);
  expect([commit.status.kind, versionsIn(commit)]).toEqual(["active", `${version} 1.5.3 1.9.1 3.10.2`]);
  const config = node.files.get(configPath);
  expect(config.split("\n")[0]).toBe(`version = ${format}`);
  expect(config).toContain(directoryKey);
  expect(config).toContain('runtime_path = "/opt/keelson/bin/containerd-shim-runc-v2"');
  expect(config).toContain('BinaryName = "/opt/keelson/bin/runc"');
  expect(node.names(unitPath, `containerd@${version}`)).toBe(true);
  expect(node.names("/opt/keelson/bin/containerd-shim-runc-v2", `containerd-shim-runc-v2@${version}`)).toBe(true);
  expect(node.names("/opt/keelson/bin/ctr", `ctr@${version}`)).toBe(true);
  expect(node.names("/opt/keelson/bin/runc", "runc@1.5.3")).toBe(true);
  expect(node.names("/opt/keelson/cni/portmap", "cni-portmap@1.9.1")).toBe(true);
  expect([...node.containerd.pinned]).toEqual(newestImages);
});

test("a settled node writes and imports nothing, and an image that was removed comes back", async () => {
  const node = new Node();
  await node.pass(newest);
  const { writes } = node.harness.system;
  await node.pass(newest);
  expect([node.harness.system.writes, node.containerd.imports.length]).toEqual([writes, 2]);
  node.containerd.remove(newestImages[0]);
  await node.pass(newest);
  expect(node.containerd.imports.slice(2)).toEqual([expect.stringMatching(/pause-image$/)]);
});

test.each([
  ["runc-version", "/opt/keelson/bin/runc", "runc"],
  ["cni-version", "/opt/keelson/cni/bridge", "cni-bridge"],
  ["version", unitPath, "containerd"],
])("a new %s waits for the node's turn", async (option, path, name) => {
  const node = new Node();
  await node.pass(packaged);
  const config = { ...packaged, [option]: newest[option] };
  expect(await node.pass(config, false)).toMatchObject({ wantsPermit: true });
  expect(node.names(path, `${name}@${packaged[option]}`)).toBe(true);
  await node.pass(config);
  expect(node.names(path, `${name}@${newest[option]}`)).toBe(true);
});

test("a new pause image is there before the restart, and the old images lose their pins", async () => {
  const node = new Node();
  await node.pass(packaged);
  let atRestart;
  node.harness.system.systemd.onChange = () => {
    atRestart ??= [...node.containerd.pinned];
  };
  await node.pass(newest);
  expect(atRestart).toContain(newestImages[0]);
  expect([...node.containerd.pinned]).toEqual(newestImages);
});

test("a newer containerd that crashes is never put back to the older one", async () => {
  const node = new Node();
  await node.pass(packaged);
  node.harness.system.systemd.badSettings.set(sha256("containerd@2.4.2").slice(0, 16), "cannot open the store");
  let commit;
  for (let passes = 0; passes < 5; passes++) commit = await node.pass(newest);
  expect(commit.status).toMatchObject({ kind: "blocked", message: "containerd keeps failing" });
  expect(node.names(unitPath, "containerd@2.4.2")).toBe(true);
});

test("a new node on which runc does not run says so, and starts nothing", async () => {
  const node = new Node();
  node.runc = oldLibraries;
  expect((await node.pass(packaged)).status).toMatchObject({ kind: "blocked", detail: [oldLibraries.stderr] });
  expect(node.service).toBeUndefined();
});

describe("a node of the first release", () => {
  test("keeps its host's containerd with the same configuration, and takes only the agent's programs", async () => {
    const { node, commit } = await nodeOfFirstRelease();
    expect([commit.status.kind, versionsIn(commit) ?? undefined]).toEqual(["active", undefined]);
    expect(node.service.command).toBe(`/usr/bin/containerd --config=${configPath}`);
    expect(node.files.get(configPath)).toBe(firstConfig);
    const installed = [...node.files.keys()].filter((path) => /^\/(opt|var\/lib\/keelson\/artifacts)\//.test(path));
    expect(installed.map((path) => path.split("/").at(-1))).toEqual(["node", "keelson-agent"]);
  });

  test("is not restarted when the cluster gets a runtime for a machine that joins", async () => {
    const { node } = await nodeOfFirstRelease();
    await node.pass({ ...newest, ...kept });
    expect([node.service.starts, [...node.containerd.pinned]]).toEqual([1, packagedImages]);
  });

  test("gets a collected image back from its own copy", async () => {
    const { node } = await nodeOfFirstRelease();
    node.containerd.remove(packagedImages[0]);
    expect((await node.pass(kept)).status.kind).toBe("active");
    expect(node.containerd.imports).toEqual(["/var/lib/keelson/images/saved.tar"]);
  });

  test.each([unitPath, configPath])("is not moved by the loss of %s", async (path) => {
    const { node } = await nodeOfFirstRelease();
    node.files.delete(path);
    await node.pass(kept);
    expect(node.service.command).toMatch(/^\/usr\/bin\/containerd /);
  });

  test("moves in its turn once it is told to", async () => {
    const { node } = await nodeOfFirstRelease();
    expect(await node.pass(newest, false)).toMatchObject({ wantsPermit: true });
    expect(versionsIn(await node.pass(newest))).toBe("2.4.2 1.5.3 1.9.1 3.10.2");
    expect(node.files.get(unitPath) + node.files.get(configPath)).not.toMatch(/\/usr\/(bin\/containerd|lib\/cni)/);
    expect(node.files.has("/var/lib/keelson/images/saved.tar")).toBe(false);
  });

  test("stays on its host's packages if the controller's runc does not run there", async () => {
    const { node } = await nodeOfFirstRelease();
    node.runc = oldLibraries;
    const { status, warnings } = await node.pass(packaged);
    expect([status.kind, node.service.starts]).toEqual(["active", 1]);
    expect(warnings).toEqual([expect.stringMatching(/keeps its host's containerd 1.6.20, .*GLIBC_2.38/)]);
  });

  test("stays on a host's containerd of a later minor, until the cluster's has caught up", async () => {
    const { node } = await nodeOfFirstRelease();
    node.hostVersion = "v2.1.5";
    const commit = await node.pass(packaged);
    expect(commit.warnings).toEqual(["node-0 keeps its host's containerd 2.1.5, which cannot go back to 1.7.24"]);
    expect([node.service.starts, versionsIn(commit)]).toEqual([1, "1.7.24 1.1.15 1.1.1 1"]);
    expect((await node.pass(newest)).warnings).toEqual([]);
    expect(node.names(unitPath, "containerd@2.4.2")).toBe(true);
  });
});

test("a machine that joins nodes of the first release gets the controller's runtime, and keeps it", async () => {
  const node = new Node();
  expect((await node.pass(kept)).status.kind).toBe("maintenance");
  const config = { ...packaged, ...kept };
  await node.pass(config);
  node.files.delete(configPath);
  await node.pass(config);
  expect(node.names(unitPath, "containerd@1.7.24")).toBe(true);
  expect([...node.containerd.pinned]).toEqual(packagedImages);
});
