/** The images that Keelson builds from binaries, so that a cluster starts with no registry. */
import type { Host } from "../../sdk/index.ts";
import { stateDirectory } from "../node/user-images.ts";

/** Under `localhost`, so that a pull could never fetch a stranger's image of the same name. */
export const pauseImage = "localhost/keelson/pause:1";
export const corednsImage = (version: string): string => `localhost/keelson/coredns:${version}`;

const ctrImages = ["ctr", "--namespace=k8s.io", "images"] as const;
/** Reads the archive that is named next, or standard input for `-`. */
export const importCommand = [...ctrImages, "import"] as const;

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
