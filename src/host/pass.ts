/** One run of a charm against one view. */

import { describeError } from "../basics/errors.ts";
import { type Holding, mostHoldings, type Survey } from "../model/safety.ts";
import { noCredentials } from "../model/state/credential-list.ts";
import type { UnitStatus } from "../model/state/entities.ts";
import type { Commit, RelationWrites, Surroundings, UnitView } from "../model/views/view.ts";
import type { Charm, Context, Log } from "../sdk/charm.ts";
import type { Host } from "../sdk/host.ts";
import { defaultsOf } from "../sdk/options.ts";
import { Relation } from "../sdk/relation.ts";
import { SecretBook } from "../sdk/secrets.ts";
import { NotReady, type Status, terminated, waiting } from "../sdk/status.ts";
import type { WorkloadSpec } from "../sdk/workload.ts";
import { createHost, type HostInputs, imageArtifact, type Machine } from "./host.ts";
import type { Watches } from "./watches.ts";

export interface PassInputs extends Pick<HostInputs, "sign" | "signal" | "trustsRecentLooks"> {
  readonly charm: Charm;
  readonly unit: UnitView;
  readonly surroundings: Surroundings;
  readonly machine: Machine;
  readonly watches: Watches;
  readonly memory: Map<string, unknown>;
  /** A user has asked for this pass. */
  readonly afresh?: boolean;
  /** Commits something ahead of the pass's end. */
  commit(commit: Commit): Promise<void>;
  /** Applies a Kubernetes charm's workload. Only a pass in an operator pod has this. */
  applyWorkload?(host: Host, unit: UnitView, spec: WorkloadSpec): Promise<Status>;
}

export interface Outcome {
  readonly commit: Commit & { readonly status: UnitStatus };
  readonly retryIn?: number;
}

class PermitWanted extends NotReady {
  constructor(
    purpose: string,
    readonly broken: boolean,
  ) {
    super(waiting(`its turn to ${purpose}`, { retryIn: 5000 }));
  }
}

export const clip = (text: string): string => text.slice(0, 2000);
export const clipAll = (lines: Iterable<string>): string[] => [...lines].slice(0, 100).map(clip);

function toWire({ kind, on, since, message, hint, detail }: Status): UnitStatus {
  return { kind, on, since, message: clip(message), hint: hint && clip(hint), detail: detail && clipAll(detail) };
}

/** What a status says of the unit's own workload. Waiting for others and routine work say nothing. */
function healthOf(status: Status, wanted: PermitWanted | undefined): boolean | undefined {
  if (wanted) return wanted.broken ? false : undefined;
  if (status.kind === "active" || status.healthy) return true;
  return status.on || status.kind === "maintenance" || status.kind === "terminated" ? undefined : false;
}

/** A charm's context, and what the charm has done through it so far. */
interface Pass {
  readonly context: Context;
  /** The relation data and secrets that it has written. */
  writes(): Commit;
  /** The other parts of the unit's report. */
  observations(): Pick<Commit, "flags" | "warnings" | "services" | "holdings" | "installations" | "boot" | "events">;
}

function begin(inputs: PassInputs): Pass {
  const { charm, unit, surroundings } = inputs;
  const warnings = new Set<string>();
  const services = new Set<string>();
  const events: string[] = [];
  let holdings: readonly Holding[] | undefined;
  let installations: Commit["installations"];
  const { reboot } = surroundings;
  let boot: Commit["boot"];
  const log: Log = { warn: (message) => void warnings.add(message), event: (message) => void events.push(message) };
  const leader = unit.term !== undefined;
  const relations = Object.entries(unit.relations).map(([id, view]) => ({
    endpoint: view.endpoint,
    relation: new Relation(id, view, leader),
  }));
  const bound = Object.entries(charm.endpoints).map(([name, definition]) => {
    const own = relations.filter(({ endpoint }) => endpoint === name).map(({ relation }) => relation);
    return { name, definition, api: definition.bind({ name, relations: own, leads: leader, log }) };
  });
  const secrets = new SecretBook(unit);
  const writes = (): Pick<Commit, "unit" | "term" | "relations" | "secrets"> => {
    const entries = relations.flatMap(({ relation }): [string, RelationWrites][] => {
      const written = relation.writes();
      return written ? [[relation.id, written]] : [];
    });
    return { unit: unit.name, term: unit.term, relations: Object.fromEntries(entries), secrets: secrets.writes() };
  };
  const hasJoined = Object.values(unit.relations).every(({ ownData }) => "private-address" in ownData);
  const hasWrites = (): boolean =>
    !hasJoined || !!secrets.writes() || relations.some(({ relation }) => relation.writes());

  const host = createHost({
    services,
    event: log.event,
    progress: (status) => inputs.commit({ unit: unit.name, status: toWire(status) }),
    permit(purpose, broken) {
      if (!unit.permitted) throw new PermitWanted(purpose, broken);
    },
    ...inputs,
  });
  const images = Object.values(surroundings.images).sort((a, b) => a.order - b.order);
  const context: Context = {
    cluster: {
      name: surroundings.cluster,
      uuid: surroundings.clusterUuid,
      users: unit.users ?? {},
      endedCredentials: unit.endedCredentials ?? noCredentials.ended,
      epoch: surroundings.epoch,
      generation: surroundings.generation ?? 0,
      restore: surroundings.restore,
      images: images.map(({ blob, ...image }) => ({ ...image, artifact: imageArtifact(blob.sha256) })),
      confirmedLosses: surroundings.confirmedLosses ?? [],
      restoredVolumes: unit.restoredVolumes ?? {},
    },
    unit: {
      name: unit.name,
      application: unit.application,
      machine: surroundings.machine,
      leader,
      dying: unit.life !== "alive",
    },
    config: { ...defaultsOf(charm.options), ...unit.config },
    endpoints: Object.fromEntries(bound.map(({ name, api }) => [name, api])),
    host,
    workload: {
      scale: unit.guest?.workload?.scale ?? 0,
      baseImage: unit.guest?.workload?.baseImage ?? "",
      async apply(spec) {
        if (!charm.platform || !inputs.applyWorkload) throw new Error('a workload needs `platform: "kubernetes"`');
        return inputs.applyWorkload(host, unit, spec);
      },
    },
    secrets,
    log,
    memory: inputs.memory,
    afresh: inputs.afresh ?? false,
    reboot: reboot && {
      ...reboot,
      reportBoot(id) {
        boot = { serial: reboot.serial, id };
      },
    },
    holds(held) {
      holdings = held.slice(0, mostHoldings);
    },
    describes(all) {
      installations = all.map((each) => ({ ...each, message: clip(each.message) }));
    },
    flush: () => (hasWrites() ? inputs.commit(writes()) : Promise.resolve()),
  };
  return {
    context,
    writes: () => (hasWrites() ? writes() : { unit: unit.name }),
    observations: () => ({
      flags: bound.flatMap(({ definition, api }) => definition.flags?.(api) ?? []).sort(),
      warnings: clipAll(warnings),
      services: [...services].sort(),
      holdings,
      installations,
      boot,
      events: clipAll(events),
    }),
  };
}

/** Nothing that a survey writes or logs is committed. */
export async function runSurvey(inputs: PassInputs): Promise<Survey> {
  const { charm } = inputs;
  return charm.survey ? charm.survey(begin({ ...inputs, commit: async () => undefined }).context) : {};
}

export async function runPass(inputs: PassInputs): Promise<Outcome> {
  const { charm, unit } = inputs;
  const { context, writes, observations } = begin(inputs);
  let status: Status;
  let wanted: PermitWanted | undefined;
  try {
    status = await (context.unit.dying ? (charm.remove?.(context) ?? terminated()) : charm.reconcile(context));
  } catch (error) {
    if (error instanceof PermitWanted) wanted = error;
    status = error instanceof NotReady ? error.status : { kind: "error", message: describeError(error) };
  }
  inputs.watches.sweep();
  // The spreads come last, since V8 is twenty times slower to add fields to an object that begins with one.
  const commit = {
    status: toWire(status),
    healthy: healthOf(status, wanted),
    wantsPermit: wanted !== undefined,
    // A charm that threw may have written half of what it meant to.
    ...(status.kind === "error" ? { unit: unit.name } : writes()),
    ...observations(),
  };
  return { commit, retryIn: status.retryIn };
}
