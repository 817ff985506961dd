/** Turns a spec into what the installer is told, and checks what the schema cannot. */
import { parseDuration, sha256 } from "../../sdk/index.ts";
import type { Spec, SpecProblem } from "../../spec/spec.ts";
import type { InstallerSettings, WantedRelease } from "./settings.ts";

const defaultTimeout = 300_000;
/** A longer text is found by its lines, or else by the controller, so that the settings do not hold it twice. */
const longestHidden = 16 * 1024;

export function chartProblems({ charts = {} }: Spec): SpecProblem[] {
  return Object.entries(charts).flatMap(([name, { chart, repository, version }]) => {
    if (repository !== undefined && !/^\w[\w.-]*$/.test(chart))
      return [{ path: ["charts", name, "chart"], message: "with `repository`, this is only the chart's name." }];
    if (version !== undefined && repository === undefined && !chart.startsWith("oci://")) {
      const message = "is only for a chart from a `repository` or from oci://. This one has its own in Chart.yaml.";
      return [{ path: ["charts", name, "version"], message }];
    }
    return [];
  });
}

/** The keys are sorted, so that another order in the file is no upgrade. */
function sortedKeys(_: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1)));
}

function releasesOf({ charts = {}, contents }: Spec): WantedRelease[] {
  return Object.entries(charts).flatMap(([name, { namespace, values = {}, timeout = "", adopt = false }]) => {
    const chart = contents?.charts[name];
    const order = contents?.orders?.charts[name];
    if (!chart || !order) return [];
    const inputs = sha256(JSON.stringify([chart.digest, values], sortedKeys)).slice(0, 32);
    const milliseconds = parseDuration(timeout) ?? defaultTimeout;
    return [{ name, namespace, chart, values, inputs, order, timeout: milliseconds, adopt }];
  });
}

function textsIn(value: unknown): string[] {
  if (typeof value === "object" && value !== null) return Object.values(value).flatMap(textsIn);
  return typeof value === "string" ? [value, ...value.split("\n").map((line) => line.trim())] : [];
}

/** As in the controller's own mask, a short text is passed over, and so is a longer one that is only a part of a file. */
function hiddenIn(spec: Spec): string[] {
  const texts = (spec.origins ?? [])
    .filter(({ path }) => path[0] === "charts")
    .flatMap(({ path }) => {
      const value = path.reduce((outer: unknown, key) => Object(outer)[key], spec);
      return textsIn(value).filter((text) => text.length >= (text === value ? 4 : 8) && text.length <= longestHidden);
    });
  return [...new Set(texts)];
}

export function installerConfig(spec: Spec): { "installer-settings": string } {
  const settings: InstallerSettings = {
    releases: releasesOf(spec),
    manifests: spec.contents?.manifests,
    erase: spec.contents?.orders?.erase ?? {},
    hidden: hiddenIn(spec),
  };
  return { "installer-settings": JSON.stringify(settings, sortedKeys) };
}
