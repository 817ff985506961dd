import { parseDocument } from "yaml";
import { KeelsonError } from "../errors.ts";

/**
 * Another program's YAML or JSON, which may hold passwords. Every scalar but null stays the text that was typed, so that
 * 0123 survives. An error gives the line alone, since the parser's own message would quote the file.
 */
export function readForeignYaml(text: string, file: string): unknown {
  const document = parseDocument(text, { schema: "failsafe", customTags: ["null"], merge: true, uniqueKeys: false });
  const [mistake] = document.errors;
  if (mistake) throw new KeelsonError("invalid", `${file}:${mistake.linePos?.[0].line} is not valid YAML`);
  const tag = document.warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
  if (tag) {
    const message = `${file}:${tag.linePos?.[0].line} has a YAML tag that Keelson does not read`;
    throw new KeelsonError("invalid", message, "If the value is meant to start with !, put it in quotes.");
  }
  try {
    return document.toJS();
  } catch {
    throw new KeelsonError("invalid", `${file} has an alias or a merge that cannot be resolved`);
  }
}

/** YAML 1.1's words, which both Python's and Go's readers follow. */
export const meansTrue = (text: string): boolean => /^(true|yes|y|on|1)$/i.test(text);
export const meansFalse = (text: string): boolean => /^(false|no|n|off|0)$/i.test(text);
