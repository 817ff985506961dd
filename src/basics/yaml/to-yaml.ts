import { stringify } from "yaml";

/** YAML that means the same to readers of YAML 1.1 and 1.2: `on`, `no` and `1.30` come out quoted. */
export function toYaml(value: unknown): string {
  return stringify(value, { compat: "yaml-1.1", aliasDuplicateObjects: false, lineWidth: 0 });
}
