import { KeelsonError } from "../../basics/errors.ts";
import { compareVersions } from "../../basics/versions.ts";

/** The minors that this release runs, each with the patch that a bare minor means. */
const patches: ReadonlyMap<string, string> = new Map([
  ["1.30", "1.30.3"],
  ["1.31", "1.31.4"],
  ["1.32", "1.32.3"],
  ["1.33", "1.33.4"],
  ["1.34", "1.34.3"],
]);
const minors = [...patches.keys()];

export const etcdVersion = "3.4.16";

const minorOf = (version: string): string => version.split(".").slice(0, 2).join(".");

/** Both ends are included. It counts, and does not look in the table, which a running cluster's minor may have left. */
function minorsBetween(from: string, to: string): string[] {
  const [major, first] = from.split(".");
  const steps = Number(to.split(".")[1]) - Number(first);
  return Array.from({ length: steps + 1 }, (_, step) => `${major}.${Number(first) + step}`);
}

export function versionProblem(version: string): string | undefined {
  return patches.has(minorOf(version))
    ? undefined
    : `Kubernetes ${version} is not supported. Choose from: ${minors.join(", ")}.`;
}

export interface Running {
  /** The highest version that any machine may be running, if any is. */
  readonly reached?: string;
  /** The version at which the whole cluster was last ready. */
  readonly settled?: string;
}

/** Leaving the version out, or naming only the minor that is running, never upgrades. */
export function resolveVersion(wanted: string | undefined, { reached, settled = reached }: Running = {}): string {
  if (reached && (wanted === undefined || wanted === minorOf(reached))) return reached;
  const target = wanted && wanted !== minorOf(wanted) ? wanted : (patches.get(wanted ?? minors.at(-1) ?? "") ?? "");
  if (!reached || !settled) return target;
  if (compareVersions(target, reached) < 0) {
    throw new KeelsonError(
      "refused",
      `Kubernetes cannot be downgraded from ${reached} to ${target}`,
      `Keep ${reached}, or restore a backup that was made at ${target}.`,
    );
  }
  if (minorOf(settled) !== minorOf(reached) && minorOf(target) !== minorOf(reached)) {
    throw new KeelsonError(
      "refused",
      `the upgrade from ${settled} to ${reached} has not finished`,
      `Finish it with version ${minorOf(reached)} first.`,
    );
  }
  const path = minorsBetween(reached, target);
  if (path.length > 2) {
    throw new KeelsonError(
      "refused",
      `an upgrade from ${reached} to ${target} would skip a minor version`,
      `Go one step at a time: ${path.join(" → ")}.`,
    );
  }
  return target;
}
