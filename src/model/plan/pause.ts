/** Stopping and starting a whole cluster. Each stage is stored, so a controller that was killed carries on from it. */
import { KeelsonError } from "../../basics/errors.ts";
import { engineTraits } from "../../engines/traits.ts";
import { mountsOf, providerTraits } from "../../providers/traits.ts";
import { formatMount, overlap } from "../../spec/sharing/mounts.ts";
import type { Spec } from "../../spec/spec.ts";
import type { Cluster } from "../state/entities.ts";
import type { Draft } from "../state/state.ts";

/** A cluster that is not ready this long after its start is `degraded`, as any other would be. */
export const startPatience = 180_000;

/** Its machines are off or on their way there. Nothing is to be done for it but to stop it. */
export function isHalted({ life, pause }: Cluster): boolean {
  return life === "alive" && (pause?.stage === "stopping" || pause?.stage === "stopped");
}

export const stoppedError = (name: string): KeelsonError =>
  new KeelsonError("refused", `${name} is stopped`, `Run \`keelson start ${name}\` first.`);

export function refuseIfHalted(cluster: Cluster): void {
  if (!isHalted(cluster)) return;
  const { name, pause } = cluster;
  if (pause?.restarts) throw new KeelsonError("refused", `${name} is restarting`, "Try again in a few seconds.");
  throw stoppedError(name);
}

function requireStoppable({ name, life, spec }: Cluster): void {
  if (life !== "alive") throw new KeelsonError("refused", `${name} is being removed`);
  if (!providerTraits(spec.provider.type).canStop) {
    const message = `only a local cluster can be stopped and started, and ${name}'s provider is ${spec.provider.type}`;
    throw new KeelsonError("refused", message);
  }
}

/**
 * The machines are frozen, unless they are to be powered off or their engine cannot bear that. A frozen cluster can still be
 * powered off. One that is off, or on its way there, has nothing left to freeze.
 */
export function requestStop(draft: Draft, powerOff: boolean): void {
  const { name, pause, spec } = draft.cluster;
  requireStoppable(draft.cluster);
  const freeze = !powerOff && engineTraits(spec.engine).bearsFreezing;
  const halted = isHalted(draft.cluster) ? pause : undefined;
  const isFrozen = freeze && (!halted || !!halted.isFrozen);
  if (halted && !halted.restarts && isFrozen === !!halted.isFrozen) return;
  draft.update("cluster", "", { pause: { stage: "stopping", since: draft.now, ...(isFrozen && { isFrozen }) } });
  draft.record(name, isFrozen ? "to be frozen" : "to be stopped");
}

function beginStart(draft: Draft): void {
  const { name, backups, pause } = draft.cluster;
  draft.update("cluster", "", {
    pause: { ...pause, stage: "starting", since: draft.now },
    // A backup that fell due meanwhile is made now, and has not been missed.
    backups: backups && (backups.failure ? backups : { ...backups, dueAt: Math.max(backups.dueAt, draft.now) }),
  });
  draft.record(name, "starting");
}

/** A stop that has begun is finished first, since it has left the machines without their agents. */
export function requestStart(draft: Draft): void {
  const { pause } = draft.cluster;
  requireStoppable(draft.cluster);
  if (pause?.stage === "stopping") draft.update("cluster", "", { pause: { ...pause, restarts: true } });
  if (pause?.stage === "stopped") beginStart(draft);
}

/**
 * Records that every machine is off or frozen, unless the other of the two has been asked for meanwhile. What the units
 * last said is from before that, so it is withdrawn.
 */
export function finishStop(draft: Draft, isFrozen: boolean): void {
  if (!draft.exists || !isHalted(draft.cluster)) return;
  const { name, pause } = draft.cluster;
  if (isFrozen !== !!pause?.isFrozen) return;
  const status = { kind: "waiting", message: "waiting for its machine to start" } as const;
  for (const unit of draft.all("unit"))
    if (!draft.isUserApplication(unit.application)) draft.update("report", unit.name, { status, since: draft.now });
  draft.update("cluster", "", { pause: { stage: "stopped", since: draft.now, ...(isFrozen && { isFrozen }) } });
  draft.record(name, isFrozen ? "frozen" : "stopped");
  if (pause?.restarts) beginStart(draft);
}

export function finishThaw(draft: Draft): void {
  const pause = draft.exists ? draft.cluster.pause : undefined;
  if (pause?.stage === "starting") draft.update("cluster", "", { pause: { stage: "starting", since: pause.since } });
}

export function finishStart(draft: Draft, isReady: boolean): void {
  if (!draft.exists || draft.cluster.pause?.stage !== "starting" || draft.cluster.pause.isFrozen) return;
  draft.update("cluster", "", { pause: undefined });
  if (isReady) draft.record(draft.cluster.name, "started");
}

/** A machine takes its mounts as it boots, and so does a pod. Returns whether this spec's need a restart, and begins it. */
export function restartForMounts(draft: Draft, wanted: Spec): boolean {
  const { spec } = draft.cluster;
  const listed = (of: Spec): string => JSON.stringify(mountsOf(of).map(formatMount).sort());
  if (listed(spec) === listed(wanted)) return false;
  // The machines would remove such a file only after their restart, and so from the user's folder.
  const files = Object.values(spec.nodeGroups).flatMap((group) => Object.keys(group.files ?? {}));
  const covered = files.find((file) => mountsOf(wanted).some(({ target }) => overlap(file, target)));
  if (covered) {
    const hint = "Take the file out with one `keelson up`, and add the mount with the next.";
    throw new KeelsonError("refused", `a new mount would cover ${covered}, which a node group has now`, hint);
  }
  draft.update("cluster", "", { pause: { stage: "stopping", since: draft.now, restarts: true } });
  return true;
}
