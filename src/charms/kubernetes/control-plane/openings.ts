import { type ExtraArgs, extraArgs, extraListItems } from "../../machine/options.ts";

/** Says which of the API server's guards the user's flags turn off, for `status` to show for as long as they stand. */
export function openingsIn(given: ExtraArgs, field = "api-extra-args"): string[] {
  const turnsOn = (name: string): boolean =>
    extraArgs(given).some((flag) => new RegExp(`^--${name.replaceAll("-", "[-_]")}(=(1|t|true))?$`, "i").test(flag));
  const disabled = extraListItems(given, "disable-admission-plugins");
  const openings: string[] = [];
  if (turnsOn("anonymous-auth")) openings.push("the API server takes anonymous requests");
  if (turnsOn("service-account-extend-token-expiration")) openings.push("pods' tokens work for a year");
  if (disabled.includes("DenyServiceExternalIPs")) openings.push("a Service may take any address in externalIPs");
  if (disabled.includes("NodeRestriction")) openings.push("a node may change other nodes and their pods");
  if (disabled.includes("EventRateLimit")) openings.push("events have no rate limit");
  return openings.map((opening) => `${opening}, as ${field} allows`);
}
