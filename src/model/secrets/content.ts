/**
 * A secret's content is text by key. A value that is not UTF-8 text is kept in base64, under its key with `#base64` added,
 * which is also how a charm or a user gives one.
 */
import { KeelsonError } from "../../basics/errors.ts";
import { secretKeyProblem } from "../../basics/names.ts";
import { quote } from "../../basics/suggest.ts";
import { bytesOf } from "../state/budgets.ts";
import type { Data } from "../state/entities.ts";

const encoded = "#base64";

/** This is Juju's limit too. */
const mostContentBytes = 1_000_000;

/** Returns the key and the value under which these bytes are kept. */
export function entryOf(key: string, bytes: Buffer): [key: string, value: string] {
  const text = bytes.toString();
  return Buffer.from(text).equals(bytes) ? [key, text] : [key + encoded, bytes.toString("base64")];
}

function decoded(key: string, value: string): Buffer {
  const bytes = Buffer.from(value, "base64");
  const bare = (text: string): string => text.replace(/[\s=]/g, "");
  // Node.js skips whatever is not base64, so the value is held against what the bytes encode to.
  if (bare(bytes.toString("base64")) === bare(value)) return bytes;
  throw new KeelsonError("invalid", `the value of ${quote(key)} is not base64`);
}

const bareKey = (key: string): string => (key.endsWith(encoded) ? key.slice(0, -encoded.length) : key);

/** Checks what a charm or a user gave, where a key may end in `#base64`. Of two values for a key, the later counts. */
export function contentOf(given: Iterable<readonly [key: string, value: string]>): Data {
  const entries = new Map<string, [string, string]>();
  for (const [written, value] of given) {
    const key = bareKey(written);
    const problem = secretKeyProblem(key);
    if (problem) throw new KeelsonError("invalid", `key ${quote(key)} not valid: ${problem}`);
    entries.set(key, key === written ? [key, value] : entryOf(key, decoded(key, value)));
  }
  const content = Object.fromEntries(entries.values());
  if (bytesOf(content) > mostContentBytes)
    throw new KeelsonError("invalid", "secret content too large: the limit is 1 MB");
  return content;
}

/** Juju's API carries every value in base64. */
export const contentFromBase64 = (data: Data): Data =>
  contentOf(Object.entries(data).map(([key, value]) => [key + encoded, value]));

export function contentInBase64(content: Data): Data {
  return Object.fromEntries(
    Object.entries(content).map(([key, value]) =>
      key.endsWith(encoded) ? [bareKey(key), value] : [key, Buffer.from(value).toString("base64")],
    ),
  );
}

/** Returns one value. With `#base64` after its key, it is in base64. */
export function valueIn(content: Data, key: string): string {
  const name = bareKey(key);
  const values = name === key ? content : contentInBase64(content);
  if (Object.hasOwn(values, name)) return values[name] ?? "";
  if (Object.hasOwn(content, name + encoded))
    throw new KeelsonError("invalid", `the value of ${quote(name)} is not text, so ask for ${name}${encoded}`);
  throw new KeelsonError("not-found", `secret key value ${quote(name)} not found`);
}
