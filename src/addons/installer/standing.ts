/** How a chart or the manifests stand, and what that makes of the installer's own status. */
import type { Installation } from "../../model/state/installations.ts";
import { active, blocked, maintenance, type Status, waiting } from "../../sdk/index.ts";

export interface Standing extends Installation {
  readonly hint?: string;
  readonly detail?: readonly string[];
  /** Nothing is wrong with it, but it cannot go on until another has. */
  readonly isQueued?: boolean;
}

export type Verdict = Pick<Standing, "health" | "message" | "hint" | "detail" | "isQueued">;

export const healthy: Verdict = { health: "healthy", message: "" };

export const progressing = (what: string, hint?: string): Verdict => ({
  health: "progressing",
  message: `waiting for ${what}`,
  hint,
});

export const titleOf = ({ kind, name }: Standing): string => (kind === "chart" ? `chart ${name}` : name);

/** A program's error may quote a value as it is, as JSON or in base64. The agent's journal must not have it either. */
export function withoutValues(standing: Standing, hidden: readonly string[]): Standing {
  const forms = hidden
    .flatMap((text) => [text, JSON.stringify(text).slice(1, -1), Buffer.from(text).toString("base64")])
    .sort((a, b) => b.length - a.length);
  const clean = (text: string): string =>
    forms
      .reduce((rest, form) => rest.replaceAll(form, "[redacted]"), text)
      .replace(/\s+/g, " ")
      .slice(0, 1500);
  return { ...standing, message: clean(standing.message), detail: standing.detail?.map(clean) };
}

export interface Circumstances {
  readonly isHelmRunning: boolean;
  /** All has not been well yet since the file last changed, so a wait is no sign of ill health. */
  readonly isChanging: boolean;
  /** All was last well, or the file last changed, this many milliseconds ago. */
  readonly waited: number;
}

/** A user's workload says nothing of the machine, so every status is `healthy`, and holds up no machine's turn. */
export function statusOf(standings: readonly Standing[], { isHelmRunning, isChanging, waited }: Circumstances): Status {
  const waits = standings.filter(({ health, isQueued }) => health === "progressing" && !isQueued);
  // A workload may stay down for days, so a long wait is looked at less often.
  const interval = isHelmRunning ? Math.min(500 + waited / 60, 2000) : Math.min(1000 + waited / 30, 15_000);
  const retryIn = isHelmRunning || waits.length > 0 ? interval : undefined;
  const failed = standings.find(({ health }) => health === "failed");
  if (failed) {
    const { message, hint, detail } = failed;
    return blocked(`${titleOf(failed)}: ${message}`, { hint, detail, retryIn, healthy: true });
  }
  const [first = standings.find(({ health }) => health === "progressing"), ...others] = waits;
  if (!first) return active();
  const detail = [...(first.detail ?? []), ...others.map((each) => `${titleOf(each)}: ${each.message}`)];
  const what = `${titleOf(first)}: ${first.message.replace(/^waiting for /, "")}`;
  const options = { hint: first.hint, detail, retryIn: interval, healthy: true } as const;
  return isChanging ? maintenance(`waiting for ${what}`, options) : waiting(what, options);
}
