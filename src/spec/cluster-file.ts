import type * as z from "zod";
import { decodeText } from "../basics/decode.ts";
import { KeelsonError } from "../basics/errors.ts";
import { type Path, readYaml, type Source, type SourceProblem } from "../basics/yaml/source.ts";
import { parseContents } from "./contents.ts";
import { isMap, settingsIn } from "./policy/field-tree.ts";
import { isReference, valueAt, withOrigins, withValueAt } from "./policy/origins.ts";
import {
  isWithin,
  type ReferenceReader,
  type Resolution,
  resolveReferences,
  separateOrigins,
  withoutQuotation,
} from "./references.ts";
import { specProblems } from "./rules.ts";
import { withUsualCredentials } from "./settings/backups.ts";
import { type Spec, type SpecProblem, specSchema } from "./spec.ts";

const maxReported = 50;

/** An engine's own rules. */
export type SpecCheck = (spec: Spec) => readonly SpecProblem[];

function problemsOf(issue: z.core.$ZodIssue): SpecProblem[] {
  const path = issue.path.map((part) => (typeof part === "number" ? part : String(part)));
  if (issue.code === "unrecognized_keys") {
    const messages = issue.message.split("\n");
    return issue.keys.map((key, index) => ({ path: [...path, key], onKey: true, message: messages[index] ?? "" }));
  }
  // `either` has already told what is wrong with the shape that was given.
  if (issue.code === "invalid_union") return [];
  if (issue.code === "invalid_key") return issue.issues.map(({ message }) => ({ path, onKey: true, message }));
  return [{ path, message: issue.message }];
}

/** Removes the value at `path`, or the nearest one above it that exists, and returns where that was. */
function prune(data: unknown, path: Path): Path {
  const [head, ...rest] = path;
  if (head === undefined || typeof data !== "object" || data === null || !Object.hasOwn(data, head)) return [];
  const below = prune(Reflect.get(data, head), rest);
  if (below.length > 0) return [head, ...below];
  if (Array.isArray(data)) return [];
  Reflect.deleteProperty(data, head);
  return [head];
}

/** Checks all that it can: fields that are wrong are set aside, so that the rules still see the rest. */
export function checkSpec(data: unknown, check: SpecCheck): { spec?: Spec; problems: SpecProblem[] } {
  // Compiling a parser would cost more than the one parse that it is for.
  let result = specSchema().safeParse(data, { jitless: true });
  const problems = result.error?.issues.flatMap(problemsOf) ?? [];
  const rest: unknown = structuredClone(data);
  const pruned: Path[] = [];
  for (let round = 0; round < 3 && result.error && problems.length <= maxReported; round++) {
    for (const { path } of result.error.issues.flatMap(problemsOf)) {
      if (!pruned.some((gone) => gone.length > 0 && isWithin(path, gone))) pruned.push(prune(rest, path));
    }
    result = specSchema().safeParse(typeof rest === "object" ? { name: "unnamed", ...rest } : rest);
  }
  if (!result.data) return { problems };
  const isConsequence = ({ path, given }: SpecProblem): boolean =>
    pruned.some((gone) => isWithin(gone, path) && gone.length <= path.length + 1) ||
    (given !== undefined && pruned.some((gone) => gone.length > 0 && isWithin(given, gone)));
  problems.push(...[...specProblems(result.data), ...check(result.data)].filter((problem) => !isConsequence(problem)));
  return problems.length > 0 ? { problems } : { spec: result.data, problems };
}

function checkResolved(resolution: Resolution, check: SpecCheck): { spec?: Spec; problems: SpecProblem[] } {
  const { data, origins, problems: unread } = resolution;
  const checked = checkSpec(data, check);
  // What the schema says of a reference that could not be read is beside the point.
  const others = checked.problems.filter(({ path }) => !unread.some((problem) => isWithin(path, problem.path)));
  const problems = [...unread, ...others.map((problem) => withoutQuotation(problem, resolution))];
  return checked.spec && problems.length === 0 ? { spec: withOrigins(checked.spec, origins), problems } : { problems };
}

function describe({ path, message, onKey }: SpecProblem): string {
  const place = onKey && path.length > 1 ? path.slice(0, -1) : onKey && message.includes('"') ? [] : path;
  const field = place.map((part) => (typeof part === "number" ? `[${part}]` : `.${part}`)).join("");
  return field ? `${field.slice(1).replace(/\p{Cc}/gu, "?")}: ${message}` : message;
}

function refusal(lines: readonly string[]): KeelsonError {
  const more = lines.length > maxReported ? [`... and ${lines.length - maxReported} more.`] : [];
  return new KeelsonError("invalid", [...lines.slice(0, maxReported), ...more].join("\n"));
}

/** Returns the error for problems that have no positions. `withPositions` can add those, given the file. */
export const refusalOf = (problems: readonly SpecProblem[]): KeelsonError => refusal(problems.map(describe));

/** Puts its position before each line that names a field of this file, as the controller's lines do that never saw it. */
export function withPositions(message: string, bytes: Uint8Array, file: string): string {
  const source = readYaml(decodeText(bytes, file));
  const placed = message.split("\n").map((text) => {
    const [, field = ""] = /^([a-zA-Z]+(?:\.[\w-]+|\[\d+\])+): /.exec(text) ?? [];
    const path = (field.match(/[\w-]+/g) ?? []).map((part) => (/^\d+$/.test(part) ? Number(part) : part));
    if (path.length === 0 || valueAt(source.data, path) === undefined) return text;
    const { line, col } = source.positionOf(source.offsetOf(path, false));
    return `${file}:${line}:${col}  ${text}`;
  });
  return placed.join("\n");
}

/** The spec in `data`, which came from a command or the API and so has no positions. */
export function parseSpec(data: unknown, check: SpecCheck): Spec {
  const { contents, ...fields } = Object(data);
  const { spec, problems } = checkResolved(separateOrigins(contents === undefined ? data : fields), check);
  if (!spec) throw refusalOf(problems);
  return contents === undefined ? spec : { ...spec, contents: parseContents(contents) };
}

/** Returns the file's data, in which only the documents for other programs have numbers and booleans. */
function withTypedDocuments(source: Source): unknown {
  const documents = [...settingsIn(source.data)].filter(
    ({ field, value }) => field.hints.document === "yaml" && isMap(value) && !isReference(value),
  );
  const typed = documents.length > 0 && source.typedData();
  return documents.reduce((data, { field }) => withValueAt(data, field.path, valueAt(typed, field.path)), source.data);
}

const readsNothing: ReferenceReader = () => {
  throw new KeelsonError("invalid", "a reference cannot be read here");
};

/**
 * The spec in a cluster file. Throws one error that lists every problem with its position. For a file that holds only
 * some of a cluster's fields, `complete` makes a whole one of its data.
 */
export function parseClusterFile(
  bytes: Uint8Array,
  file: string,
  check: SpecCheck,
  read = readsNothing,
  complete = (data: unknown): unknown => data,
): Spec {
  const source = readYaml(decodeText(bytes, file));
  const checked =
    source.data === undefined
      ? { problems: [] }
      : checkResolved(resolveReferences(withUsualCredentials(complete(withTypedDocuments(source))), read), check);
  const placed = checked.problems.map((problem) => ({
    ...problem,
    offset: source.offsetOf(problem.path, !!problem.onKey),
  }));
  // What the rules say of a value that could not be read is beside the point.
  const wasRead = ({ offset, path }: SourceProblem): boolean =>
    !source.problems.some((problem) => problem.offset === offset && problem.path.length === path.length);
  const problems = [...source.problems, ...placed.filter(wasRead)];
  if (checked.spec && problems.length === 0) return checked.spec;
  throw placedRefusal(source, file, problems);
}

/** Refuses a file that has been parsed, for what was found wrong with the things that it names. */
export function refusalOfFile(bytes: Uint8Array, file: string, problems: readonly SpecProblem[]): KeelsonError {
  const source = readYaml(decodeText(bytes, file));
  const placed = problems.map((problem) => ({ ...problem, offset: source.offsetOf(problem.path, false) }));
  return placedRefusal(source, file, placed);
}

function placedRefusal(source: Source, file: string, problems: readonly SourceProblem[]): KeelsonError {
  const lines = problems
    .toSorted((a, b) => a.offset - b.offset)
    .map((problem) => {
      const { line, col } = source.positionOf(problem.offset);
      return `${file}:${line}:${col}  ${describe(problem)}`;
    });
  return refusal([...new Set(lines)]);
}

/** Some problems show only to the controller. This gives each line of its refusal that starts with a field a position. */
export function placedIn(bytes: Uint8Array, file: string, error: unknown): unknown {
  if (!(error instanceof KeelsonError && error.code === "invalid")) return error;
  const source = readYaml(decodeText(bytes, file));
  const message = error.message.replace(/^\w+(\.[\w-]+)+(?=: )/gm, (field) => {
    const path = field.split(".");
    if (valueAt(source.data, path) === undefined) return field;
    const { line, col } = source.positionOf(source.offsetOf(path, false));
    return `${file}:${line}:${col}  ${field}`;
  });
  return new KeelsonError(error.code, message, error.hint);
}
