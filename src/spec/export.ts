import { childOf, type Field, isMap, rootField } from "./policy/field-tree.ts";
import { withReferences } from "./policy/origins.ts";
import type { Spec } from "./spec.ts";

/** Returns the spec as a file to edit, without the fields that are implied or that mean nothing to this cluster. */
export function asFile(spec: Spec): object {
  const { engine, provider } = spec;
  const exported = (parent: Field, section: object): object => {
    const entries = Object.entries(section).flatMap(([key, value]) => {
      const field = childOf(parent, key);
      if (field.hints.omitted?.({ engine, provider, section })) return [];
      return [[key, isMap(value) && !field.policy ? exported(field, value) : value]];
    });
    return Object.fromEntries(entries);
  };
  return exported(rootField(), withReferences(spec));
}
