import type { LabelSelector, LabelSelectorRequirement } from "kubernetes-types/meta/v1.js";
import type { Labels } from "./objects.ts";

/** It has a 1 at the index of each thing that is selected. */
export type Selection = Uint8Array;

/** Answers selectors over one list of things. Thousands are asked of thousands, so it looks at each label only once. */
export class LabelIndex {
  /** For each key and value, the indexes of the things that have that label. */
  private readonly holders = new Map<string, Map<string, number[]>>();
  private readonly size: number;

  constructor(labelled: readonly { readonly labels: Labels }[]) {
    this.size = labelled.length;
    for (const [index, { labels }] of labelled.entries()) {
      for (const [key, value] of Object.entries(labels)) {
        const byValue = this.holders.get(key) ?? new Map<string, number[]>();
        const indexes = byValue.get(value) ?? [];
        indexes.push(index);
        this.holders.set(key, byValue.set(value, indexes));
      }
    }
  }

  /** An empty selector selects everything that is `among`, which by default is everything. */
  select({ matchLabels = {}, matchExpressions = [] }: LabelSelector, among?: Selection): Selection {
    const equalities = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: "In", values: [value] }));
    let selection = among ?? new Uint8Array(this.size).fill(1);
    for (const requirement of [...equalities, ...matchExpressions]) selection = this.narrow(selection, requirement);
    return selection;
  }

  private narrow(before: Selection, { key, operator, values = [] }: LabelSelectorRequirement): Selection {
    const byValue = this.holders.get(key) ?? new Map<string, number[]>();
    const isAboutValues = operator === "In" || operator === "NotIn";
    const lists = isAboutValues ? values.map((value) => byValue.get(value) ?? []) : byValue.values();
    const keeps = operator === "In" || operator === "Exists";
    const removes = operator === "NotIn" || operator === "DoesNotExist";
    // An operator that is neither selects nothing.
    const after = removes ? before.slice() : new Uint8Array(this.size);
    for (const indexes of lists) {
      for (const index of indexes) after[index] = keeps && before[index] ? 1 : 0;
    }
    return after;
  }
}
