/** What the agent and a charm's own process say to each other. */

import { KeelsonError } from "../../basics/errors.ts";
import { bytesOf, inMebibytes } from "../../model/state/budgets.ts";
import type { Commit } from "../../model/views/view.ts";
import { maxRequestBytes } from "../../rpc/envelope.ts";
import type { Turn, TurnResult } from "../driver.ts";

export type Question =
  | { readonly type: "commit"; readonly commit: Commit }
  | { readonly type: "sign"; readonly profile: string; readonly publicKey: string };

export type FromCharm =
  | (Question & { readonly id: number })
  | { readonly type: "done"; readonly result: TurnResult }
  | { readonly type: "failed"; readonly message: string }
  | { readonly type: "wake" | "alive" };

export type ToCharm =
  | ({ readonly type: "pass" } & Pick<Turn, "unit" | "surroundings" | "afresh">)
  | { readonly type: "answer"; readonly id: number; readonly value?: unknown; readonly error?: string };

/** What the envelope around a commit needs, with room to spare. */
const envelopeBytes = 1024;

/** The controller hangs up on a larger request, and that connection also serves the machine's other units. */
export function sendable(commit: Commit): Commit {
  if (bytesOf(commit) + envelopeBytes <= maxRequestBytes) return commit;
  throw new KeelsonError("invalid", `a charm may write at most ${inMebibytes(maxRequestBytes)} in one hook or pass`);
}
