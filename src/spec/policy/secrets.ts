/** Finds and hides the values of the fields that are declared secret. */

import type { Spec, SpecProblem } from "../spec.ts";
import { childOf, type Field, fieldsNamed, isMap, policiesWithin, policyOf, rootField } from "./field-tree.ts";
import type { Secrecy } from "./policy.ts";

export const mask = "[redacted]";

function textsIn(value: unknown): string[] {
  if (typeof value === "object" && value !== null) return Object.values(value).flatMap(textsIn);
  return typeof value === "string" ? [value] : [];
}

const wholeValue: Secrecy = { hide: () => mask, secretsIn: textsIn, isMasked: (value) => value === mask };

interface SecretValue {
  readonly field: Field;
  readonly value: unknown;
  readonly secrecy: Secrecy;
}

/** Returns a copy of a value in which each secret is what `replace` makes of it. */
function replaceSecrets(field: Field, value: unknown, replace: (secret: SecretValue) => unknown): unknown {
  if (value === undefined) return value;
  if (isMap(value) && !field.policy) {
    return Object.fromEntries(
      Object.entries(value).map(([key, each]) => [key, replaceSecrets(childOf(field, key), each, replace)]),
    );
  }
  const { secret } = policyOf(field);
  return secret ? replace({ field, value, secrecy: secret === true ? wholeValue : secret }) : value;
}

function secretValuesOf(spec: Spec): SecretValue[] {
  const found: SecretValue[] = [];
  replaceSecrets(rootField(), spec, (secret) => found.push(secret));
  return found;
}

/** Returns the spec for those who may only read. They are told that a secret is set, but not what it is. */
export function withoutSecrets(spec: Spec): Spec {
  return replaceSecrets(rootField(), spec, ({ value, secrecy }) => secrecy.hide(value)) as Spec;
}

/** Returns the texts that `withoutSecrets` leaves out. */
export function secretsOfSpec(spec: Spec): string[] {
  return secretValuesOf(spec)
    .flatMap(({ value, secrecy }) => secrecy.secretsIn(value))
    .filter((text) => text !== "");
}

/** A reader's export, applied by someone else, would put the masks in the place of the real values. */
export function maskProblems(spec: Spec): SpecProblem[] {
  const message = "is masked, as in a reader's export. Put the real value here, or export with write access.";
  return secretValuesOf(spec)
    .filter(({ value, secrecy }) => secrecy.isMasked(value))
    .map(({ field }) => ({ path: field.path, message }));
}

/** Tells whether what a plan shows for the setting of this name could hold a secret. */
export function mayShowSecret(name: string): boolean {
  const fields = fieldsNamed(name);
  const mayHoldOne = (field: Field): boolean =>
    policiesWithin(field).some(({ secret, forKey }) => secret || (forKey && !field.policy));
  return fields.length === 0 || fields.some((field) => !field.hints.summary && mayHoldOne(field));
}
