/** An upgrade begins only when the programs of all its steps are in the cache, so no download can strand it half way. */
import { isDeepStrictEqual } from "node:util";
import { describeError } from "../../basics/errors.ts";
import { requireEngine } from "../../engines/index.ts";
import { architecturesOf, buildOf } from "../../model/state/builds.ts";
import type { Architecture, ComponentRecord, Fault } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import type { Dependencies } from "../dependencies.ts";
import type { Statuses } from "../status/statuses.ts";
import { type SupervisedCluster, write } from "../supervision/worker.ts";

/** A download that has failed is tried again after this long, or at the next `up`. */
const retryInterval = 300_000;
const task = "upgrade";

export interface DownloadNeeds {
  readonly deps: Pick<Dependencies, "artifacts">;
  readonly statuses: Pick<Statuses, "setActivity">;
}

/** Returns the programs that the steps ahead need and the cluster does not have yet. */
function programsAhead(state: State, { ahead }: ComponentRecord, architecture: Architecture): string[] {
  const { spec } = state.cluster;
  const ids = ahead.flatMap((running) => requireEngine(spec).expand(spec, { running, ahead: [] }).artifacts);
  return [...new Set(ids)].filter((id) => !buildOf(state.get("artifact", id), architecture));
}

export class Downloads {
  /** Each item is an architecture and an artifact's id. */
  private readonly fetched = new Set<string>();
  private retryAt = 0;

  constructor(private readonly cluster: SupervisedCluster & DownloadNeeds) {}

  /** Fetches what is missing, and returns whether all is there. A failure is stored as the record's fault. */
  async ensure(record: ComponentRecord, signal: AbortSignal): Promise<boolean> {
    const { uuid, state, deps, statuses } = this.cluster;
    if (record.fault && deps.clock.now() < this.retryAt) return false;
    try {
      for (const architecture of architecturesOf(state)) await this.fetch(record, architecture, signal);
    } catch (error) {
      if (signal.aborted) return false;
      this.retryAt = deps.clock.now() + retryInterval;
      const since = record.fault?.since ?? deps.clock.now();
      await this.setFault(record, { message: describeError(error), since, permanent: true });
      return false;
    } finally {
      statuses.setActivity(uuid, task, "");
    }
    if (record.fault) await this.setFault(record, undefined);
    return true;
  }

  private async fetch(record: ComponentRecord, architecture: Architecture, signal: AbortSignal): Promise<void> {
    const { uuid, state, deps, statuses } = this.cluster;
    const ids = programsAhead(state, record, architecture).filter((id) => !this.fetched.has(`${architecture} ${id}`));
    if (ids.length === 0) return;
    const report = (activity: string): void => statuses.setActivity(uuid, task, activity);
    await deps.artifacts.fetch(ids, architecture, { signal, report });
    for (const id of ids) this.fetched.add(`${architecture} ${id}`);
  }

  /** An `up` may have chosen other steps during the download, and then its outcome says nothing about them. */
  private setFault({ ahead }: ComponentRecord, fault: Fault | undefined): Promise<void> {
    return write(this.cluster, (draft) => {
      const record = draft.exists ? draft.cluster.components : undefined;
      if (!record || !isDeepStrictEqual(record.ahead, ahead)) return;
      if (draft.update("cluster", "", { components: { ...record, fault } }) && fault)
        draft.record(draft.cluster.name, `the upgrade cannot go on: ${fault.message}`, "error");
    });
  }
}
