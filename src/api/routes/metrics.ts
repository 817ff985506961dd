/** Prometheus's text format. Label values are Keelson's own names, which need no escaping. */
import type { Services } from "../../controller/services.ts";
import type { BackupSummary } from "../../model/backup/schedule.ts";
import type { State } from "../../model/state/state.ts";
import type { ClusterCondition } from "../../model/status/status.ts";

type Labels = Readonly<Record<string, string>>;

interface Sample {
  readonly labels?: Labels;
  readonly value: number;
}

const conditions: readonly ClusterCondition[] = ["ready", "converging", "degraded", "failed", "dying", "stopped"];

function family(name: string, help: string, samples: readonly Sample[]): string {
  const lines = samples.map(({ labels = {}, value }) => {
    const pairs = Object.entries(labels).map(([key, text]) => `${key}=${JSON.stringify(text)}`);
    return `${name}${pairs.length > 0 ? `{${pairs.join(",")}}` : ""} ${value}\n`;
  });
  return `# HELP ${name} ${help}\n# TYPE ${name} ${name.endsWith("_total") ? "counter" : "gauge"}\n${lines.join("")}`;
}

/** Returns one sample for each distinct set of labels, whose value is how often that set occurs. */
function counted(occurrences: readonly Labels[]): Sample[] {
  const counts = new Map<string, Sample>();
  for (const labels of occurrences) {
    const key = JSON.stringify(labels);
    counts.set(key, { labels, value: (counts.get(key)?.value ?? 0) + 1 });
  }
  return [...counts.values()];
}

/** Where there has been no good backup the time is 0, so that an alert on its age fires. */
function backupFamilies(
  prefix: string,
  scheduled: readonly { labels?: Labels; summary: BackupSummary }[],
  now: number,
) {
  const samples = (read: (summary: BackupSummary) => number | undefined): Sample[] =>
    scheduled.flatMap(({ labels, summary }) => [read(summary) ?? []].flat().map((value) => ({ labels, value })));
  const takenAt = ({ last }: BackupSummary): number => (last ? Date.parse(last.at) / 1000 : 0);
  return [
    family(`${prefix}_last_success_timestamp_seconds`, "When the last good backup was taken.", samples(takenAt)),
    family(
      `${prefix}_age_seconds`,
      "The age of the last good backup.",
      samples((summary) => (summary.last ? Math.round(now / 1000 - takenAt(summary)) : undefined)),
    ),
    family(
      `${prefix}_missed`,
      "1 while a backup that was due has not been made.",
      samples(({ failure }) => Number(failure !== null)),
    ),
  ];
}

export async function renderMetrics(
  { deps, agents, statuses, ownBackups }: Services,
  states: readonly State[],
  isSuperuser: boolean,
): Promise<string> {
  const own = isSuperuser ? await ownBackups.summary() : undefined;
  const clusters = await Promise.all(states.map((state) => statuses.of(state)));
  const { user, system } = process.cpuUsage();
  return [
    family("keelson_info", "The controller's version.", [{ labels: { version: deps.identity.version }, value: 1 }]),
    family(
      "keelson_cluster_state",
      "1 for the state that a cluster is in.",
      clusters.flatMap(({ name: cluster, state: actual }) =>
        conditions.map((state): Sample => ({ labels: { cluster, state }, value: Number(state === actual) })),
      ),
    ),
    family(
      "keelson_machines",
      "Machines, by group and state.",
      counted(
        clusters.flatMap(({ name: cluster, machines }) =>
          machines.map(({ nodeGroup: group, state }) => ({ cluster, group, state })),
        ),
      ),
    ),
    family(
      "keelson_units",
      "Units, by application and status.",
      counted(
        clusters.flatMap(({ name: cluster, applications }) =>
          applications.flatMap(({ name: application, units }) =>
            units.map(({ status }) => ({ cluster, application, status })),
          ),
        ),
      ),
    ),
    family(
      "keelson_certificate_expiry_timestamp_seconds",
      "When a cluster's first certificate expires.",
      clusters.flatMap(({ name: cluster, nearestExpiry: expiry }): Sample[] =>
        expiry ? [{ labels: { cluster }, value: Date.parse(expiry.at) / 1000 }] : [],
      ),
    ),
    ...backupFamilies(
      "keelson_backup",
      // A stopped cluster's backups grow old on purpose, which must set off no alert.
      clusters.flatMap(({ name: cluster, backups: summary, pause }) =>
        summary && !pause ? [{ labels: { cluster }, summary }] : [],
      ),
      deps.clock.now(),
    ),
    ...(own ? backupFamilies("keelson_controller_backup", [{ summary: own }], deps.clock.now()) : []),
    family("keelson_agents_connected", "Agents and operators that are connected.", [{ value: agents.connected }]),
    family("keelson_store_transactions_total", "The store's revision.", [{ value: deps.store.revision }]),
    family("process_resident_memory_bytes", "The controller's memory.", [{ value: process.memoryUsage.rss() }]),
    family("process_cpu_seconds_total", "The controller's processor time.", [{ value: (user + system) / 1e6 }]),
  ].join("");
}
