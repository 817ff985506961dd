/** Fetches the state of a cluster's engine from one of its machines. */
import { PassThrough } from "node:stream";
import { KeelsonError, messageOf } from "../../basics/errors.ts";
import { quote } from "../../basics/suggest.ts";
import { requireEngine } from "../../engines/index.ts";
import type { Blob } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { isHealthy } from "../../model/status/status.ts";
import type { Dependencies } from "../dependencies.ts";
import { type RemoteNeeds, spawnOn, succeeded } from "../machines/remote.ts";

export type SnapshotNeeds = RemoteNeeds & { readonly deps: Pick<Dependencies, "clusterFiles"> };

export interface Snapshot {
  /** The blob is among the cluster's files, until the caller removes it. */
  readonly blob: Blob;
  /** Why the snapshot may lack the latest writes. */
  readonly doubt?: string;
}

/** A restored cluster keeps the snapshot that it started from, and that may be the very same. */
export async function discardSnapshot({ deps }: SnapshotNeeds, state: State, blob: Blob): Promise<void> {
  if (state.exists && !state.all("artifact").some((artifact) => artifact.blob?.sha256 === blob.sha256))
    await deps.clusterFiles.blobsOf(state.cluster.uuid).remove(blob);
}

async function outputOf(
  services: SnapshotNeeds,
  state: State,
  machine: string,
  command: readonly string[],
): Promise<Blob> {
  const child = await spawnOn(services, state, machine, command);
  child.stdin.end();
  const ended = succeeded(child, `the snapshot on ${machine}`).then(
    () => undefined,
    (error: unknown) => error,
  );
  const blobs = services.deps.clusterFiles.blobsOf(state.cluster.uuid);
  const blob = await blobs.addStream(child.stdout.pipe(new PassThrough())).catch((error: unknown) => {
    child.kill();
    throw error;
  });
  const failure = await ended;
  if (!failure) return blob;
  await discardSnapshot(services, state, blob);
  throw failure;
}

/** A member that is not active may still give one, as etcd does at its quota, and that is when a backup matters most. */
export async function takeSnapshot(services: SnapshotNeeds, state: State): Promise<Snapshot> {
  const { name, spec } = state.cluster;
  const { backup } = requireEngine(spec);
  await services.statuses.awaitAgents(state);
  const { applications } = await services.statuses.of(state);
  const units = applications.find((each) => each.name === backup.application(spec))?.units ?? [];
  const failures: string[] = [];
  for (const unit of units.toSorted((a, b) => Number(isHealthy(b)) - Number(isHealthy(a)))) {
    try {
      const blob = await outputOf(services, state, unit.machine, backup.command);
      if (isHealthy(unit)) return { blob };
      const doubt = `The snapshot is from ${unit.machine}, where ${unit.name} was not active, so it may lack the last writes.`;
      return { blob, doubt };
    } catch (error) {
      failures.push(messageOf(error));
    }
  }
  throw new KeelsonError(
    "failed",
    [`no machine of ${name} can give a snapshot`, ...failures].join("; "),
    `See \`keelson why ${name}\`.`,
  );
}

/** Takes a snapshot that was saved earlier, from `MACHINE:PATH`. It needs nothing there to be running. */
export async function readSnapshot(services: SnapshotNeeds, state: State, place: string): Promise<Snapshot> {
  const { spec } = state.cluster;
  const { readCommand } = requireEngine(spec).backup;
  if (!readCommand) throw new KeelsonError("invalid", `a ${spec.engine} cluster keeps no snapshots on its machines`);
  const [, machine, path] = /^([^:]+):(\/[^\0]*)$/.exec(place) ?? [];
  if (!machine || !path)
    throw new KeelsonError(
      "invalid",
      `${quote(place)} does not name a snapshot`,
      "Give a machine and a path, such as control-0:/var/lib/etcd/snapshots/NAME.db.",
    );
  return {
    blob: await outputOf(services, state, machine, readCommand(path)),
    doubt: `The snapshot is ${place}, so it lacks whatever was written after that was saved.`,
  };
}
