/** Finds and hides the values of the fields that are declared secret. */

import type { Spec, SpecProblem } from "../spec.ts";
import {
  childOf,
  type Field,
  fieldsNamed,
  isMap,
  policiesWithin,
  policyOf,
  rootField,
  settingAt,
} from "./field-tree.ts";
import { describeReference, Referenced, showingReferences, valueAt, withOriginsInPlace } from "./origins.ts";
import { mask, type Secrecy } from "./policy.ts";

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

function secretValuesOf({ origins: _, contents: __, ...fields }: Spec): SecretValue[] {
  const found: SecretValue[] = [];
  replaceSecrets(rootField(), fields, (secret) => found.push(secret));
  return found;
}

/** A field's own functions expect text where a part of its value came from a reference, so they are given its name. */
export const withReferencesNamed = (value: unknown): unknown => showingReferences(value, describeReference);

/** Returns the spec for those who may only read. They are told that a secret is set, or its reference, but not what it is. */
export function withoutSecrets(spec: Spec): Spec {
  const hide = ({ value, secrecy }: SecretValue): unknown =>
    value instanceof Referenced ? value : secrecy.hide(withReferencesNamed(value));
  const hidden = replaceSecrets(rootField(), withOriginsInPlace(spec), hide);
  return showingReferences(hidden, (reference) => reference) as Spec;
}

/** Returns the texts that `withoutSecrets` leaves out. */
export function secretsOfSpec(spec: Spec): string[] {
  return secretValuesOf(spec)
    .flatMap(({ value, secrecy }) => secrecy.secretsIn(value))
    .filter((text) => text !== "");
}

/** Anything shorter would match ordinary words. A part of a value must be longer, since most parts are no secret. */
const shortest = { value: 4, part: 8 } as const;

/** Returns what a program may repeat of a text: its lines, and what follows each `key=` or `key:` in them. */
function partsOf(text: string): string[] {
  const lines = text.split("\n").map((line) => line.trim());
  const assigned = [...text.matchAll(/(?:=[ \t]*|:[ \t]+)["']?([^\s"']+)/g)].map(([, value = ""]) => value);
  return [...lines, ...assigned].filter((part) => part.length >= shortest.part);
}

/** Returns the texts by which any one value could show. */
export const textsOfValue = (value: string): string[] =>
  [value, ...partsOf(value)].filter((text) => text.trim().length >= shortest.value);

/** Returns the texts by which a value that came from a reference could show in a message or a journal. */
export function referencedTexts(spec: Spec): string[] {
  const texts = (spec.origins ?? []).flatMap(({ path }) => {
    const value = valueAt(spec, path);
    if (typeof value !== "string") return textsIn(value).flatMap(partsOf);
    const field = settingAt(path);
    const secret = field?.path.length === path.length && field.policy?.secret;
    return [value, ...partsOf(value), ...(typeof secret === "object" ? secret.secretsIn(value) : [])];
  });
  return [...new Set(texts)].filter((text) => text.trim().length >= shortest.value);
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
