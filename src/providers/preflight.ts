import { type ErrorCode, KeelsonError } from "../basics/errors.ts";
import type { Finding } from "./provider.ts";

export const ok = (check: string, message: string): Finding => ({ check, result: "ok", message, hint: "" });

export function problem(check: string, result: Finding["result"], message: string, hint: string): Finding {
  return { check, result, message, hint };
}

/** The message starts with the field's name, by which a command finds its line in the file. */
export const fieldProblem = (field: string, message: string, hint: string): Finding =>
  problem(field, "invalid", `${field}: ${message}`, hint);

export const isFatal = ({ result }: Finding): boolean => result === "error" || result === "invalid";

/** A quota that is short is the asker's to mend, and nothing has failed. */
function codeOf(fatal: readonly Finding[]): ErrorCode {
  if (fatal.some(({ result }) => result === "invalid")) return "invalid";
  return fatal.every(({ check }) => check === "quotas") ? "refused" : "failed";
}

/** Throws one error that holds every problem, each with its remedy. */
export function refuseUnfit(findings: readonly Finding[]): void {
  const fatal = findings.filter(isFatal);
  if (fatal.length === 0) return;
  throw new KeelsonError(codeOf(fatal), fatal.map(({ message, hint }) => `${message}. ${hint}`).join("\n"));
}
