/** The images that every node has from the controller, so that a cluster starts with no registry. */

import { configFormat, type RuntimeVersions } from "../../../releases/containerd-facts.ts";
import { imageArtifact, pauseImage } from "../../../releases/images.ts";
import { allDone, blocked, type Host, NotReady, shellLine } from "../../../sdk/index.ts";
import { stateDirectory } from "../../machine/user-images.ts";
import { configHeading } from "./config.ts";
import { searchPath } from "./installation.ts";

/** An add-on's image, in whichever version. */
export interface ImageFamily {
  readonly name: string;
  /** This is its name as people write it. */
  readonly title: string;
  /** Returns the name by which a pod asks for this version. */
  reference(version: string): string;
}

export interface SuppliedImage {
  readonly reference: string;
  /** This is the id of its archive. */
  readonly artifact: string;
}

export const pause: ImageFamily = { name: "pause", title: "pause", reference: pauseImage };

export function suppliedImage(family: ImageFamily, version: string): SuppliedImage {
  return { reference: family.reference(version), artifact: imageArtifact(family.name, version) };
}

/** The runtime's option that says which version of this image the nodes must have. */
export const versionOption = ({ name }: ImageFamily): string => `${name}-version`;

const inNamespace = ["--namespace=k8s.io", "images"] as const;
/** On a host with cgroup v1, `ctr` would put a warning about that ahead of every error. */
const environment = [`PATH=${searchPath}`, "CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=true"];
const ctrImages = ["env", ...environment, "ctr", ...inNamespace] as const;
/** This command reads the archive that is named next, or standard input for `-`. */
export const importCommand = [...ctrImages, "import"] as const;
const importTimeout = 600_000;

/** The kubelet does not collect an image with the first label. The second tells Keelson's pins from anyone else's. */
const pinKeys = ["io.cri-containerd.pinned", "keelson.io/pinned"];
const pinLabels = pinKeys.map((key) => `${key}=pinned`);

export async function listImages(host: Host, ...filters: string[]): Promise<Set<string>> {
  const { stdout } = await host.run([...ctrImages, "list", "--quiet", ...filters]);
  return new Set(stdout.split("\n").filter(Boolean));
}

export function listPinned(host: Host): Promise<Set<string>> {
  return listImages(host, pinKeys.map((key) => `labels."${key}"==pinned`).join(","));
}

export async function pin(host: Host, reference: string): Promise<void> {
  await host.run([...ctrImages, "label", reference, ...pinLabels]);
}

export async function unpin(host: Host, reference: string): Promise<void> {
  await host.run([...ctrImages, "label", reference, ...pinKeys.map((key) => `${key}=`)]);
}

/**
 * containerd also lists each image under its digests, and frees its layers only when no entry is left. So those go too,
 * unless the image has another name.
 */
export async function removeImages(host: Host, names: readonly string[]): Promise<void> {
  const { stdout } = await host.run([...ctrImages, "list"]);
  const entries = stdout.split("\n").map((line) => {
    const [reference = "", , digest = ""] = line.split(/\s+/);
    return { reference, digest };
  });
  const isDigest = (reference: string): boolean => /(^|@)sha256:/.test(reference);
  const digests = new Set(entries.filter(({ reference }) => names.includes(reference)).map(({ digest }) => digest));
  for (const { reference, digest } of entries)
    if (!names.includes(reference) && !isDigest(reference)) digests.delete(digest);
  const leftovers = entries.filter(({ digest }) => digests.has(digest)).map(({ reference }) => reference);
  await host.run([...ctrImages, "remove", ...new Set([...names, ...leftovers])]);
}

/** An image is pinned only once it has been unpacked, so one whose import was cut off is imported again. */
export async function importMissing(
  host: Host,
  images: readonly SuppliedImage[],
  pinned: ReadonlySet<string>,
): Promise<void> {
  const missing = images.filter(({ reference }) => !pinned.has(reference));
  await allDone(
    missing.map(async ({ reference, artifact }) => {
      await host.run([...importCommand, await host.artifact(artifact)], { timeout: importTimeout });
      await pin(host, reference);
    }),
  );
}

const savedPath = `${stateDirectory}/saved.tar`;
const hasSaved = (host: Host): boolean => host.list(stateDirectory).includes("saved.tar");

async function saveImages(host: Host, references: readonly string[]): Promise<void> {
  const present = await listImages(host);
  const missing = references.find((reference) => !present.has(reference));
  if (missing) {
    const hint = "Run `keelson up`, which gives the nodes their runtime and its images from the controller.";
    throw new NotReady(blocked(`the image ${missing} has been removed`, { hint }));
  }
  const partial = `${savedPath}.new`;
  const save = shellLine([...ctrImages, "export", partial, ...references]);
  await host.run(["sh", "-ec", `mkdir -p ${stateDirectory}; ${save}; sync ${partial}; mv ${partial} ${savedPath}`]);
}

/**
 * The controller has no archives for a node that keeps its host's packages. So that node saves the images that it has,
 * since a containerd before 1.6.22 lets the kubelet collect even those that are pinned.
 */
export async function keepSavedImages(host: Host, images: readonly SuppliedImage[]): Promise<void> {
  const references = images.map(({ reference }) => reference);
  const pinned = await listPinned(host);
  if (!hasSaved(host)) await saveImages(host, references);
  else if (references.every((reference) => pinned.has(reference))) return;
  else await host.run([...importCommand, savedPath], { timeout: importTimeout });
  for (const reference of references) await pin(host, reference);
}

export async function dropSavedImages(host: Host): Promise<void> {
  if (hasSaved(host)) await host.remove(savedPath);
}

/**
 * Leaves a runtime's data with these images unpacked and pinned, on a machine that has no containerd running. `pathOf`
 * finds an artifact. The script runs the very containerd that will use the data.
 */
export function preloadScript(
  { containerd }: Pick<RuntimeVersions, "containerd">,
  images: readonly SuppliedImage[],
  pathOf: (id: string) => string,
): string {
  const ctr = pathOf(`ctr@${containerd}`);
  const imports = images.flatMap(({ reference, artifact }) => [
    shellLine([ctr, ...inNamespace, "import", pathOf(artifact)]),
    shellLine([ctr, ...inNamespace, "label", reference, ...pinLabels]),
  ]);
  return `${shellLine(["printf", "%s", configHeading(configFormat(containerd))])} >/tmp/config.toml
${pathOf(`containerd@${containerd}`)} --config /tmp/config.toml --log-level error & daemon=$!
until ${ctr} version >/dev/null; do kill -0 $daemon; sleep 0.1; done
${imports.join("\n")}
kill $daemon; wait $daemon
`;
}
