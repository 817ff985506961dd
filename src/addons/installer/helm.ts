/** Runs the `helm` program. A run outlasts the pass that starts it, so that later passes can say what it waits for. */

import { reasonIn } from "../../basics/helm-output.ts";
import type { Access } from "../../clients/kubernetes/client.ts";
import { kubeconfigFile } from "../../clients/kubernetes/kubeconfig.ts";
import type { ReleaseName } from "../../model/state/installations.ts";
import type { Host } from "../../sdk/index.ts";
import type { HelmStep } from "./next-step.ts";
import { labelsFor } from "./revisions.ts";
import type { WantedRelease } from "./settings.ts";

/** It is in memory, and holds a chart and a key only while Helm runs. */
const directory = "/run/keelson/helm";
const archivePath = `${directory}/chart.tgz`;
const kubeconfigPath = `${directory}/kubeconfig`;
const mostRevisions = 10;

export interface Task {
  readonly release: ReleaseName;
  readonly step: HelmStep;
  /** A release that has left the file has none. */
  readonly wanted?: WantedRelease;
}

export interface Run extends Task {
  readonly startedAt: number;
  /** This is set when Helm has ended. The error is empty if it succeeded. */
  ended?: { readonly error: string; readonly at: number };
  abort(): void;
}

function argumentsFor({ release: { name }, step, wanted }: Task): string[] {
  // Without these, a field that someone has edited with kubectl would fail every later upgrade.
  const applying = ["--server-side=true", "--force-conflicts"];
  const history = `--history-max=${mostRevisions}`;
  if (step.kind === "rollback") return ["rollback", name, `${step.to}`, ...applying, history];
  if (step.kind === "uninstall" || !wanted) return ["uninstall", name, "--ignore-not-found"];
  const own = step.kind === "install" ? ["--replace"] : ["--reset-values", history];
  const common = ["--values=-", "--wait=watcher", "--hide-notes", `--labels=${labelsFor(wanted, step.revision)}`];
  return [step.kind, name, archivePath, ...own, ...applying, ...common];
}

async function execute(host: Host, program: string, access: Access, task: Task, signal: AbortSignal): Promise<string> {
  const { release, step, wanted } = task;
  const timeout = wanted?.timeout ?? 300_000;
  const chart = step.kind === "install" || step.kind === "upgrade" ? wanted : undefined;
  const homes = ["HOME", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"].map((name) => `${name}=${directory}`);
  const common = [`--kubeconfig=${kubeconfigPath}`, `--namespace=${release.namespace}`, `--timeout=${timeout}ms`];
  try {
    await host.run(["install", "--directory", "--mode=700", directory]);
    await host.file({ ...kubeconfigFile("helm", access), path: kubeconfigPath });
    // A host writes only text.
    if (chart) await host.run(["sh", "-c", 'base64 -d > "$0"', archivePath], { input: chart.chart.archive });
    const { code, stderr } = await host.run(["env", ...homes, program, ...argumentsFor(task), ...common], {
      input: chart && JSON.stringify(chart.values),
      mayFail: true,
      // Helm's own limit is for each hook, and for the wait between them.
      timeout: 10 * timeout + 120_000,
      signal,
    });
    return code === 0 ? "" : reasonIn(stderr, code);
  } finally {
    await host.remove(directory);
  }
}

export function startHelm(host: Host, program: string, access: Access, task: Task): Run {
  const controller = new AbortController();
  const run: Run = { ...task, startedAt: host.now(), abort: () => controller.abort() };
  void execute(host, program, access, task, controller.signal)
    .catch((error: unknown) => (error instanceof Error ? error.message : String(error)))
    .then((error) => {
      run.ended = { error, at: host.now() };
    });
  return run;
}
