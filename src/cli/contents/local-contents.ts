/** Checks what a cluster file's `charts` and `manifests` name on this machine. It needs no Helm and no network. */
import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { describeError, KeelsonError } from "../../basics/errors.ts";
import type { Path } from "../../basics/yaml/source.ts";
import type { AnyObject } from "../../clients/kubernetes/objects.ts";
import { isLocal } from "../../spec/settings/charts.ts";
import type { SpecProblem } from "../../spec/spec.ts";
import type { ClusterFile } from "../input/cluster-file.ts";
import { fileError } from "../input/file.ts";
import { ManifestFiles } from "./manifest-files.ts";

/** Turns what was thrown about a field into a problem at its place in the file. */
export function problemAt(path: Path, error: unknown): SpecProblem {
  if (!(error instanceof KeelsonError)) throw error;
  return { path, message: error.hint ? describeError(error) : `${error.message}.` };
}

function checkChart(path: string, whole: string): void {
  try {
    if (statSync(whole).isFile() || existsSync(join(whole, "Chart.yaml"))) return;
  } catch (error) {
    const hint = "Paths are from the cluster file's directory. A chart in a repository needs `repository`.";
    throw fileError("read", path, error, hint);
  }
  throw new KeelsonError("invalid", `${path} is not a chart, since it has no Chart.yaml`);
}

/** Returns the manifests' objects, or throws one error that lists every path with a problem. */
export function readLocalContents({ spec, whole, refusal }: ClusterFile): AnyObject[] {
  const problems: SpecProblem[] = [];
  const attempt = (path: Path, read: () => void): void => {
    try {
      read();
    } catch (error) {
      problems.push(problemAt(path, error));
    }
  };
  for (const [name, chart] of Object.entries(spec.charts ?? {}))
    if (isLocal(chart)) attempt(["charts", name, "chart"], () => checkChart(chart.chart, whole(chart.chart)));
  const files = new ManifestFiles(whole);
  for (const [index, path] of (spec.manifests ?? []).entries()) attempt(["manifests", index], () => files.add(path));
  if (problems.length > 0) throw refusal(problems);
  return files.objects;
}
