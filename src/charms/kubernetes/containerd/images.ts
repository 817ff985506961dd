/** The images that Keelson builds from binaries, so that a cluster starts with no registry. */

import { type Host, type Image, runtimeData, shellLine } from "../../../sdk/index.ts";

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
/** This command reads the archive that is named next, or standard input for `-`. */
export const importCommand = [...ctrImages, "import"] as const;

/** The kubelet does not collect a pinned image. */
const pinCommand = (name: string): string[] => [...ctrImages, "label", name, "io.cri-containerd.pinned=pinned"];

export async function listImages(host: Host): Promise<Set<string>> {
  return new Set((await host.run([...ctrImages, "list", "--quiet"])).stdout.split("\n"));
}

/** The paths of Node.js and of the agent's bundle, which is also the image builder. */
export interface AgentPrograms {
  readonly node: string;
  readonly agent: string;
}

export const pauseImageFrom = (catatonit: string): Image => ({
  name: pauseImage,
  layers: [{ files: { "/catatonit": catatonit } }],
  config: { Entrypoint: ["/catatonit", "-P"] },
});

export const programImageFrom = ({ name, version }: ProgramImage, program: string): Image => ({
  name: programImageName(name, version),
  layers: [{ files: { [`/${name}`]: program } }],
  config: { Entrypoint: [`/${name}`] },
});

/** Builds the images, imports them and pins them. It is a script, so that it can also run ahead of any agent. */
export function importScript({ node, agent }: AgentPrograms, images: readonly Image[]): string {
  const build = shellLine([node, agent, "build-images", JSON.stringify(images)]);
  const pins = images.map(({ name }) => shellLine(pinCommand(name)));
  return [`${build} | ${shellLine(importCommand)} -`, ...pins].join("\n");
}

/**
 * Leaves a runtime's data with these images and the pause image unpacked, on a Debian machine that has no containerd
 * running. `pathOf` finds an artifact.
 */
export function preloadScript(
  programs: AgentPrograms,
  images: readonly ProgramImage[],
  pathOf: (id: string) => string,
): string {
  const addonImages = images.map((image) => programImageFrom(image, pathOf(`${image.name}@${image.version}`)));
  return `containerd --root ${runtimeData}/containerd --log-level error & daemon=$!
until ctr version >/dev/null; do kill -0 $daemon; sleep 0.1; done
${importScript(programs, [pauseImageFrom("/usr/bin/catatonit"), ...addonImages])}
kill $daemon; wait $daemon
`;
}
