/** One pass's work on the releases. One `helm` runs at a time, and a chart waits for those before it. */
import { type Access, type Kubernetes, pathOf } from "../../clients/kubernetes/client.ts";
import { type ReleaseName, releaseKey } from "../../model/state/installations.ts";
import { type Context, formatDuration } from "../../sdk/index.ts";
import { erasedWith, protectData } from "./data.ts";
import { type Health, healthOf } from "./health.ts";
import { type Run, startHelm, type Task } from "./helm.ts";
import { lastGood, mayPass, nextStep, type Step } from "./next-step.ts";
import { Releases, type Revision, type RevisionCache } from "./revisions.ts";
import { type InstallerSettings, namespaceObject, type WantedRelease } from "./settings.ts";
import { healthy, progressing, type Standing, type Verdict } from "./standing.ts";

/** A failure that may pass, and that made no revision, is tried again and again. It counts as a failure after this long. */
const patience = 45_000;
const pauseBetweenRuns = 3000;

/** What the leader remembers between passes. Without it, a run is made once more or a reason is shorter. */
export class ChartMemory {
  run?: Run;
  readonly revisions: RevisionCache = new Map();
  /** These hold each release's last failure, and the last thing that Helm was seen to wait for. */
  readonly failures = new Map<string, { task: string; error: string; at: number; since: number }>();
  readonly waits = new Map<string, { order: number; what: string }>();
}

const idOf = ({ step, wanted }: Task): string => JSON.stringify([step, wanted?.inputs, wanted?.order.at]);

function eventOf({ release, step, wanted }: Task): string {
  if (step.kind === "rollback") return `rolled chart ${release.name} back to revision ${step.to}`;
  if (step.kind === "uninstall") return `uninstalled chart ${release.name} from ${release.namespace}`;
  const verb = step.kind === "install" ? "installed" : "upgraded";
  return `${verb} chart ${release.name}: ${wanted?.chart.name} ${wanted?.chart.version}, revision ${step.revision}`;
}

export interface ChartInputs {
  readonly context: Pick<Context, "afresh" | "host" | "log">;
  readonly api: Kubernetes;
  readonly access: Access;
  readonly settings: InstallerSettings;
  readonly memory: ChartMemory;
  /** This is the artifact's id. */
  readonly helm: string;
}

export class Charts {
  /** The next chart may not start until this has come. */
  private obstacle?: string;

  private constructor(
    private readonly inputs: ChartInputs,
    private readonly releases: Releases,
  ) {}

  /** A run is taken in before the releases are read, so that they show all that it did. */
  static async read(inputs: ChartInputs): Promise<Charts> {
    const { context, api, settings, memory } = inputs;
    const { run } = memory;
    if (run?.ended) {
      const key = releaseKey(run.release);
      const { error, at } = run.ended;
      const before = memory.failures.get(key);
      const since = before?.task === idOf(run) ? before.since : at;
      if (error) memory.failures.set(key, { task: idOf(run), error, at, since });
      else {
        memory.failures.delete(key);
        context.log.event(eventOf(run));
      }
      memory.run = undefined;
    } else if (run?.wanted && "revision" in run.step) {
      // A corrected file does not wait for the mistake's timeout.
      const isWanted = settings.releases.some(
        (each) => releaseKey(each) === releaseKey(run.release) && each.inputs === run.wanted?.inputs,
      );
      if (!isWanted) run.abort();
    }
    return new Charts(inputs, await Releases.read(api, memory.revisions));
  }

  /** These are Keelson's releases that have left the file. */
  get departed(): ReleaseName[] {
    const wanted = new Set(this.inputs.settings.releases.map(releaseKey));
    return this.releases.managed.filter((release) => !wanted.has(releaseKey(release)));
  }

  /** Tells whether Helm has more to do, as far as `keep` saw. */
  get areDue(): boolean {
    return this.obstacle !== undefined;
  }

  /** Removals come first, since a new release may take an old one's objects. No chart starts while there is an `obstacle`. */
  async keep(obstacle: string | undefined): Promise<Standing[]> {
    const standings: Standing[] = [];
    for (const release of this.departed) standings.push(await this.remove(release));
    this.obstacle ??= obstacle;
    for (const wanted of this.inputs.settings.releases) standings.push(await this.install(wanted));
    return standings;
  }

  private async remove(release: ReleaseName): Promise<Standing> {
    const holds = erasedWith((await this.releases.historyOf(release)).at(-1));
    const confirmed = this.inputs.settings.erase[releaseKey(release)] ?? [];
    const unconfirmed = holds.filter((name) => !confirmed.includes(name));
    const verdict: Verdict =
      unconfirmed.length > 0
        ? {
            health: "failed",
            message: `it has left the file, and removing it would erase ${unconfirmed.join(", ")}`,
            hint: "Run `keelson up` to confirm that, or put the chart back in the file.",
          }
        : await this.perform({ release, step: { kind: "uninstall" } }, []);
    this.obstacle ??= `chart ${release.name} to be removed`;
    return { kind: "chart", ...release, addresses: [], holds, ...verdict };
  }

  private async install(wanted: WantedRelease): Promise<Standing> {
    const { context, api, memory } = this.inputs;
    const { name, namespace } = wanted;
    const history = await this.releases.historyOf(wanted);
    const run = memory.run && releaseKey(memory.run.release) === releaseKey(wanted) ? memory.run : undefined;
    const step = run?.step ?? nextStep(history, wanted, context.host.now());
    const base = { kind: "chart", name, namespace } as const;
    const last = history.at(-1);
    const good = step.kind === "foreign" ? undefined : lastGood(history);
    const isInFlight = run !== undefined && last?.status.startsWith("pending-");
    const health = await healthOf(api, (isInFlight ? last : good)?.objects ?? []);
    const verdict = run ? this.running(run, health) : await this.act(wanted, history, step, health);
    if (step.kind !== "settled" && step.kind !== "modified") this.obstacle ??= `chart ${name}`;
    const holds = step.kind === "foreign" ? [] : erasedWith(last);
    return {
      ...base,
      version: good?.chartVersion,
      revision: good?.number,
      addresses: health.addresses,
      ...(holds.length > 0 && { holds }),
      ...verdict,
    };
  }

  private running({ release, step, wanted }: Task, { wait }: Pick<Health, "wait"> = {}): Verdict {
    if (!wanted || !("revision" in step))
      return progressing(step.kind === "rollback" ? `Helm to go back to revision ${step.to}` : "Helm to uninstall it");
    const limit = `Helm gives up after ${formatDuration(wanted.timeout)}.`;
    if (!wait) {
      const hint = `See \`kubectl --namespace ${release.namespace} get jobs,pods,pvc\`. ${limit}`;
      return progressing(`Helm to ${step.kind} it`, hint);
    }
    this.inputs.memory.waits.set(releaseKey(release), { order: wanted.order.at, what: wait.what });
    return progressing(wait.what, `${wait.hint} ${limit}`);
  }

  private async act(wanted: WantedRelease, history: readonly Revision[], step: Step, health: Health): Promise<Verdict> {
    const { name, namespace } = wanted;
    const showHistory = `helm --namespace ${namespace} history ${name}`;
    switch (step.kind) {
      case "settled":
        if (health.missing[0]) return { health: "modified", message: `${health.missing[0]} has been deleted` };
        return health.wait ? progressing(health.wait.what, health.wait.hint) : healthy;
      case "modified":
        return { health: "modified", message: `someone else made its revision ${history.at(-1)?.number}` };
      case "foreign":
        return {
          health: "failed",
          message: `the namespace ${namespace} has a release of this name that Keelson did not install`,
          hint: "Give the chart `adopt: true` to take the release over, or give it another name.",
        };
      case "busy":
        return progressing(
          `someone else's helm, which has left it ${step.pending.status}`,
          `See \`${showHistory}\`. If that has been stopped, run \`helm --namespace ${namespace} rollback ${name}\`.`,
        );
      case "unlock":
        await this.releases.markInterrupted(wanted, step.pending.number);
        this.inputs.context.log.event(`marked revision ${step.pending.number} of chart ${name} as interrupted`);
        return progressing("Helm to take it up again");
      case "pause":
        return progressing(`another try (${step.reason})`);
      case "failed":
        return this.failed(wanted, history, step.reason);
      default:
        return this.perform({ release: { name, namespace }, step, wanted }, history);
    }
  }

  private failed(wanted: WantedRelease | undefined, history: readonly Revision[], reason: string): Verdict {
    const good = lastGood(history);
    if (!wanted) {
      const hint = "Mend the cause and run `keelson up`, or remove the release with `helm uninstall --no-hooks`.";
      return { health: "failed", message: `it could not be uninstalled: ${reason}`, hint };
    }
    const wait = this.inputs.memory.waits.get(releaseKey(wanted));
    const runs = good && good === history.at(-1) ? `The last good release runs on, as revision ${good.number}. ` : "";
    return {
      health: "failed",
      message: reason,
      hint: `${runs}Mend the cause and run \`keelson up\`, which tries again.`,
      detail: wait && wait.order === wanted.order.at ? [`Helm was waiting for ${wait.what}`] : [],
    };
  }

  /** Starts Helm, unless something is in the way or this very task has just failed. */
  private async perform(task: Task, history: readonly Revision[]): Promise<Verdict> {
    const { context, api, access, memory, helm } = this.inputs;
    const { host } = context;
    const { release, step, wanted } = task;
    if (memory.run && releaseKey(memory.run.release) === releaseKey(release)) return this.running(memory.run);
    // A rollback mends, so it waits for no other chart.
    const obstacle = (step.kind === "rollback" ? undefined : this.obstacle) ?? (memory.run && "Helm");
    if (obstacle) return { ...progressing(obstacle), isQueued: true };

    const failure = memory.failures.get(releaseKey(release));
    const known = failure?.task === idOf(task) && !(context.afresh && !wanted) ? failure : undefined;
    const isLasting = known && (!mayPass(known.error) || known.at - known.since >= patience);
    const verdict = known && (isLasting ? this.failed(wanted, history, known.error) : undefined);
    const isDue =
      !known || (mayPass(known.error) && host.now() - known.at >= (isLasting ? patience : pauseBetweenRuns));
    if (isDue) {
      const program = await host.artifact(helm);
      const namespace = namespaceObject(release.namespace);
      if (wanted && !(await api.get(pathOf(namespace)))) await api.create("/api/v1/namespaces", namespace);
      await protectData(api, [lastGood(history), history.at(-1)]);
      memory.run = startHelm(host, program, access, task);
    }
    return verdict ?? (known ? progressing(`another try (${known.error})`) : this.running(task));
  }
}
