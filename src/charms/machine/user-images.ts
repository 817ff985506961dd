import type { Context } from "../../sdk/index.ts";

export const stateDirectory = "/var/lib/keelson/images";

export interface ImageStore {
  /** The images that the runtime has. Each name is in full, as `docker.io/library/nginx:latest`. */
  list(): Promise<ReadonlySet<string>>;
  importCommand(archive: string): string[];
}

/**
 * Imports each archive once, and again if its images have been removed. A later archive wins a shared name. Returns
 * the images that the runtime then has, unless the cluster has no archives.
 */
export async function importUserImages(
  { cluster, host, log }: Pick<Context, "cluster" | "host" | "log">,
  store: ImageStore,
): Promise<ReadonlySet<string>> {
  let present: ReadonlySet<string> = cluster.images.length > 0 ? await store.list() : new Set();
  const markers = cluster.images.map(({ artifact, order }) => `${order}-${artifact.replace("@", "-")}.imported`);
  const overwritten = new Set<string>();
  for (const [index, { artifact, names }] of cluster.images.entries()) {
    const path = `${stateDirectory}/${markers[index]}`;
    const imported = host.read(path)?.split("\n").filter(Boolean);
    if (imported?.every((name) => present.has(name) && !overwritten.has(name))) continue;
    const archive = await host.artifact(artifact);
    await host.run(store.importCommand(archive), { timeout: 1_800_000 });
    present = await store.list();
    await host.file({ path, content: names.filter((name) => present.has(name)).join("\n") });
    await host.remove(archive);
    for (const name of names) overwritten.add(name);
    log.event(`imported ${names.join(", ")}`);
  }
  for (const name of host.list(stateDirectory)) {
    if (name.endsWith(".imported") && !markers.includes(name)) await host.remove(`${stateDirectory}/${name}`);
  }
  return present;
}
