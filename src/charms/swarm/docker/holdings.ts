/** What is on this node and nowhere else, and so goes with it. */

import type { Docker } from "../../../clients/docker/client.ts";
import type { Container, Volume } from "../../../clients/docker/objects.ts";
import { byName, type Holding } from "../../../sdk/index.ts";

/** The `local` driver also mounts other machines' shares, and memory. */
const typesWithNoData = ["nfs", "nfs4", "cifs", "smb3", "ceph", "glusterfs", "tmpfs"];

const isTask = ({ Labels }: Container): boolean => Labels?.["com.docker.swarm.task.id"] !== undefined;
const isLive = ({ State }: Container): boolean => ["running", "paused", "restarting"].includes(State);
const isAnonymous = (volume: string): boolean => /^[0-9a-f]{64}$/.test(volume);
const nameOf = ({ Id, Names }: Container): string => Names?.[0]?.slice(1) ?? Id.slice(0, 12);
const anonymousVolumesOf = ({ Mounts }: Container): string[] =>
  (Mounts ?? []).flatMap(({ Name }) => (Name && isAnonymous(Name) ? [Name] : []));

/** The running containers that are no service's task, which Swarm would not start anywhere else. */
export function standaloneAmong(containers: readonly Container[]): string[] {
  return containers
    .filter((container) => isLive(container) && !isTask(container))
    .map(nameOf)
    .sort(byName);
}

/** Swarm discards a task's anonymous volumes with the task, so they are scratch space and not volumes of the node's. */
export function holdingsAmong(node: string, volumes: readonly Volume[], containers: readonly Container[]): Holding[] {
  const tasks = containers.filter(isTask);
  const ofTasks = new Set(tasks.flatMap(anonymousVolumesOf));
  const kept = volumes.filter(
    ({ Name, Scope, Options }) =>
      Scope === "local" && !typesWithNoData.includes(Options?.type ?? "") && !ofTasks.has(Name),
  );
  const withScratch = tasks.filter((task) => isLive(task) && anonymousVolumesOf(task).length > 0);
  const volumeNames = kept.map(({ Name }) => Name);
  const holdingsNamed = (kind: Holding["kind"], names: string[]): Holding[] =>
    names.sort(byName).map((name) => ({ kind, name, node }));
  return [
    ...holdingsNamed("volume", volumeNames),
    ...holdingsNamed("pod", standaloneAmong(containers)),
    ...holdingsNamed("scratch", withScratch.map(nameOf)),
  ];
}

export const listContainers = (api: Docker): Promise<Container[]> => api.call("GET", "/containers/json?all=true");

export async function holdingsOf(api: Docker, node: string): Promise<Holding[]> {
  // Volumes come first, so that a task that starts in between is not taken for a volume with no container.
  const { Volumes } = await api.call<{ Volumes: Volume[] | null }>("GET", "/volumes");
  return holdingsAmong(node, Volumes ?? [], await listContainers(api));
}
