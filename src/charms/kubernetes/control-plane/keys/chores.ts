/** A chore is work that the controller orders through the ledger, and that the leader does once for each order. */
import type { Data } from "../../../../sdk/index.ts";

/** They are done in this order. */
const chores = ["trust", "secrets", "workloads"] as const;
export type Chore = (typeof chores)[number];

export const orderField = (chore: Chore): string => `chore/${chore}`;
export const doneField = (chore: Chore): string => `chore-done/${chore}`;

/** Orders are numbered, so a leader that is finishing an earlier one does not answer for this one. */
export function orderOf(chore: Chore, ledger: Data): Data {
  return { [orderField(chore)]: `${Number(ledger[orderField(chore)] ?? 0) + 1}` };
}

export const choresLeftIn = (ledger: Data): Chore[] =>
  chores.filter((chore) => ledger[orderField(chore)] !== ledger[doneField(chore)]);
