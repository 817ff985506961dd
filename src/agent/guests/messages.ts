/** What the agent and a charm's own process say to each other. */
import type { Commit } from "../../model/view.ts";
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
  | ({ readonly type: "pass" } & Pick<Turn, "unit" | "surroundings">)
  | { readonly type: "answer"; readonly id: number; readonly value?: unknown; readonly error?: string };
