/**
 * What etcd's members and Swarm's managers do alike in a restore in place. Each answers the controller in its own data on
 * its peer relation.
 */
import { decodeJson } from "../../interfaces/encoding.ts";
import { blocked, type Context, type Data, maintenance, NotReady, type Relation, shellLine } from "../../sdk/index.ts";

export const restoreArtifact = "restore-snapshot";
/** The control plane's leader puts the generation here, among its application's data, once it has tended that cluster. */
export const tendedKey = "tended-generation";
const verdictKey = "restore-verdict";

type Cluster = Context["cluster"];
type RestoreContext = Pick<Context, "cluster" | "flush" | "host" | "unit">;

/** What one member has found of the snapshot. */
export interface Verdict {
  /** This says why it cannot be loaded here. */
  readonly refusal?: string;
  /** It is loaded here more easily than elsewhere. */
  readonly isAtHome?: boolean;
}

export function verdictIn(data: Data, restore: number): Verdict | undefined {
  const verdict = decodeJson(data[verdictKey]) as (Verdict & { readonly restore: number }) | undefined;
  return verdict?.restore === restore ? verdict : undefined;
}

/** Tries the snapshot while everything still runs. `check` is given its path, and throws if it cannot be loaded. */
export async function answerCheck(
  { cluster: { restore }, flush, host }: RestoreContext,
  relation: Relation,
  check: (path: string) => Promise<Verdict>,
): Promise<void> {
  if (restore?.stage !== "checking" || verdictIn(relation.ownData, restore.id)) return;
  const path = await host.artifact(restoreArtifact);
  const verdict = await check(path).catch((error: unknown): Verdict => {
    if (error instanceof NotReady) throw error;
    return { refusal: (error instanceof Error ? error.message : String(error)).trim().slice(-500) };
  });
  relation.publish({ [verdictKey]: JSON.stringify({ ...verdict, restore: restore.id }) });
  // With no quorum, the rest of the pass takes seconds.
  await flush();
}

/** Whether the unit with this data has stopped all that it ran of the generations before this one. */
export const hasStoodDown = (data: Data, generation = 0): boolean => Number(data.generation ?? 0) >= generation;

/**
 * Runs `stop` once for each generation, also in a unit that was away during the restore. It throws `NotReady` until that
 * is on record, so nothing of the new generation is begun that a second `stop` would end.
 */
export async function standDown(
  { cluster }: RestoreContext,
  relation: Relation,
  stop: () => Promise<void>,
): Promise<void> {
  if (hasStoodDown(relation.ownData, cluster.generation)) return;
  await stop();
  relation.publish({ generation: `${cluster.generation}` });
  throw new NotReady(maintenance("stopped for the restore", { retryIn: 0 }));
}

/** Nothing may serve the cluster's state now, since the restored one is not there yet. */
export const isHalted = ({ restore }: Cluster): boolean =>
  restore?.stage === "stopping" || restore?.stage === "loading";

export function awaitLoading({ cluster }: RestoreContext): void {
  if (isHalted(cluster)) throw new NotReady(maintenance("stopped for the restore"));
}

export const isFounder = ({ cluster: { restore }, unit }: RestoreContext): boolean =>
  restore?.stage === "loading" && restore.founder === unit.machine;

/** The state has just gone back, so it may disagree with what Keelson knows of the machines. */
export const isJustRestored = ({ restore }: Cluster): boolean => restore?.stage === "joining";

/** Members whose agents are silent could not be told to stop. If they have a quorum, there would be two clusters. */
export function stillServing(nodes: readonly string[], service: string): NotReady {
  const hint = `Start their agents, or power them off, or run \`systemctl stop ${service}\` on them. The restore then goes on.`;
  const message = `${nodes.join(" and ")} still serve the cluster as it was, and their agents are silent`;
  return new NotReady(blocked(message, { hint, retryIn: 2000 }));
}

/**
 * Returns a shell condition that holds if any of these commands prints a later generation than `own`, which is shell
 * text. They run side by side, and one that fails says nothing.
 */
export function anyIsLater(commands: readonly (readonly string[])[], own: string): string {
  const answers = commands.map((command) => `  echo "$(${shellLine(command)} 2>/dev/null)" &\n`).join("");
  return `[ "$({\n${answers}  echo 0; wait\n} | grep -Ex '[0-9]{1,15}' | sort -n | tail -n 1)" -gt ${own} ]`;
}
