/** Plans a restore in place, and stores it once it is confirmed. The worker does all that follows. */
import { KeelsonError } from "../../basics/errors.ts";
import { restoreArtifact } from "../../charms/machine/restore.ts";
import { requireEngine } from "../../engines/index.ts";
import { demand, rootLevel } from "../../model/access/access.ts";
import { refuseIfHalted } from "../../model/plan/pause.ts";
import type { Change, Plan } from "../../model/plan/plan.ts";
import type { Blob } from "../../model/state/entities.ts";
import { restoreUnderWay } from "../../model/state/restore.ts";
import type { Draft, State } from "../../model/state/state.ts";
import { controlGroupOf } from "../../spec/rules.ts";
import type { Spec } from "../../spec/spec.ts";
import type { Agents } from "../agents/agents.ts";
import type { Dependencies } from "../dependencies.ts";
import type { Clusters } from "../edits/clusters.ts";
import type { Request } from "../edits/request.ts";
import type { Statuses } from "../status/statuses.ts";
import { secretsMemo } from "./advance.ts";
import { anotherClusters, isOwnBackup, type Source } from "./sources.ts";

export interface BlobNeeds {
  readonly deps: Pick<Dependencies, "clusterFiles">;
}

interface RequestNeeds extends BlobNeeds {
  readonly agents: Pick<Agents, "presenceOf">;
  readonly clusters: Pick<Clusters, "change">;
  readonly statuses: Pick<Statuses, "awaitAgents">;
}

/** Removes a snapshot from the cluster's files, unless its machines may still ask for it. */
export async function discardUnused({ deps }: BlobNeeds, state: State, blob: Blob | undefined): Promise<void> {
  if (blob && state.exists && !state.all("artifact").some((artifact) => artifact.blob?.sha256 === blob.sha256))
    await deps.clusterFiles.blobsOf(state.cluster.uuid).remove(blob);
}

/** The same command again only waits. A restore whose founder has gone after loading cannot go on, so it starts over. */
function isBeingRestored(state: State, { name, header }: Source): boolean {
  const restore = restoreUnderWay(state.cluster);
  if (restore?.source !== name) return false;
  if (header && header.snapshot.sha256 !== state.get("artifact", restoreArtifact)?.blob?.sha256) return false;
  const founder = state.get("machine", restore.founder ?? "");
  return restore.stage !== "joining" || (founder?.life === "alive" && founder.lostAt === undefined);
}

/** The controller's record of an application does not go back, and the objects that its operator has made do. */
function applicationsSince(state: State, { header }: Source): Change[] {
  if (!header) return [];
  const then = Object.keys((header.spec as Partial<Spec> | undefined)?.applications ?? {});
  const deployed = state.all("application").filter(({ name, operated }) => operated && !then.includes(name));
  const removed = then.filter((name) => !state.get("application", name));
  const change = (name: string, detail: string): Change => ({ action: "change", kind: "application", name, detail });
  return [
    ...deployed.map(({ name }) => change(name, "it was deployed after the snapshot, so its pods are made again")),
    ...removed.map((name) =>
      change(name, "it was removed after the snapshot, so delete any pods of it that come back"),
    ),
  ];
}

function planRestore(state: State, source: Source, isConnected: (machine: string) => boolean): Change[] {
  const { name, life, spec } = state.cluster;
  const { backup, inPlace } = requireEngine(spec);
  if (life !== "alive") throw new KeelsonError("refused", `${name} is being removed`);
  refuseIfHalted(state.cluster);
  if (source.header && !isOwnBackup(state, source.header)) throw anotherClusters(state, source.name);
  inPlace.assureFits?.(state, source.header);
  if (isBeingRestored(state, source)) return [];

  const members = state.unitsOf(backup.application(spec)).filter((unit) => unit.life === "alive");
  const away = members
    .map(({ machine }) => machine)
    .filter((machine) => !isConnected(machine) || state.get("machine", machine)?.poweredOff);
  if (away.length === members.length)
    throw new KeelsonError(
      "refused",
      `no control plane of ${name} is there to restore on`,
      `\`keelson why ${name}\` says how to bring one back. If all are gone for good, run \`keelson down ${name}\`, and then \`keelson restore\` with a backup.`,
    );
  return [
    {
      action: "change",
      kind: "restore",
      name: source.name,
      detail: `${inPlace.subject} goes back to ${source.moment}`,
      confirm: "loses all that was written since",
    },
    { action: "change", kind: "restart", name: controlGroupOf(spec), detail: inPlace.disruption },
    ...applicationsSince(state, source),
    ...away.map(
      (machine): Change => ({
        action: "change",
        kind: "machine",
        name: machine,
        detail: "it is away, so it is left out, and joins afresh if it comes back",
      }),
    ),
  ];
}

/** A restore takes the place of one that is under way, since that may be the way out of it. */
function beginRestore(draft: Draft, source: Source, blob: Blob): void {
  const { spec, restore: last } = draft.cluster;
  const id = Math.max(draft.now, (last?.id ?? 0) + 1);
  const saved = restoreUnderWay(draft.cluster)?.saved;
  draft.update("cluster", "", { restore: { id, source: source.name, stage: "checking", since: draft.now, saved } });
  draft.put("memo", secretsMemo, { value: JSON.stringify(source.secrets ?? {}) });
  draft.put("artifact", restoreArtifact, { blob, application: requireEngine(spec).backup.application(spec) });
}

/** It closes the source. A snapshot that is damaged or another cluster's is refused here, before anything is stored. */
export async function requestRestore(
  services: RequestNeeds,
  state: State,
  request: Request,
  source: Source,
): Promise<Plan> {
  const { uuid, spec } = state.cluster;
  const { agents, clusters, deps, statuses } = services;
  const plan = (draft: Draft): Change[] =>
    planRestore(draft, source, (machine) => agents.presenceOf(uuid, machine).connected);
  try {
    // Whoever chooses the state chooses what runs on every machine.
    demand(request.levelOn(uuid), { level: rootLevel(spec), what: "A restore in place" });
    await statuses.awaitAgents(state);
    const shown = await clusters.change(uuid, { ...request, dryRun: true }, plan);
    if (request.dryRun || shown.changes.length === 0) return shown;
    const replaced = state.get("artifact", restoreArtifact)?.blob;
    const blob = await deps.clusterFiles.blobsOf(uuid).addStream(source.snapshot);
    try {
      return await clusters.change(uuid, request, (draft) => {
        const changes = plan(draft);
        if (changes.length > 0) beginRestore(draft, source, blob);
        return changes;
      });
    } finally {
      for (const each of [blob, replaced]) await discardUnused(services, state, each);
    }
  } finally {
    await source.close();
  }
}
