/** Which images an archive holds, in Docker's layout or OCI's, and what it lacks for every runtime to load them. */
import * as z from "zod";
import { KeelsonError } from "../../basics/errors.ts";
import { fullImageName } from "../../basics/names.ts";
import { quote } from "../../basics/suggest.ts";

/** The archive's JSON members, by path. */
export type Documents = ReadonlyMap<string, unknown>;

export interface ArchivedImage {
  /** The name is in full, as `docker.io/library/nginx:latest`. */
  readonly name: string;
  /** A platform is written as `linux/amd64`. The list is empty if the archive does not say. */
  readonly platforms: readonly string[];
}

export interface Contents {
  readonly images: readonly ArchivedImage[];
  /** Members to add to the archive, or to put in place of its own. */
  readonly additions: Documents;
}

const containerdName = "io.containerd.image.name";
const referenceName = "org.opencontainers.image.ref.name";
/** An index may list indexes. Tools nest two, and the limit ends a loop. */
const deepestNesting = 4;

const descriptor = z.looseObject({
  digest: z.string().regex(/^[a-z0-9]+:[a-f0-9]+$/),
  annotations: z.record(z.string(), z.string()).nullish(),
});
const ociIndex = z.looseObject({ manifests: z.array(descriptor) });
const ociManifest = z.object({ config: descriptor, layers: z.array(descriptor) });
const imageConfig = z.object({ os: z.string().optional(), architecture: z.string().min(1) });
const dockerManifest = z.array(z.object({ Config: z.string(), RepoTags: z.array(z.string()).nullish() }));

type Descriptor = z.infer<typeof descriptor>;

/** One platform's image, with the paths of its members. */
interface Build {
  readonly platform: string | undefined;
  readonly config: string;
  readonly layers: readonly string[];
}

const pathOf = ({ digest }: Descriptor): string => `blobs/${digest.replace(":", "/")}`;

function platformOf(documents: Documents, path: string): string | undefined {
  const config = imageConfig.safeParse(documents.get(path.replace(/^\.\//, ""))).data;
  return config && `${config.os || "linux"}/${config.architecture}`;
}

/** An index may list builds that were left out of the archive, and attestations, which are for no platform. */
function buildsOf(documents: Documents, entry: Descriptor): Build[] {
  const builds: Build[] = [];
  let level = [pathOf(entry)];
  for (let depth = 0; depth < deepestNesting; depth++) {
    const members = [...new Set(level)].map((path) => documents.get(path));
    for (const member of members) {
      const manifest = ociManifest.safeParse(member).data;
      if (!manifest) continue;
      const config = pathOf(manifest.config);
      builds.push({ platform: platformOf(documents, config), config, layers: manifest.layers.map(pathOf) });
    }
    level = members.flatMap((member) => ociIndex.safeParse(member).data?.manifests.map(pathOf) ?? []);
  }
  return builds.filter(({ platform }) => platform !== "unknown/unknown");
}

/** OCI's annotation may hold a whole reference, as Podman writes it, or only a tag, which names nothing. */
function nameOf({ annotations }: Descriptor): string | undefined {
  const reference = annotations?.[referenceName];
  const name = annotations?.[containerdName] || (reference && /[/:]/.test(reference) ? reference : undefined);
  return name && fullImageName(name);
}

function namelessError(entries: readonly Descriptor[]): KeelsonError {
  const [tag] = entries.flatMap(({ annotations }) => annotations?.[referenceName] || []);
  return new KeelsonError(
    "invalid",
    `no image in that archive has a name${tag ? `, as ${quote(tag)} is only a tag` : ""}`,
    entries.length > 0
      ? "Save it by name:tag, not by id. With skopeo, write `oci-archive:FILE:NAME:TAG`."
      : "Save it by name:tag, not by id.",
  );
}

/** `platforms` are those of the cluster's machines. Docker's layout has room for one build, so it gets the first that suits. */
export function contentsOf(documents: Documents, platforms: readonly string[]): Contents {
  const docker = dockerManifest.safeParse(documents.get("manifest.json")).data;
  const index = ociIndex.safeParse(documents.get("index.json")).data;
  if (!docker && !index)
    throw new KeelsonError(
      "invalid",
      "that file is not an image archive",
      "Make one with `docker save` or `podman save`.",
    );
  const entries = index?.manifests ?? [];
  const named = entries.flatMap((entry) => {
    const name = nameOf(entry);
    return name ? [{ name, builds: buildsOf(documents, entry) }] : [];
  });

  const found = new Map<string, Set<string>>();
  const note = (name: string, platform: string | undefined): void => {
    const known = found.get(name) ?? new Set();
    found.set(name, platform ? known.add(platform) : known);
  };
  for (const { Config, RepoTags } of docker ?? [])
    for (const tag of RepoTags ?? []) note(fullImageName(tag), platformOf(documents, Config));
  for (const { name, builds } of named) {
    if (builds.length === 0)
      throw new KeelsonError("invalid", `that archive lists ${name}, and does not hold it`, "Save it again.");
    for (const { platform } of builds) note(name, platform);
  }
  if (found.size === 0) throw namelessError(entries);

  const additions = new Map<string, unknown>();
  // containerd takes a name as it is written, and the kubelet asks for it in full.
  if (entries.some((entry) => nameOf(entry) !== entry.annotations?.[containerdName])) {
    const manifests = entries.map((entry) => ({
      ...entry,
      annotations: { ...entry.annotations, [containerdName]: nameOf(entry) },
    }));
    additions.set("index.json", { ...index, manifests });
  }
  // Docker reads OCI's layout only if it keeps its images in containerd.
  if (!docker) {
    const manifest = [...new Set(named.map(({ name }) => name))].map((name) => {
      const builds = named.filter((each) => each.name === name).flatMap((each) => each.builds);
      const build = builds.find(({ platform = "" }) => platforms.includes(platform)) ?? builds[0];
      return { Config: build?.config, RepoTags: name.includes("@") ? [] : [name], Layers: build?.layers };
    });
    additions.set("manifest.json", manifest);
  }
  const images = [...found.keys()].sort().map((name) => ({ name, platforms: [...(found.get(name) ?? [])].sort() }));
  return { images, additions };
}

/** Refuses an image that no machine can run. Returns a warning for each that only some can. */
export function checkPlatforms(images: readonly ArchivedImage[], wanted: readonly string[]): string[] {
  return images.flatMap(({ name, platforms }) => {
    const lacking = wanted.filter((platform) => !platforms.includes(platform));
    if (platforms.length === 0 || lacking.length === 0) return [];
    const built = `${name} is built for ${platforms.join(" and ")}`;
    if (lacking.length < wanted.length)
      return [`${built}, so it will not run on the ${lacking.join(" and ")} machines`];
    throw new KeelsonError(
      "invalid",
      `${built}, and the cluster's machines are ${wanted.join(" and ")}`,
      `Pull or build it with \`--platform ${wanted[0]}\`, and save it again.`,
    );
  });
}
