/**
 * Replaces a cluster's authorities and keys. Each phase is one transaction, and begins only when every machine has taken
 * in the one before. So whatever one machine presents, all others trust already, and after a crash the work carries on.
 */

import { isDeepStrictEqual } from "node:util";
import { KeelsonError } from "../../basics/errors.ts";
import { requireEngine } from "../../engines/index.ts";
import { credentialListOf, endCredentials } from "../../model/access/credentials.ts";
import type { Change } from "../../model/plan/plan.ts";
import {
  type ClusterAuthority,
  type Rotation,
  type RotationPhase,
  rotationPhases,
} from "../../model/state/authorities.ts";
import type { Authority } from "../../model/state/entities.ts";
import type { Draft, State } from "../../model/state/state.ts";
import { raiseWatermark } from "../../model/state/watermark.ts";
import type { Dependencies } from "../dependencies.ts";
import type { Statuses } from "../status/statuses.ts";
import { repeatOnChange, type SupervisedCluster, type Worker, write } from "../supervision/worker.ts";
import { rotate } from "./rotation.ts";

const interval = 5000;

interface RotationNeeds {
  readonly deps: Pick<Dependencies, "pki">;
  readonly statuses: Pick<Statuses, "isReadyAsItIs">;
}

function reviseAuthorities(draft: Draft, revise: (held: ClusterAuthority, name: string) => ClusterAuthority): void {
  for (const [name, held] of draft.entries("authority"))
    draft.put("authority", name, { ...revise(held, name), revision: (held.revision ?? 0) + 1 });
}

function enter(draft: Draft, phase: RotationPhase, lastOldCredential?: number): void {
  draft.update("cluster", "", { rotation: { phase, since: draft.now, lastOldCredential } });
  draft.record(draft.cluster.name, `replacing the authorities: ${rotationPhases[phase]}`);
}

/** Makes the new authorities and keys, and returns the edit that begins to trust them. */
export async function planRotation(
  { pki, clock }: Pick<Dependencies, "pki" | "clock">,
  state: State,
): Promise<(draft: Draft) => Change[]> {
  const { uuid, spec } = state.cluster;
  const { keys } = requireEngine(spec);
  const successors = new Map<string, Authority>();
  for (const [name, { revision = 0 }] of state.entries("authority")) {
    // OpenSSL finds an issuer by its name, so the two differ.
    successors.set(name, await pki.createAuthority(`keelson ${name} ${uuid.slice(0, 8)} ${revision + 1}`, clock.now()));
  }
  const addKeys = await keys.prepare?.(pki, clock.now());
  return (draft) => {
    const { name, life, rotation, readyVersion } = draft.cluster;
    if (life !== "alive") throw new KeelsonError("refused", `${name} is being removed`);
    if (!readyVersion)
      throw new KeelsonError("refused", `${name} has not been ready yet`, `See \`keelson why ${name}\`.`);
    if (rotation) return [];
    reviseAuthorities(draft, (held, each) => ({ ...held, next: successors.get(each) }));
    addKeys?.(draft);
    enter(draft, "trust");
    return keys.changes(draft);
  };
}

function advance(draft: Draft, { phase, lastOldCredential = credentialListOf(draft).lastId }: Rotation): void {
  const { name, spec } = draft.cluster;
  const { keys } = requireEngine(spec);
  const following = keys.phases[keys.phases.indexOf(phase) + 1];
  if (!following) {
    draft.update("cluster", "", { rotation: undefined });
    draft.record(name, "replaced the authorities");
    return;
  }
  // The first phase only adds trust, so the machines can still go back from that one.
  raiseWatermark(draft);
  enter(draft, following, lastOldCredential);
  if (following === "issue") {
    reviseAuthorities(draft, (held) => (held.next ? { ...held.next, retiring: held.certificate } : held));
    rotate(draft, "from the new authorities");
  }
  if (following === "drop") {
    reviseAuthorities(draft, ({ certificate, key }) => ({ certificate, key }));
    endCredentials(draft, ({ id }) => id <= lastOldCredential);
  }
  keys.enter?.(draft, following);
}

async function round(cluster: SupervisedCluster & RotationNeeds): Promise<void> {
  const { deps, state, statuses } = cluster;
  if (!state.exists || state.cluster.life !== "alive") return;
  const { rotation, spec } = state.cluster;
  if (!rotation || deps.clock.now() < (rotation.restsUntil ?? 0)) return;
  const { keys } = requireEngine(spec);
  // Readiness is judged on what is committed. A draft may hold changes of which no agent has been told yet.
  if (!statuses.isReadyAsItIs(state)) return;
  await write(cluster, (draft) => {
    if (!draft.exists || !isDeepStrictEqual(draft.cluster.rotation, rotation) || keys.areInUse?.(draft) === false)
      return;
    const rest = rotation.restsUntil ? undefined : keys.restAfter?.[rotation.phase];
    if (rest) draft.update("cluster", "", { rotation: { ...rotation, restsUntil: draft.now + rest } });
    else advance(draft, rotation);
  });
}

export const authorityRotation: Worker<RotationNeeds> = {
  name: "authority-rotation",
  run: (cluster, signal) => repeatOnChange(cluster, signal, interval, () => round(cluster)),
};
