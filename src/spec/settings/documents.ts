/** Fields that hold a program's own configuration. Unlike the rest of the file, these keep YAML's numbers and booleans. */
import * as z from "zod";
import { plural } from "../../basics/names.ts";
import { maxDepth, readYaml } from "../../basics/yaml/source.ts";

export type Document = Readonly<Record<string, unknown>>;

function isTooDeep(value: unknown, depth = 0): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth >= maxDepth || Object.values(value).some((each) => isTooDeep(each, depth + 1));
}

function parsed(text: string, context: z.RefinementCtx): unknown {
  if (text.split("\n").every((line) => /^\s*(#|$)/.test(line))) return {};
  const source = readYaml(text);
  const [problem] = source.problems;
  if (!problem) return source.typedData();
  // The parser's own words may quote the text, which may be secret.
  const { line, col } = source.positionOf(problem.offset);
  context.addIssue({ code: "custom", message: `is not one valid YAML document, at its line ${line}, column ${col}.` });
  return {};
}

/** Reads a map of any shape, or YAML text that holds one. */
export function yamlDocument(): z.ZodType<Document> {
  const read = (input: unknown, context: z.RefinementCtx): unknown => {
    if (typeof input === "string") return parsed(input, context);
    if (!isTooDeep(input)) return input;
    context.addIssue({ code: "custom", message: `is nested more than ${maxDepth} levels deep.` });
    return {};
  };
  return z.preprocess(read, z.looseObject({}, { error: "expected a map of settings, or {file: PATH}." }));
}

/** A plan shows this in place of a text, which may be long or secret. */
export function sizeOfText(text: unknown): string | undefined {
  return typeof text === "string" ? plural(text.trimEnd().split("\n").length, "line") : undefined;
}
