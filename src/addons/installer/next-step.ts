/** Decides what to do about one release, from its history alone. */
import type { Revision } from "./revisions.ts";
import type { WantedRelease } from "./settings.ts";

/** A failure that may pass by itself is tried this many times, so revisions do not pile up. */
export const mostTries = 4;
const pauseBetweenTries = 15_000;
/** A person's `helm` that has been pending for this long has been killed. */
const abandonedAfter = 30 * 60_000;

export type HelmStep =
  | { readonly kind: "install" | "upgrade"; readonly revision: number }
  | { readonly kind: "rollback"; readonly to: number }
  | { readonly kind: "uninstall" };

export type Step =
  | HelmStep
  | { readonly kind: "settled" | "foreign" | "modified" }
  /** With `busy`, someone else's `helm` is at work on it. */
  | { readonly kind: "unlock" | "busy"; readonly pending: Revision }
  | { readonly kind: "pause" | "failed"; readonly reason: string };

/** The API server, a webhook or a kind was not there yet. */
export const mayPass = (reason: string): boolean =>
  /failed calling webhook|connection (refused|reset|lost)|cluster unreachable|etcdserver:|no matches for kind|unable to handle the request|is being terminated|unexpected EOF/.test(
    reason,
  );

export const lastGood = (history: readonly Revision[]): Revision | undefined =>
  history.findLast(({ status }) => status === "deployed");

/** A rollback that fails leaves the revision before it as `superseded`, with its description. */
const hasFailed = ({ status, description }: Revision): boolean =>
  status === "failed" || /^(Upgrade|Release) "[^"]*" failed/.test(description);

const needsRollback = ({ isOwn, status, wasInterrupted }: Revision): boolean =>
  status === "failed" && (isOwn || wasInterrupted);

/** It must not be asked while this machine's own `helm` is at work on the release. */
export function nextStep(
  history: readonly Revision[],
  { inputs, order, adopt }: Pick<WantedRelease, "inputs" | "order" | "adopt">,
  now: number,
): Step {
  const last = history.at(-1);
  const revision = (last?.number ?? 0) + 1;
  if (!last || last.status === "uninstalled") return { kind: "install", revision };
  if (!adopt && !history.some((each) => each.inputs)) return { kind: "foreign" };
  if (last.status === "uninstalling") return { kind: "uninstall" };

  const previous = history.at(-2);
  const isOwnRollback = last.description.startsWith("Rollback") && previous !== undefined && needsRollback(previous);
  if (last.status.startsWith("pending-")) {
    const isAbandoned = last.isOwn || isOwnRollback || now - last.changedAt > abandonedAfter;
    return { kind: isAbandoned ? "unlock" : "busy", pending: last };
  }

  // Work that was interrupted is taken up where it was, unless the file has changed meanwhile.
  const good = lastGood(history);
  const isResumed = last.wasInterrupted && last.isOwn && last.inputs === inputs;
  if (good && needsRollback(last) && !isResumed) return { kind: "rollback", to: good.number };

  const tries = history.filter(
    (each) => each.isOwn && each.order === order.at && each.inputs === inputs && !each.wasInterrupted,
  );
  if (last === good && last.inputs === inputs) {
    if (tries.includes(last) || (!order.again && (last.isOwn || isOwnRollback))) return { kind: "settled" };
  }

  // A chart that has never been up needs its install hooks, which an upgrade would not run.
  const isFirst = history.every(({ status }) => status === "failed") && last.inputs === inputs;
  const attempt: Step = { kind: isFirst ? "install" : "upgrade", revision };
  const lastTry = tries.at(-1);
  if (!lastTry) return attempt;
  if (!hasFailed(lastTry)) return { kind: "modified" };
  const reason = lastTry.description;
  if (!mayPass(reason) || tries.length >= mostTries) return { kind: "failed", reason };
  return now - lastTry.changedAt < pauseBetweenTries ? { kind: "pause", reason } : attempt;
}
