import type { Context } from "../../sdk/index.ts";

export const stateDirectory = "/var/lib/keelson/images";

export interface ImageStore {
  /** The images that the runtime has. Each name is in full, as `docker.io/library/nginx:latest`. */
  list(): Promise<ReadonlySet<string>>;
  importCommand(archive: string): string[];
  /** Takes away these names, which the runtime has. A container that runs from one carries on. */
  remove(names: readonly string[]): Promise<void>;
}

type ImageContext = Pick<Context, "cluster" | "host" | "log">;

/** Each archive has a file that lists what this node has imported from it. */
const markerOf = ({ artifact, order }: ImageContext["cluster"]["images"][number]): string =>
  `${order}-${artifact.replace("@", "-")}.imported`;

const namesIn = ({ host }: ImageContext, marker: string): string[] | undefined =>
  host.read(`${stateDirectory}/${marker}`)?.split("\n").filter(Boolean);

async function removeUnwanted(context: ImageContext, store: ImageStore, names: readonly string[]): Promise<void> {
  const unwanted = names.filter((name) => !context.cluster.images.some((image) => image.names.includes(name)));
  if (unwanted.length === 0) return;
  const present = await store.list();
  const held = unwanted.filter((name) => present.has(name));
  if (held.length === 0) return;
  await store.remove(held);
  context.log.event(`removed ${held.join(", ")}`);
}

/** Removes what this node has imported and the cluster no longer lists. An image that came another way is left alone. */
async function removeUnlisted(context: ImageContext, store: ImageStore): Promise<void> {
  const { cluster, host } = context;
  for (const marker of host.list(stateDirectory).filter((name) => name.endsWith(".imported"))) {
    const path = `${stateDirectory}/${marker}`;
    const imported = namesIn(context, marker) ?? [];
    const listed = cluster.images.find((image) => markerOf(image) === marker)?.names;
    const kept = imported.filter((name) => listed?.includes(name));
    await removeUnwanted(context, store, imported);
    if (!listed) await host.remove(path);
    else if (kept.length < imported.length) await host.file({ path, content: kept.join("\n") });
  }
}

/**
 * Imports each archive once, and again if its images have been removed. A later archive wins a shared name. Returns
 * the images that the runtime then has, unless the cluster has no archives.
 */
export async function importUserImages(context: ImageContext, store: ImageStore): Promise<ReadonlySet<string>> {
  const { cluster, host, log } = context;
  let present: ReadonlySet<string> = cluster.images.length > 0 ? await store.list() : new Set();
  const overwritten = new Set<string>();
  for (const image of cluster.images) {
    const { artifact, names, removed = [] } = image;
    const imported = namesIn(context, markerOf(image))?.filter((name) => names.includes(name));
    if (imported?.every((name) => present.has(name) && !overwritten.has(name))) continue;
    const archive = await host.artifact(artifact);
    await host.run(store.importCommand(archive), { timeout: 1_800_000 });
    present = await store.list();
    const brought = [...names, ...removed].filter((name) => present.has(name));
    await host.file({ path: `${stateDirectory}/${markerOf(image)}`, content: brought.join("\n") });
    await host.remove(archive);
    for (const name of brought) overwritten.add(name);
    log.event(`imported ${names.join(", ")}`);
  }
  await removeUnlisted(context, store);
  return present;
}
