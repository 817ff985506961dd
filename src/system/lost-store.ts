/** How a home that has lost its store is told from a new one, and what the user can do then. */
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { KeelsonError } from "../basics/errors.ts";
import { type Home, readLogin } from "./home.ts";

const namesIn = (directory: string): string[] => (existsSync(directory) ? readdirSync(directory) : []);

/** The UUIDs of the clusters that a controller has kept files for. `docker-env` writes there from any home. */
export function clustersOnDisk(home: Home): string[] {
  return namesIn(join(home.directory, "clusters")).filter(
    (uuid) =>
      /^[0-9a-f-]{36}$/.test(uuid) &&
      (namesIn(home.clusterDirectory(uuid)).join() !== "docker" || existsSync(home.key)),
  );
}

/**
 * A controller writes these files only once its store holds something. A key alone may have been copied in for a
 * standby.
 */
export function hasHadStore(home: Home): boolean {
  const login = readLogin(home);
  return login ? !login.remote : clustersOnDisk(home).length > 0;
}

/** The error for a home that has lost its store. `repair` says how to get the store back. */
export function lostStore(problem: string, repair: string): KeelsonError {
  return new KeelsonError(
    "store-lost",
    problem,
    `Its clusters carry on, and nothing was changed. ${repair} \`keelson controller restore FILE\` takes a backup of the controller. Failing that, \`keelson controller abandon\` takes down the machines that were left running, and \`keelson restore FILE\` then rebuilds a cluster from its backup.`,
  );
}
