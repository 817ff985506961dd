/** The images that Keelson builds from binaries, so that a cluster starts with no registry, and those that users load. */
import type { Context, Host } from "../../sdk/index.ts";

/** Under `localhost`, so that a pull could never fetch a stranger's image of the same name. */
export const pauseImage = "localhost/keelson/pause:1";
export const corednsImage = (version: string): string => `localhost/keelson/coredns:${version}`;

const ctrImages = ["ctr", "--namespace=k8s.io", "images"] as const;
/** Reads the archive that is named next, or standard input for `-`. */
export const importCommand = [...ctrImages, "import"] as const;
const stateDirectory = "/var/lib/keelson/images";

export async function listImages(host: Host): Promise<Set<string>> {
  return new Set((await host.run([...ctrImages, "list", "--quiet"])).stdout.split("\n"));
}

/** An image of one static program, at the root. */
export async function buildImage(host: Host, name: string, program: string, args: readonly string[]): Promise<void> {
  const cut = program.lastIndexOf("/");
  const [directory, file] = [program.slice(0, cut), program.slice(cut + 1)];
  const work = `${stateDirectory}/build-${file}`;
  const manifest = [{ Config: "config.json", RepoTags: [name], Layers: ["layer.tar"] }];
  await host.file({ path: `${work}/manifest.json`, content: JSON.stringify(manifest) });
  const reproducibly = ["--dereference", "--mtime=@0", "--owner=0", "--group=0", "--numeric-owner", "--mode=0555"];
  await host.run(["tar", "--create", `--file=${work}/layer.tar`, ...reproducibly, `--directory=${directory}`, file]);
  const digest = (await host.run(["sha256sum", `${work}/layer.tar`])).stdout.slice(0, 64);
  const config = {
    architecture: process.arch === "x64" ? "amd64" : process.arch,
    os: "linux",
    config: { Entrypoint: [`/${file}`, ...args], User: "65534:65534" },
    rootfs: { type: "layers", diff_ids: [`sha256:${digest}`] },
  };
  await host.file({ path: `${work}/config.json`, content: JSON.stringify(config) });
  await host.run([
    "tar",
    "--create",
    `--file=${work}/image.tar`,
    `--directory=${work}`,
    "manifest.json",
    "config.json",
    "layer.tar",
  ]);
  await host.run([...importCommand, `${work}/image.tar`]);
  // The kubelet does not collect a pinned image.
  await host.run([...ctrImages, "label", name, "io.cri-containerd.pinned=pinned"]);
  await host.remove(work);
}

/** Imports each archive once, and again if its images have been collected. A later archive wins a shared name. */
export async function importUserImages(
  { cluster, host, log }: Pick<Context, "cluster" | "host" | "log">,
  present: ReadonlySet<string>,
): Promise<void> {
  const markers = cluster.images.map(({ artifact, order }) => `${order}-${artifact.replace("@", "-")}.imported`);
  const overwritten = new Set<string>();
  for (const [index, { artifact, names }] of cluster.images.entries()) {
    const path = `${stateDirectory}/${markers[index]}`;
    const imported = host.read(path)?.split("\n").filter(Boolean);
    if (imported?.every((name) => present.has(name) && !overwritten.has(name))) continue;
    const archive = await host.artifact(artifact);
    await host.run([...importCommand, archive], { timeout: 1_800_000 });
    const now = await listImages(host);
    await host.file({ path, content: names.filter((name) => now.has(name)).join("\n") });
    await host.remove(archive);
    for (const name of names) overwritten.add(name);
    log.event(`imported ${names.join(", ")}`);
  }
  for (const name of host.list(stateDirectory)) {
    if (name.endsWith(".imported") && !markers.includes(name)) await host.remove(`${stateDirectory}/${name}`);
  }
}
