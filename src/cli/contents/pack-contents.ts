/** Packs all that a cluster file's `charts` and `manifests` name into its spec. */

import { Artifacts, settingsFromEnvironment } from "../../artifacts/artifacts.ts";
import { hostArchitecture } from "../../artifacts/catalog.ts";
import { KeelsonError } from "../../basics/errors.ts";
import { addonSources } from "../../engines/programs.ts";
import { pinnedHelm } from "../../releases/releases.ts";
import { maxRequestBytes } from "../../rpc/envelope.ts";
import { contentLimits, type PackedChart } from "../../spec/contents.ts";
import type { Spec, SpecProblem } from "../../spec/spec.ts";
import { pack } from "../../system/packed.ts";
import type { ClusterFile } from "../input/cluster-file.ts";
import { bundleDirectory } from "../installation.ts";
import { Progress } from "../output/progress.ts";
import { obtainChart } from "./chart-sources.ts";
import { problemAt, readLocalContents } from "./local-contents.ts";

/** This leaves room in a request for what comes with the spec. */
const mostSpecBytes = maxRequestBytes - 256 * 1024;

async function fetchHelm(): Promise<string> {
  // The artifacts are Linux programs, and a command for a remote controller may run elsewhere.
  if (process.platform !== "linux") return "helm";
  const artifacts = new Artifacts(settingsFromEnvironment(bundleDirectory), addonSources);
  const progress = new Progress();
  const reporter = { signal: new AbortController().signal, report: (activity: string) => progress.report(activity) };
  const blobs = await artifacts
    .fetch([`helm@${pinnedHelm}`], hostArchitecture(), reporter)
    .finally(() => progress.stop());
  const [path = ""] = [...blobs.values()].map(({ sha256 }) => artifacts.blobs.pathOf(sha256));
  return path;
}

export async function packContents(file: ClusterFile): Promise<Spec> {
  const { spec, whole, refusal } = file;
  const objects = readLocalContents(file);
  const manifests = spec.manifests && pack(objects);
  const problems: SpecProblem[] = [];
  const charts: Record<string, PackedChart> = {};
  let helm: Promise<string> | undefined;
  const surroundings = { registries: spec.registries, whole, helm: () => (helm ??= fetchHelm()) };
  for (const [name, chart] of Object.entries(spec.charts ?? {})) {
    try {
      charts[name] = await obtainChart(surroundings, chart);
    } catch (error) {
      // It is no fault of the file's if Helm itself cannot be had.
      await helm;
      problems.push(problemAt(["charts", name, "chart"], error));
    }
  }
  if (problems.length > 0) throw refusal(problems);

  const packed = { ...spec, contents: { charts, manifests } };
  const archives = [manifests ?? "", ...Object.values(charts).map(({ archive }) => archive)];
  const bytes = archives.reduce((sum, archive) => sum + Buffer.byteLength(archive, "base64"), 0);
  if (bytes > contentLimits.packed) {
    const message = `the charts and manifests are ${Math.ceil(bytes / 1024)} KiB when packed, and may be ${contentLimits.packed / 1024} KiB in all. Install the largest with helm or kubectl.`;
    throw refusal([{ path: [spec.charts ? "charts" : "manifests"], message }]);
  }
  if (Buffer.byteLength(JSON.stringify(packed)) > mostSpecBytes)
    throw new KeelsonError(
      "invalid",
      "the cluster file is too large, with its references, charts and manifests together",
    );
  return packed;
}
