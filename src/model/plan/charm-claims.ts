/** The claims of Kubernetes applications. The controller keeps a record of them, so that a plan can name each. */
import { byName } from "../../basics/names.ts";
import type { Holding } from "../safety.ts";
import type { Draft, State } from "../state/state.ts";
import type { Change } from "./plan.ts";

/** The record stops changing once a removal is under way, so it stays the list that the user confirmed. */
export function recordClaims(
  draft: Draft,
  application: string,
  seen: { readonly names: readonly string[]; readonly lost: readonly string[] },
): void {
  if (draft.get("application", application)?.life !== "alive" || draft.cluster.life !== "alive") return;
  const before = draft.get("claims", application);
  const lost = seen.lost.toSorted(byName);
  const agreed = lost.filter((name) => before?.agreed.includes(name));
  const lostAt = lost.length > 0 ? (before?.lostAt ?? draft.now) : undefined;
  for (const name of lost)
    if (!before?.lost.includes(name)) draft.record(application, `the data of the claim ${name} is gone`, "error");
  if (seen.names.length === 0) draft.delete("claims", application);
  else draft.put("claims", application, { names: seen.names.toSorted(byName), lost, agreed, lostAt });
}

/** Returns the claims that go with the application. Any other of its claims that holds data stays. */
export function claimsToErase(state: State, application: string): readonly string[] {
  return state.get("application", application)?.keepsClaims ? [] : (state.get("claims", application)?.names ?? []);
}

/** Adds the applications' claims that no machine reports, such as those of other storage classes. */
export function withApplicationClaims(state: State, holdings: readonly Holding[]): Holding[] {
  const known = new Set(holdings.filter(({ kind }) => kind === "claim").map(({ name }) => name));
  const others = state.entries("claims").flatMap(([application]) =>
    claimsToErase(state, application)
      .filter((name) => !known.has(name))
      .map((name): Holding => ({ kind: "claim", name, node: "", application })),
  );
  return [...holdings, ...others];
}

/** Lets each of the application's lost claims be replaced with an empty one. */
export function agreeToEmptyClaims(draft: Draft, application: string): Change[] {
  const { lost = [], agreed = [] } = draft.get("claims", application) ?? {};
  draft.update("claims", application, { agreed: lost });
  return lost
    .filter((name) => !agreed.includes(name))
    .map((name) => ({
      action: "remove",
      kind: "volume",
      name,
      detail: "its data is gone",
      confirm: `${application} goes on with an empty claim in its place`,
    }));
}
