/** The images that Keelson builds from binaries, so that a cluster starts with no registry. */

import type { Host } from "../../../sdk/index.ts";
import { runtimeData, shellLine, shellWord } from "../../../sdk/index.ts";
import { stateDirectory } from "../../machine/user-images.ts";

/** Under `localhost`, so that a pull could never fetch a stranger's image of the same name. */
export const pauseImage = "localhost/keelson/pause:1";
export const programImageName = (name: string, version: string): string => `localhost/keelson/${name}:${version}`;

/** An image that holds one static program, which is the artifact `<name>@<version>`. */
export interface ProgramImage {
  readonly name: string;
  readonly version: string;
  /** The program's name as people write it. */
  readonly title: string;
}

/** The runtime's option that says which version of this image the nodes must have. */
export const versionOption = ({ name }: ProgramImage): string => `${name}-version`;

const ctrImages = ["ctr", "--namespace=k8s.io", "images"] as const;
/** Reads the archive that is named next, or standard input for `-`. */
export const importCommand = [...ctrImages, "import"] as const;

/** The kubelet does not collect a pinned image. */
const pinCommand = (name: string): string[] => [...ctrImages, "label", name, "io.cri-containerd.pinned=pinned"];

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
  for (const name of names) await host.run(pinCommand(name));
  await host.remove(work);
}

/** Builds an image of one static program, at its root. It is one script, so that it can also run ahead of any agent. */
function buildScript(name: string, program: string, file: string, args: readonly string[]): string {
  const manifest = JSON.stringify([{ Config: "config.json", RepoTags: [name], Layers: ["layer.tar"] }]);
  const config = JSON.stringify(imageConfig({ Entrypoint: [`/${file}`, ...args] }, ["DIGEST"]));
  const work = shellWord(`${stateDirectory}/build-${file}`);
  return `rm -rf ${work}; mkdir -p ${work}; cd ${work}
${shellLine(["ln", "-s", program, file])}
${shellLine(["tar", "--create", "--file=layer.tar", ...layerFlags, "--mode=0555", file])}
printf %s ${shellWord(manifest)} >manifest.json
printf %s ${shellWord(config)} | sed "s/DIGEST/$(sha256sum <layer.tar | cut -c-64)/" >config.json
tar --create manifest.json config.json layer.tar | ${shellLine(importCommand)} -
cd /; rm -r ${work}
${shellLine(pinCommand(name))}
`;
}

export const pauseScript = (catatonit: string): string => buildScript(pauseImage, catatonit, "catatonit", ["-P"]);
export const programScript = ({ name, version }: ProgramImage, program: string): string =>
  buildScript(programImageName(name, version), program, name, []);

/**
 * Leaves a runtime's data with these images and the pause image unpacked, on a Debian machine that has no containerd
 * running. `pathOf` finds an artifact.
 */
export function preloadScript(images: readonly ProgramImage[], pathOf: (id: string) => string): string {
  const scripts = images.map((image) => programScript(image, pathOf(`${image.name}@${image.version}`)));
  return `containerd --root ${runtimeData}/containerd --log-level error & daemon=$!
until ctr version >/dev/null; do kill -0 $daemon; sleep 0.1; done
${pauseScript("/usr/bin/catatonit")}${scripts.join("")}kill $daemon; wait $daemon
`;
}
