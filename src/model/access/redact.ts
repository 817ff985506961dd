/** Takes secrets out of text: those that the store knows, and whatever looks like one. */

import { withoutPasswords } from "../../basics/endpoints.ts";
import { cloudLoginMemo, secretOfLogin } from "../../spec/cloud-login.ts";
import { mask } from "../../spec/policy/policy.ts";
import { referencedTexts, secretsOfSpec } from "../../spec/policy/secrets.ts";
import type { State } from "../state/state.ts";
import { formerReferencedTexts, formerSecrets } from "./change-events.ts";

/** A shorter value would match ordinary words. Keelson's own secrets are all far longer than `own`. */
const shortest = { users: 4, own: 24 } as const;

const shapes: readonly (readonly [RegExp, string])[] = [
  [/-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)/gs, mask],
  [/\b(SWMTKN-1-[\w-]+|keelson_[\w.+-]{2,50}_[0-9a-f]{48}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)/g, mask],
  [/\b(Bearer|Basic) [\w.~+/=-]{12,}/g, `$1 ${mask}`],
  [/(passw(?:or)?d|passphrase|secret|token|api[-_]?key)(\\?"?(?:=|: ?)\\?"|=)[^\s"\\,;&]+/gi, `$1$2${mask}`],
];

/** Returns every string in a value, and each of its lines. A string that holds JSON is taken apart too. */
function leavesOf(value: unknown): string[] {
  if (typeof value === "object" && value !== null) return Object.values(value).flatMap(leavesOf);
  if (typeof value !== "string") return [];
  try {
    if (/^[[{]/.test(value)) return leavesOf(JSON.parse(value));
  } catch {
    // It only looked like JSON.
  }
  return [value, ...value.split("\n")];
}

function cloudSecrets(state: State): string[] {
  const login = state.get("memo", cloudLoginMemo);
  return login ? [secretOfLogin(JSON.parse(login.value))] : [];
}

/** A value that is also one of these names is no secret, and masking it would garble every message. */
export function namesIn(state: State): Set<string> {
  return new Set([
    state.cluster.name,
    ...(["application", "unit", "machine"] as const).flatMap((kind) => state.all(kind).map(({ name }) => name)),
  ]);
}

/** Keelson cannot tell which of a charm's values are secret, so it takes them all to be. */
export function secretsIn(state: State): string[] {
  const isUserRelation = (relation: string): boolean =>
    state.get("relation", relation)?.ends.some(({ application }) => state.isUserApplication(application)) ?? true;
  const users = [
    secretsOfSpec(state.cluster.spec),
    referencedTexts(state.cluster.spec),
    formerSecrets(state),
    formerReferencedTexts(state),
    cloudSecrets(state),
    state.all("secret").map(({ contents }) => contents),
    state.all("settings"),
    state.all("action").map(({ params, results }) => [params, results]),
    state.all("bag").map(({ relation, data }) => isUserRelation(relation) && data),
  ];
  const own = [
    state.all("bag").map(({ data }) => data),
    state.all("authority").map(({ key, next }) => [key, next?.key]),
  ];
  const names = namesIn(state);
  return [
    ...leavesOf(users).filter(
      (text) => text.length >= shortest.users && !names.has(text) && !/^(true|false|\d+(\.\d+){3})$/i.test(text),
    ),
    ...leavesOf(own).filter((text) => text.length >= shortest.own && /^[\w+/=-]+$/.test(text)),
  ];
}

/**
 * Masks each stretch of a text that is covered by any of these, even where they overlap. A large file gives thousands, so
 * they are indexed by how they begin, and a text is read once.
 */
function coverer(secrets: readonly string[]): (text: string) => string {
  const width = secrets.reduce((least, { length }) => Math.min(least, length || least), 8);
  const byStart = new Map<string, string[]>();
  for (const secret of secrets) {
    const start = secret.slice(0, width);
    byStart.set(start, byStart.get(start) ?? []);
    byStart.get(start)?.push(secret);
  }
  return (text) => {
    let result = "";
    let end = 0;
    for (let at = 0; at + width <= text.length; at++) {
      for (const secret of byStart.get(text.slice(at, at + width)) ?? []) {
        if (!text.startsWith(secret, at)) continue;
        if (at >= end) result += text.slice(end, at) + mask;
        end = Math.max(end, at + secret.length);
      }
    }
    return result + text.slice(end);
  };
}

/** Masks these secrets, also where they are escaped for JSON or are in base64. */
export function masker(secrets: readonly string[]): (text: string) => string {
  const forms = secrets.flatMap((secret) => [
    secret,
    JSON.stringify(secret).slice(1, -1),
    Buffer.from(secret).toString("base64").replace(/=+$/, ""),
  ]);
  // Keelson's own are whole words, and there may be thousands, so they are looked up and not searched for.
  const words = new Set(forms);
  const maskOthers = coverer([...words].filter((form) => !/^[\w-]{43}$|^[\w+/]{58}$/.test(form)));
  return (text) => maskOthers(text).replace(/[\w+/-]{43,}/g, (run) => (holdsOneOf(run, words) ? mask : run));
}

/** Masks these secrets, and whatever looks like one. */
export function redactor(secrets: readonly string[]): (text: string) => string {
  const maskKnown = masker(secrets);
  return (text) =>
    withoutPasswords(shapes.reduce((rest, [shape, replacement]) => rest.replace(shape, replacement), maskKnown(text)));
}

function holdsOneOf(run: string, words: ReadonlySet<string>): boolean {
  for (let at = 0; at <= run.length - 43; at++)
    if (words.has(run.slice(at, at + 43)) || words.has(run.slice(at, at + 58))) return true;
  return false;
}
