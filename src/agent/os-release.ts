import type { System } from "../host/system.ts";

/** The distribution and its release, as in `debian` and `12`. A rolling distribution has no version. */
export function operatingSystemOf(system: Pick<System, "read">): { name: string; version: string } | undefined {
  const text = system.read("/etc/os-release") ?? system.read("/usr/lib/os-release") ?? "";
  const field = (key: string): string => new RegExp(`^${key}=["']?([\\w.-]+)`, "m").exec(text)?.[1] ?? "";
  return field("ID") ? { name: field("ID"), version: field("VERSION_ID") } : undefined;
}
