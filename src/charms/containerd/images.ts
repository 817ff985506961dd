/** The images that Keelson builds from binaries, so that a cluster starts with no registry. */
import type { Host } from "../../sdk/index.ts";
import { stateDirectory } from "../node/user-images.ts";

/** Under `localhost`, so that a pull could never fetch a stranger's image of the same name. */
export const pauseImage = "localhost/keelson/pause:1";
export const corednsImage = (version: string): string => `localhost/keelson/coredns:${version}`;

export const ctrImages = ["ctr", "--namespace=k8s.io", "images"] as const;
/** Reads the archive that is named next, or standard input for `-`. */
export const importCommand = [...ctrImages, "import"] as const;

export async function listImages(host: Host): Promise<Set<string>> {
  return new Set((await host.run([...ctrImages, "list", "--quiet"])).stdout.split("\n"));
}

/** The same files make the same layer. */
export const layerFlags = ["--dereference", "--mtime=@0", "--owner=0", "--group=0", "--numeric-owner"] as const;

export function imageConfig(settings: object, layers: readonly string[]): object {
  return {
    architecture: process.arch === "x64" ? "amd64" : process.arch,
    os: "linux",
    config: { ...settings, User: "65534:65534" },
    rootfs: { type: "layers", diff_ids: layers.map((digest) => `sha256:${digest}`) },
  };
}

/** Imports the archive whose members are in `work`, and removes that. */
export async function importStaged(
  host: Host,
  work: string,
  members: readonly string[],
  names: readonly string[],
): Promise<void> {
  const pipe = `directory=$1; shift; tar --create --directory="$directory" "$@" | ${importCommand.join(" ")} -`;
  await host.run(["sh", "-c", pipe, "sh", work, ...members]);
  // The kubelet does not collect a pinned image.
  for (const name of names) await host.run([...ctrImages, "label", name, "io.cri-containerd.pinned=pinned"]);
  await host.remove(work);
}

/** An image of one static program, at the root. */
export async function buildImage(host: Host, name: string, program: string, args: readonly string[]): Promise<void> {
  const cut = program.lastIndexOf("/");
  const [directory, file] = [program.slice(0, cut), program.slice(cut + 1)];
  const work = `${stateDirectory}/build-${file}`;
  const manifest = [{ Config: "config.json", RepoTags: [name], Layers: ["layer.tar"] }];
  await host.file({ path: `${work}/manifest.json`, content: JSON.stringify(manifest) });
  await host.run([
    "tar",
    "--create",
    `--file=${work}/layer.tar`,
    ...layerFlags,
    "--mode=0555",
    `--directory=${directory}`,
    file,
  ]);
  const digest = (await host.run(["sha256sum", `${work}/layer.tar`])).stdout.slice(0, 64);
  const config = imageConfig({ Entrypoint: [`/${file}`, ...args] }, [digest]);
  await host.file({ path: `${work}/config.json`, content: JSON.stringify(config) });
  await importStaged(host, work, ["manifest.json", "config.json", "layer.tar"], [name]);
}
