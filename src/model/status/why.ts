import type { ApplicationSummary, ClusterStatus, UnitSummary, UpgradeSummary } from "./status.ts";
import { hasOwnTrouble, isHealthy, isUnderWay } from "./status.ts";

/** Something that is in the way, with everything that waits on it. */
export interface Cause {
  /** The cluster, one of the controller's workers, a machine or a unit. */
  readonly subject: string;
  readonly state: string;
  readonly message: string;
  readonly hint: string;
  readonly since: string | null;
  readonly detail: readonly string[];
  readonly blocks: readonly Cause[];
}

type Node = Cause & { blocks: Cause[] };

const severity = (state: string): number => (["failed", "blocked"].includes(state) ? 0 : state === "error" ? 1 : 2);

function causeOfUpgrade(subject: string, { stage, message, hint, remaining }: UpgradeSummary): Cause {
  const state = stage === "failed" || stage === "waiting" ? stage : "upgrading";
  return { subject, state, message, hint, since: null, detail: remaining.map((step) => `then ${step}`), blocks: [] };
}

/** While a cluster is stopped on purpose, nothing else about it is news. */
function causeOfStop({ name, pause, message: trouble }: ClusterStatus): Cause | undefined {
  if (!pause || pause.stage === "starting") return;
  const common = { subject: name, state: pause.stage, since: pause.since, detail: [], blocks: [] };
  return pause.stage === "stopping"
    ? { ...common, message: trouble || "its services and pods are being given time to end", hint: "" }
    : {
        ...common,
        message: `its machines are ${pause.frozen ? "frozen" : "off"}, and keep their data`,
        hint: `Run \`keelson start ${name}\`.`,
      };
}

/** Follows each wait to its root. The worst causes come first. */
export function explain(status: ClusterStatus): Cause[] {
  const stop = causeOfStop(status);
  if (stop) return [stop];
  const roots: Cause[] = [];
  const cluster: Node | undefined = status.message
    ? {
        subject: status.name,
        state: status.state,
        message: status.message,
        hint: "",
        since: null,
        detail: [],
        blocks: [],
      }
    : undefined;
  if (cluster) roots.push(cluster);
  if (status.restore && isUnderWay(status.restore)) {
    const { message, hint, since } = status.restore;
    roots.push({ subject: status.name, state: "restoring", message, hint, since, detail: [], blocks: [] });
  }
  if (status.upgrade) roots.push(causeOfUpgrade(status.name, status.upgrade));
  if (status.rotation) {
    const { message, hint, since } = status.rotation;
    roots.push({ subject: status.name, state: "replacing", message, hint, since, detail: [], blocks: [] });
  }
  for (const { name, message, hint, since } of status.failingWorkers ?? [])
    roots.push({
      subject: `the controller's ${name} worker`,
      state: "error",
      message,
      hint,
      since,
      detail: [],
      blocks: [],
    });

  const machines = new Map<string, Node>();
  for (const { name, state, message, hint, since } of status.machines) {
    if (state === "running" || (state === "removing" && status.state !== "dying")) continue;
    const cause = { subject: name, state, message, hint, since, detail: [], blocks: [] };
    machines.set(name, cause);
    (state === "pending" && cluster ? cluster.blocks : roots).push(cause);
  }

  // A unit that is well, on a machine that is there, neither waits nor keeps another waiting.
  const troubledIn = ({ units }: ApplicationSummary): UnitSummary[] =>
    units.filter((unit) => !isHealthy(unit) || machines.has(unit.machine));
  const units = new Map(status.applications.flatMap(troubledIn).map((unit) => [unit.name, unit]));
  const causes = new Map<string, Node>();
  const visiting = new Set<string>();
  const visit = (unit: UnitSummary): Node | undefined => {
    // What a unit last said is not news once its machine is away.
    const known = machines.get(unit.machine) ?? causes.get(unit.name);
    if (known || isHealthy(unit) || visiting.has(unit.name)) return known;
    visiting.add(unit.name);
    let parent: Node | undefined;
    for (const other of unit.waitingOn.flatMap((name) => units.get(name) ?? [])) parent ??= visit(other);
    const { name: subject, status: state, message, since, detail } = unit;
    const hint = unit.hint || `See \`keelson logs ${status.name} ${subject}\`.`;
    const cause = { subject, state, message, hint, since, detail, blocks: [] };
    causes.set(subject, cause);
    (parent?.blocks ?? roots).push(cause);
    return cause;
  };
  // Where a node and an add-on wait on each other, the one that is visited last becomes the cause, and that is the add-on.
  const groups = status.applications.filter(({ name }) => status.nodeGroups.some((group) => group.name === name));
  for (const unit of [...groups.flatMap(troubledIn), ...units.values()]) if (unit.status !== "terminated") visit(unit);
  for (const { name, status: state, message, since } of status.applications.filter(hasOwnTrouble)) {
    const hint = `Its charm says so. See \`keelson logs ${status.name} ${name}\`.`;
    roots.push({ subject: name, state, message, hint, since, detail: [], blocks: [] });
  }
  return roots.sort((a, b) => severity(a.state) - severity(b.state));
}
