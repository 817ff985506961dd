import { isDnsName } from "./names.ts";
import { quote, suggestion } from "./suggest.ts";

export const taintEffects = ["NoSchedule", "PreferNoSchedule", "NoExecute"] as const;

export interface Taint {
  readonly key: string;
  readonly value: string;
  readonly effect: string;
}

const segment = /^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$/;
const segmentRule = 'up to 63 letters, digits, "-", "_" and ".", with a letter or digit at each end';

export function labelKeyProblem(key: string): string | undefined {
  const slash = key.indexOf("/");
  const valid = segment.test(key.slice(slash + 1)) && (slash < 0 || isDnsName(key.slice(0, slash)));
  return valid ? undefined : `${quote(key)} is not a valid key. Use ${segmentRule}, after an optional "domain/".`;
}

export function labelValueProblem(value: string): string | undefined {
  return value === "" || segment.test(value) ? undefined : `${quote(value)} is not a valid value. Use ${segmentRule}.`;
}

export function splitItems(text: string): string[] {
  return text.split(/\s+/).filter(Boolean);
}

/** Reads the `labels` option. The last duplicate wins; items without exactly one `=` are set aside. */
export function parseLabelItems(text: string): { labels: Map<string, string>; malformed: string[] } {
  const labels = new Map<string, string>();
  const malformed: string[] = [];
  for (const item of splitItems(text)) {
    const [key = "", value, ...rest] = item.split("=");
    if (value === undefined || rest.length > 0) malformed.push(item);
    else labels.set(key, value);
  }
  return { labels, malformed };
}

/** Reads `key[=value]:Effect`, with the effect in any letter case. A string is the reason that it is not a taint. */
export function parseTaint(text: string): Taint | string {
  const [, key, value = "", typed = ""] = /^([^=:]*)(?:=([^=:]*))?:([^=:]*)$/.exec(text) ?? [];
  if (key === undefined) return `${quote(text)} is not a taint. Write it as key=value:NoSchedule.`;
  const effect = taintEffects.find((known) => known.toLowerCase() === typed.toLowerCase());
  if (!effect) return `unknown taint effect ${quote(typed)}. ${suggestion(typed, taintEffects)}`;
  return labelKeyProblem(key) ?? labelValueProblem(value) ?? { key, value, effect };
}

export function formatTaint({ key, value, effect }: Taint): string {
  return `${key}${value ? `=${value}` : ""}:${effect}`;
}
