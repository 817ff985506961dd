import { KeelsonError } from "../model/errors.ts";
import type { Finding } from "./provider.ts";

export const isFatal = ({ result }: Finding): boolean => result === "error" || result === "invalid";

/** Throws one error that holds every problem, each with its remedy. */
export function refuseUnfit(findings: readonly Finding[]): void {
  const fatal = findings.filter(isFatal);
  if (fatal.length === 0) return;
  const code = fatal.some(({ result }) => result === "invalid") ? "invalid" : "failed";
  throw new KeelsonError(code, fatal.map(({ message, hint }) => `${message}. ${hint}`).join("\n"));
}
