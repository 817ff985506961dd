/** Finds a file's `{env: NAME}` and `{file: PATH}`, and puts their text in. Only the command supplies a way to read them. */
import * as z from "zod";
import { describeError, KeelsonError } from "../basics/errors.ts";
import { maxDepth, type Path } from "../basics/yaml/source.ts";
import { type Field, settingAt, settingsIn, takesReferences } from "./policy/field-tree.ts";
import { describeReference, isReference, type Origin, type Reference, valueAt, withValueAt } from "./policy/origins.ts";
import type { SpecProblem } from "./spec.ts";

/** Returns a reference's text, or throws an error that says why there is none. */
export type ReferenceReader = (reference: Reference) => string;

const mostReferences = 1000;
/** A spec must fit in one request to the controller, and its settings in one machine's view. */
const mostBytes = 2 * 1024 * 1024;

export const isWithin = (path: Path, outer: Path): boolean => outer.every((part, index) => path[index] === part);

function* referencesWithin(value: unknown, path: Path): Generator<Origin> {
  if (path.length > maxDepth) return;
  if (isReference(value)) yield { path, reference: value };
  else if (Array.isArray(value))
    for (const [index, item] of value.entries()) yield* referencesWithin(item, [...path, index]);
  else if (typeof value === "object" && value !== null)
    for (const [key, each] of Object.entries(value)) yield* referencesWithin(each, [...path, key]);
}

/** Elsewhere such a map is an ordinary one, as in `labels: {env: prod}`. */
function* referencesIn(data: unknown): Generator<Origin & { readonly field: Field }> {
  for (const { field, value } of settingsIn(data)) {
    if (!takesReferences(field)) continue;
    for (const origin of referencesWithin(value, field.path)) yield { ...origin, field };
  }
}

/** Editors and `echo` end a file with a line break, which is no part of a password. */
function textFor(field: Field, { path, reference }: Origin, text: string): string {
  const isOneValue = field.hints.document === "yaml" && path.length > field.path.length;
  return "file" in reference && (!field.hints.document || isOneValue) ? text.replace(/^([^\n]*)\n$/, "$1") : text;
}

export interface Resolution {
  readonly data: unknown;
  readonly origins: readonly Origin[];
  /** Each is about a reference that could not be read, and is still in the data. */
  readonly problems: readonly SpecProblem[];
}

export function resolveReferences(written: unknown, read: ReferenceReader): Resolution {
  let data = written;
  let bytes = 0;
  const origins: Origin[] = [];
  const problems: SpecProblem[] = [];
  for (const [index, { field, path, reference }] of [...referencesIn(written)].entries()) {
    try {
      if (index >= mostReferences) throw new KeelsonError("invalid", `a file may hold ${mostReferences} references`);
      const text = bytes > mostBytes ? "" : textFor(field, { path, reference }, read(reference));
      bytes += Buffer.byteLength(text);
      if (bytes > mostBytes) throw new KeelsonError("invalid", "a file's references may hold 2 MiB in all");
      data = withValueAt(data, path, text);
      origins.push({ path, reference });
    } catch (error) {
      if (!(error instanceof KeelsonError)) throw error;
      problems.push({ path, message: error.hint ? describeError(error) : `${error.message}.` });
    }
  }
  return { data, origins, problems };
}

/** What is said of a value may quote it, and the terminal may be a CI job's log. A document's problems name only its keys. */
export function withoutQuotation(problem: SpecProblem, { data, origins }: Omit<Resolution, "problems">): SpecProblem {
  const origin = origins.find(({ path }) => isWithin(problem.path, path));
  if (!origin) return problem;
  const source = describeReference(origin.reference);
  const words = String(valueAt(data, origin.path)).match(/[\p{L}\p{N}]{4,}/gu) ?? [];
  const isDocument = settingAt(origin.path)?.hints.document !== undefined;
  // A message may cut a long word short.
  const isQuoted = !isDocument && words.some((word) => problem.message.includes(word.slice(0, 8)));
  const message = isQuoted
    ? `${source} holds a value that is not valid here. The reason would quote it, so put it in the file to see that.`
    : `${problem.message} It comes from ${source}.`;
  return { ...problem, message };
}

function originsSchema(): z.ZodType<Origin[]> {
  const name = z.string().max(4096);
  const reference = z.union([z.strictObject({ env: name }), z.strictObject({ file: name })]);
  const path = z.array(z.union([name, z.int()])).max(70);
  return z.array(z.strictObject({ path, reference })).max(mostReferences);
}

/** Takes apart a spec that a client has sent or the store has kept. Nothing is read for a reference that is left in it. */
export function separateOrigins(sent: unknown): Resolution {
  const { origins: listed, ...fields } = Object(sent);
  const data = listed === undefined ? sent : fields;
  const origins = listed === undefined ? [] : originsSchema().safeParse(listed).data;
  const isPossible = ({ path }: Origin): boolean => takesReferences(settingAt(path));
  if (!origins?.every(isPossible))
    return { data, origins: [], problems: [{ path: ["origins"], message: "is not a list of the file's references." }] };
  const message = "is a reference, and the controller reads none. Send its value, or use the keelson command.";
  const unread = [...referencesIn(data)].filter(({ path }) => !origins.some((origin) => isWithin(path, origin.path)));
  return { data, origins, problems: unread.map(({ path }) => ({ path, message })) };
}
