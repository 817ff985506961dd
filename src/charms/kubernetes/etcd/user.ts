/** etcd runs as a user of its own, who can reach its program, its key and its data, and nothing else of Keelson's. */
import type { Certificate, Host } from "../../../sdk/index.ts";

/** A local machine shares its ids with the host. No distribution gives this one out, and no usual image runs as it. */
export const etcdUser = { name: "etcd", id: 60_979 } as const;

/** The words that run a command as that user. */
export const asEtcdUser = ["setpriv", `--reuid=${etcdUser.name}`, `--regid=${etcdUser.name}`, "--clear-groups"];

export const memberCertificate = async (host: Host): Promise<Certificate> =>
  host.certificate("member", { owner: await host.user(etcdUser) });

/** The directories above a path that are Keelson's or etcd's, and not the system's. */
function ownParentsOf(path: string): string[] {
  const names = path.split("/").slice(0, -1);
  const parents = names.map((_, index) => names.slice(0, index + 1).join("/"));
  return parents.filter((parent) => /\/(keelson|etcd)(\/|$)/.test(parent));
}

/**
 * The commands with which root gives etcd a directory for its data, and a way to that and to the files that it reads.
 * They run before each start, so they also cover data that an etcd run by root wrote, or that was restored or put back.
 */
export function handOver(directory: string, files: readonly string[]): string[][] {
  return [
    ["mkdir", "--parents", directory],
    ["chown", "--recursive", "--no-dereference", `${etcdUser.name}:`, `${directory}/.`],
    ["chmod", "--recursive", "go=", `${directory}/.`],
    ["chmod", "go+x", ...new Set([directory, ...files].flatMap(ownParentsOf))],
  ];
}
