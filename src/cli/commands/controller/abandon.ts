/** Gives up on the clusters that a home's store has lost, and on the store itself if that cannot be opened. */
import { mkdir, readdir, rename, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { KeelsonError } from "../../../basics/errors.ts";
import { plural } from "../../../basics/names.ts";
import { LocalProvider } from "../../../providers/local/local-provider.ts";
import { tagOf } from "../../../providers/openstack/stacks/names.ts";
import { uninstallPath } from "../../../providers/ssh/hosts/ownership.ts";
import { tryLock } from "../../../system/file-lock.ts";
import { cacheDirectory, type Home, homeAt, readLogin } from "../../../system/home.ts";
import { clustersOnDisk } from "../../../system/lost-store.ts";
import { connect, connectIfRunning } from "../../connect.ts";
import { forgottenAmong, type LocalCluster, localClustersIn } from "../../forgotten-clusters.ts";
import { confirm } from "../../input/confirm.ts";
import type { Consent } from "../../output/file.ts";
import { type Formatted, note, print, printable } from "../../output/output.ts";
import { spawnController } from "../../spawn-controller.ts";

/** Only a controller can tell that the store is lost, by trying to open it. A database that is merely away is an error like any other. */
async function isStoreLost(home: Home): Promise<boolean> {
  const failure = (await connectIfRunning(home)) ? undefined : await spawnController(home, ["--on-demand"]);
  if (failure && failure.code !== "store-lost" && failure.code !== "locked") throw failure;
  return failure?.code === "store-lost";
}

async function agree(steps: readonly string[], { yes }: Consent): Promise<void> {
  note(printable(steps.map((step) => `  - ${step}`).join("\n")));
  if (!yes) await confirm(steps);
}

const destructionOf = ({ uuid, machines }: LocalCluster): string =>
  `destroy the local cluster ${uuid}, with the disks and volumes of ${machines.join(", ") || "no machine"}`;

async function takeDown(home: Home, clusters: readonly LocalCluster[]): Promise<void> {
  for (const cluster of clusters) {
    await new LocalProvider(home, cacheDirectory()).tearDown(cluster);
    await rm(home.clusterDirectory(cluster.uuid), { recursive: true, force: true });
  }
}

/** Nothing is deleted, in case the missing part turns up. The login goes last, so this can be run again if it is cut off. */
async function setAside(home: Home, directory: string): Promise<void> {
  const isState = (name: string): boolean => /^(store\.(db|key)|clusters$|charms$|controller\.config$)/.test(name);
  const names = await readdir(home.directory);
  const login = names.filter((name) => name === basename(home.login));
  await mkdir(directory, { recursive: true, mode: 0o700 });
  for (const name of [...names.filter(isState), ...login])
    await rename(join(home.directory, name), join(directory, name));
}

const adviceFor = (uuid: string): string =>
  `The cluster ${uuid} is not on this machine. If it is on SSH hosts, run ${uninstallPath} on each. If it is on OpenStack, delete the stacks that \`openstack stack list --tags ${tagOf(uuid)}\` shows, those with a dot in their names first.`;

async function abandonStore(home: Home, options: Formatted & Consent): Promise<void> {
  const release = tryLock(home.lock);
  if (!release) throw new KeelsonError("refused", `a controller is starting for ${home.directory}`, "Try again.");
  try {
    const local = localClustersIn(home);
    const elsewhere = clustersOnDisk(home).filter((uuid) => !local.some((cluster) => cluster.uuid === uuid));
    const kept = join(home.directory, `store.abandoned-${new Date().toISOString().replace(/\D/g, "").slice(0, 14)}`);
    await agree([...local.map(destructionOf), "start this home afresh, with no clusters and no users"], options);
    await takeDown(home, local);
    await setAside(home, kept);
    await print(options, { removed: local, elsewhere, kept }, () =>
      [
        `Took down ${plural(local.length, "local cluster")}. What was left of the store is in ${kept}.`,
        ...elsewhere.map(adviceFor),
      ].join("\n"),
    );
  } finally {
    release();
  }
}

export async function abandon(options: Formatted & Consent): Promise<void> {
  const home = homeAt();
  if (readLogin(home)?.remote)
    throw new KeelsonError("refused", "this home's controller is on another machine", "Run this command there.");
  if (await isStoreLost(home)) return abandonStore(home, options);
  // A cluster is stored before it has a machine, so one that is being made now is not taken for a forgotten one.
  const found = localClustersIn(home);
  const { clusters } = await (await connect()).client.call("Clusters.List", {});
  const forgotten = forgottenAmong(home, found, clusters);
  if (forgotten.length === 0)
    throw new KeelsonError(
      "refused",
      "the store is sound and knows every machine in this home, so there is nothing to abandon",
      "To remove a cluster, run `keelson down NAME`.",
    );
  await agree(forgotten.map(destructionOf), options);
  await takeDown(home, forgotten);
  await print(
    options,
    { removed: forgotten, elsewhere: [] },
    () => `Took down ${plural(forgotten.length, "local cluster")}.`,
  );
}
